/* The registers are those of Intel's 82093AA. Every device gives edges, so a pin that the guest
 * declares as level-triggered gets edges too, and no end of interrupt has to come back. */
#include "vmm/x86/irqchip.h"

#include <string.h>

#include "vmm/x86/layout.h"

enum {
    WINDOW_SIZE = 0x100,
    OFFSET_SELECT = 0x00,
    OFFSET_DATA = 0x10,

    REGISTER_ID = 0,
    REGISTER_VERSION = 1,
    REGISTER_ARBITRATION = 2,
    REGISTER_PINS = 0x10, /* two for each: the low half, then the high */
    ID_SHIFT = 24,
    ID_BITS = 0xf,
    /* Linux visits each pin that it is told of some thirty times as it boots. */
    PINS_SHOWN = 16,
    VERSION = (PINS_SHOWN - 1) << 16 | 0x11,

    PIN_VECTOR_AND_DELIVERY = 0x7ff, /* a message has them in the same place */
    PIN_LOGICAL = 1 << 11,
    PIN_READ_ONLY = 1 << 12 | 1 << 14, /* delivery status and remote IRR, which stay 0 */
    PIN_MASKED = 1 << 16,
    PIN_DESTINATION_SHIFT = 56,

    MESSAGE_LOGICAL = 1 << 2,
    MESSAGE_DESTINATION_SHIFT = 12,
};

void irqchip_reset(struct irqchip *irqchip)
{
    *irqchip = (struct irqchip){0};
    for (size_t pin = 0; pin < IRQCHIP_PINS; pin++)
        irqchip->pins[pin] = PIN_MASKED;
}

static bool is_of_a_pin(uint32_t selected)
{
    return selected >= REGISTER_PINS && selected < REGISTER_PINS + 2 * IRQCHIP_PINS;
}

static uint32_t read_register(const struct irqchip *irqchip, uint32_t selected)
{
    if (is_of_a_pin(selected))
        return (uint32_t)(irqchip->pins[(selected - REGISTER_PINS) / 2] >> selected % 2 * 32);
    if (selected == REGISTER_ID || selected == REGISTER_ARBITRATION)
        return (irqchip->id & ID_BITS) << ID_SHIFT;
    return selected == REGISTER_VERSION ? VERSION : UINT32_MAX;
}

static void write_register(struct irqchip *irqchip, uint32_t selected, uint32_t value)
{
    if (selected == REGISTER_ID)
        irqchip->id = value >> ID_SHIFT & ID_BITS;
    if (!is_of_a_pin(selected))
        return;
    _Atomic uint64_t *pin = &irqchip->pins[(selected - REGISTER_PINS) / 2];
    unsigned shift = selected % 2 * 32;
    uint64_t other_half = *pin & ~((uint64_t)UINT32_MAX << shift);
    *pin = (other_half | (uint64_t)value << shift) & ~(uint64_t)PIN_READ_ONLY;
}

bool irqchip_mmio(struct irqchip *irqchip, uint64_t address, void *data, size_t length,
                  bool is_write)
{
    uint64_t offset = address - LAYOUT_IOAPIC;
    if (offset >= WINDOW_SIZE)
        return false;
    uint32_t value = 0;
    if (is_write) {
        memcpy(&value, data, MIN(length, sizeof(value)));
        if (offset == OFFSET_SELECT)
            irqchip->selected = (uint8_t)value;
        else if (offset == OFFSET_DATA)
            write_register(irqchip, irqchip->selected, value);
        return true;
    }
    if (offset == OFFSET_SELECT)
        value = irqchip->selected;
    else if (offset == OFFSET_DATA)
        value = read_register(irqchip, irqchip->selected);
    memset(data, 0, length);
    memcpy(data, &value, MIN(length, sizeof(value)));
    return true;
}

bool irqchip_message(const struct irqchip *irqchip, uint32_t pin, struct kvm_msi *message)
{
    uint64_t entry = pin < IRQCHIP_PINS ? irqchip->pins[pin] : PIN_MASKED;
    uint32_t destination = (uint32_t)(entry >> PIN_DESTINATION_SHIFT);
    *message = (struct kvm_msi){.address_lo = (uint32_t)LAYOUT_LAPIC |
                                              destination << MESSAGE_DESTINATION_SHIFT |
                                              (entry & PIN_LOGICAL ? MESSAGE_LOGICAL : 0),
                                .data = entry & PIN_VECTOR_AND_DELIVERY};
    return !(entry & PIN_MASKED);
}

/* The format has room for edges that are under way. The devices repeat those after a load. */
void irqchip_encode(struct irqchip *irqchip, struct state *state)
{
    uint32_t selected = irqchip->selected;
    uint32_t id = irqchip->id;
    state_begin(state, "irqchip", 1);
    pic_encode(&irqchip->pic, state);
    state_u32(state, &selected);
    state_u32(state, &id);
    state_u32(state, &(uint32_t){0});
    for (size_t pin = 0; pin < IRQCHIP_PINS; pin++) {
        uint64_t entry = irqchip->pins[pin];
        state_u64(state, &entry);
        irqchip->pins[pin] = entry;
    }
    state_end(state);
    irqchip->selected = selected;
    irqchip->id = id;
}
