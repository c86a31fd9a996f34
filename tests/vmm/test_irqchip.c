#include <criterion/criterion.h>

#include "vmm/x86/irqchip.h"
#include "vmm/x86/layout.h"

static uint32_t access_register(struct irqchip *chip, uint32_t number, uint32_t value,
                                bool is_write)
{
    cr_assert(irqchip_mmio(chip, LAYOUT_IOAPIC, &number, sizeof(number), true));
    cr_assert(irqchip_mmio(chip, LAYOUT_IOAPIC + 0x10, &value, sizeof(value), is_write));
    return value;
}

Test(irqchip, a_pin_sends_nothing_until_it_is_unmasked)
{
    struct irqchip chip;
    struct kvm_msi message;
    irqchip_reset(&chip);
    for (uint32_t pin = 0; pin <= IRQCHIP_PINS; pin++)
        cr_assert_not(irqchip_message(&chip, pin, &message));

    access_register(&chip, 0x10 + 2 * 6 + 1, 5 << 24, true);
    access_register(&chip, 0x10 + 2 * 6, 0x21, true);
    cr_assert(irqchip_message(&chip, 6, &message));
    cr_assert_eq(message.address_lo, 0xfee05000);
    cr_assert_eq(message.data, 0x21);
    cr_assert_not(irqchip_message(&chip, 7, &message));
}

Test(irqchip, a_level_triggered_pin_to_a_logical_destination_sends_an_edge_there)
{
    struct irqchip chip;
    struct kvm_msi message;
    irqchip_reset(&chip);
    access_register(&chip, 0x10, 0xd930, true);
    access_register(&chip, 0x11, 3 << 24, true);
    cr_assert_eq(access_register(&chip, 0x10, 0, false), 0x8930);
    cr_assert(irqchip_message(&chip, 0, &message));
    cr_assert_eq(message.address_lo, 0xfee03004);
    cr_assert_eq(message.data, 0x130);
}

Test(irqchip, it_names_its_pins_and_has_no_register_past_them)
{
    struct irqchip chip;
    irqchip_reset(&chip);
    cr_assert_eq(access_register(&chip, 1, 0, false), 0xf0011);
    access_register(&chip, 0x10 + 2 * IRQCHIP_PINS, 0, true);
    cr_assert_eq(access_register(&chip, 0x10 + 2 * IRQCHIP_PINS, 0, false), UINT32_MAX);
    cr_assert_not(irqchip_mmio(&chip, LAYOUT_IOAPIC - 4, &(uint32_t){0}, 4, false));
    cr_assert_not(irqchip_mmio(&chip, LAYOUT_IOAPIC + 0x100, &(uint32_t){0}, 4, false));
}

Test(pic, keeps_an_edge_until_it_is_programmed_and_unmasked)
{
    struct pic pic = {0};
    pic_raise(&pic, 4);
    cr_assert_eq(pic_take(&pic), 0);

    static const uint8_t writes[][2] = {
        {0x20, 0x11}, {0x21, 0x30}, {0x21, 4}, {0x21, 1}, {0x21, 0xff}};
    for (size_t i = 0; i < COUNT_OF(writes); i++)
        cr_assert(pic_port(&pic, writes[i][0], &(uint8_t){writes[i][1]}, true));
    pic_raise(&pic, 4);
    cr_assert_not(pic_has_request(&pic));

    pic_port(&pic, 0x21, &(uint8_t){0xef}, true);
    cr_assert_eq(pic_take(&pic), 0x34);
    cr_assert_eq(pic_take(&pic), 0);
}
