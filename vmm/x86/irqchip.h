/* The interrupt controllers that the vCPUs share: an IOAPIC, which turns an edge on a pin into a
 * message for the local APICs in KVM, and a PIC on the first of those pins.
 *
 * KVM's own would be faster to program, but from Linux 6.18 making them starts an SRCU grace
 * period, which the first vCPU may have to wait out. Any thread may call these. */
#pragma once

#include <linux/kvm.h>

#include "vmm/x86/pic.h"

#define IRQCHIP_PINS 24 /* as in a snapshot; the devices use fewer */

struct irqchip {
    struct pic pic;
    _Atomic uint32_t selected, id;
    _Atomic uint64_t pins[IRQCHIP_PINS]; /* the redirection table */
};

void irqchip_reset(struct irqchip *irqchip);

/* One access by a vCPU. Returns false, and does nothing, if it is to some other device. */
bool irqchip_mmio(struct irqchip *irqchip, uint64_t address, void *data, size_t length,
                  bool is_write);

/* What an edge on that pin sends. False if it is masked: the edge is then lost, as on hardware. */
bool irqchip_message(const struct irqchip *irqchip, uint32_t pin, struct kvm_msi *message);

/* No other thread may be using it. */
void irqchip_encode(struct irqchip *irqchip, struct state *state);
