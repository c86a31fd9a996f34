/* Linux masks a pin for as long as it serves it, so nothing here tracks what is in service. */
#include "vmm/x86/pic.h"

#include <linux/kvm.h>

enum {
    PORT_COMMAND = 0x20,
    PORT_DATA = 0x21,
    COMMAND_INITIALISE = 0x10,
    WORD_VECTOR = 1,
    WORD_LAST = 3,
    LOWEST_VECTOR = 32, /* those below are the processor's exceptions */
};

static void write_data(struct pic *pic, uint8_t value)
{
    uint8_t word = pic->next_word;
    if (word == 0)
        pic->mask = value;
    else
        pic->next_word = word < WORD_LAST ? word + 1 : 0;
    if (word == WORD_VECTOR)
        pic->first_vector = value & -PIC_PINS;
}

bool pic_port(struct pic *pic, uint16_t port, uint8_t *data, bool is_write)
{
    if (port == PORT_DATA && is_write) {
        write_data(pic, *data);
    } else if (port == PORT_DATA) {
        *data = pic->mask;
    } else if (port == PORT_COMMAND && is_write && (*data & COMMAND_INITIALISE)) {
        pic->requests = pic->mask = 0;
        pic->next_word = WORD_VECTOR;
    }
    return port == PORT_COMMAND || port == PORT_DATA;
}

void pic_raise(struct pic *pic, uint32_t pin)
{
    if (pin < PIC_PINS)
        pic->requests |= 1U << pin;
}

static unsigned open_requests(const struct pic *pic)
{
    return pic->first_vector < LOWEST_VECTOR || pic->next_word ? 0 : pic->requests & ~pic->mask;
}

bool pic_has_request(const struct pic *pic)
{
    return open_requests(pic) != 0;
}

uint32_t pic_take(struct pic *pic)
{
    unsigned requests = open_requests(pic);
    if (!requests)
        return 0;
    unsigned pin = (unsigned)__builtin_ctz(requests);
    pic->requests &= ~(1U << pin);
    return pic->first_vector | pin;
}

void pic_encode(struct pic *pic, struct state *state)
{
    struct kvm_pic_state saved[2] = {{.irr = pic->requests,
                                      .imr = pic->mask,
                                      .irq_base = pic->first_vector,
                                      .init_state = pic->next_word}};
    state_bytes(state, saved, sizeof(saved));
    *pic = (struct pic){saved->irr, saved->imr, saved->irq_base, saved->init_state};
}
