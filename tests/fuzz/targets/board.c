/* The saved state of the vCPUs, clocks and interrupt controllers, forged with its checksums right.
 * What passes the checks is what KVM would be given: it must claim no feature that the host lacks.
 *
 * Covers: vmm/x86/board.c vmm/x86/cpu_state.c vmm/x86/cpuid.c vmm/x86/irqchip.c */
#include "vmm/x86/board.h"
#include "tests/fuzz/forgery.h"
#include "vmm/x86/layout.h"

static struct cpuid offer;
static struct buffer saved;

static void save(struct board *board, struct buffer *out)
{
    struct error err;
    struct state saver = state_saver(out);
    board_encode(board, &saver);
    CHECK(state_finish(&saver, &err) == 0);
}

void fuzz_set_up(void)
{
    static const struct kvm_cpuid_entry2 supported[] = {
        {.function = 0, .eax = 0xd, .ebx = 'x'},
        {.function = 1, .ecx = 0x04000001, .edx = 0xff},
        {.function = 4, .eax = 0x61},
        {.function = 0xd, .eax = 3},
        {.function = 0x80000008, .eax = 48 << 8}};
    cpuid_filter(supported, COUNT_OF(supported), &offer);
    AUTO_FREE struct board *board = board_new(1);
    board->cpuid = offer;
    board->clocks.tsc_khz = 2000000;
    board->cpus[0].xcrs.nr_xcrs = board->cpus[0].msr_count = 1;
    board->cpus[0].msrs[0].index = MSR_TSC_DEADLINE;
    save(board, &saved);
}

static void check_features(const struct cpuid *cpuid)
{
    struct kvm_cpuid_entry2 entries[CPUID_MAX_ENTRIES];
    uint32_t count = cpuid_for_vcpu(cpuid, 0, 1, entries);
    for (uint32_t i = 0; i < count; i++) {
        const struct kvm_cpuid_entry2 *entry = &entries[i];
        CHECK(entry->function != 1 || !(entry->ecx & ~0x85200001U));
        CHECK(entry->function != 7 || !(entry->ebx | entry->ecx | entry->edx));
    }
    CHECK(!(cpuid_xsave_components(cpuid) & ~3U));
}

/* Whatever a guest writes, a message goes to a local APIC, and the PIC gives no exception. */
static void program_irqchip(struct irqchip *irqchip, struct input *input)
{
    while (input->length > 0) {
        uint8_t how = take_byte(input);
        uint64_t value = take_number(input, sizeof(value));
        struct kvm_msi message;
        CHECK(irqchip_mmio(irqchip, LAYOUT_IOAPIC + (how & 0x30), &value, how % 8 + 1, how & 8));
        pic_port(&irqchip->pic, how, (uint8_t *)&value, value & 1);
        pic_raise(&irqchip->pic, how % 32);
        uint32_t vector = pic_take(&irqchip->pic);
        CHECK(vector == 0 || (vector >= 32 && vector <= UINT8_MAX));
        irqchip_message(irqchip, how % 32, &message);
        CHECK((message.address_lo & ~0xff004U) == LAYOUT_LAPIC && message.data <= 0x7ff);
    }
}

void fuzz_one(struct input input)
{
    struct error err;
    AUTO_BUFFER struct buffer forged = {0};
    AUTO_BUFFER struct buffer again = {0};
    AUTO_FREE struct board *board = board_new(1);
    forgery_take_state(&input, &saved, &forged);
    struct state loader = state_loader(forged.data, forged.length);
    board_encode(board, &loader);
    if (state_finish(&loader, &err) || cpuid_check(&board->cpuid, &offer, &err)) {
        CHECK(!buffers_equal(&saved, &forged));
        check_error(&err);
        return;
    }
    check_features(&board->cpuid);
    clocks_advance(&board->clocks, take_number(&input, 8));
    program_irqchip(&board->irqchip, &input);
    save(board, &again);
    CHECK(again.length == forged.length);
}
