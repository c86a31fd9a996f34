/* As much of a PC's first 8259 as Linux needs. Without ACPI it takes the serial port's interrupt
 * from there. Any thread may call these. */
#pragma once

#include <stdatomic.h>

#include "snapshot/state.h"

#define PIC_PINS 8

/* All zeros is one that is not yet programmed, and asks for nothing. */
struct pic {
    _Atomic uint8_t requests, mask, first_vector;
    _Atomic uint8_t next_word; /* of its initialisation, or 0 if that is over */
};

/* One access by a vCPU. Returns false, and does nothing, if it is to some other device. */
bool pic_port(struct pic *pic, uint16_t port, uint8_t *data, bool is_write);
/* An edge on a pin. It is kept while the pin is masked. */
void pic_raise(struct pic *pic, uint32_t pin);
bool pic_has_request(const struct pic *pic);
/* The vector of the first request, which is then forgotten; or 0. One thread alone may call it. */
uint32_t pic_take(struct pic *pic);

/* Part of a section: KVM's struct kvm_pic_state, for this one and then for an unused second. */
void pic_encode(struct pic *pic, struct state *state);
