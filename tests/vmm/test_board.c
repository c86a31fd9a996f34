#include <criterion/criterion.h>
#include <string.h>
#include <zlib.h>

#include "base/clock.h"
#include "vmm/x86/board.h"

static void scramble(void *bytes, size_t length, unsigned seed)
{
    for (size_t i = 0; i < length; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)rand_r(&seed);
}

static struct board *busy_board(void)
{
    struct board *board = board_new(2);
    board->cpuid = (struct cpuid){1, {{7, 1, {1, 2, 3, 4}}}};
    board->clocks = (struct clocks){.tsc_khz = 2000000, .tsc = 5000, .kvmclock_ns = 2500};
    scramble(&board->irqchip, sizeof(board->irqchip), 7);
    for (unsigned i = 0; i < board->cpu_count; i++) {
        struct cpu_state *cpu = &board->cpus[i];
        scramble(cpu, sizeof(*cpu), i);
        cpu->activity.mp_state = KVM_MP_STATE_HALTED;
        cpu->events.flags = KVM_VCPUEVENT_VALID_SHADOW;
        cpu->xcrs.nr_xcrs = 1;
        cpu->msr_count = 1;
        cpu->msrs[0].index = MSR_TSC_DEADLINE;
    }
    return board;
}

static int pass_through(struct board *from, struct board *to, struct error *err)
{
    AUTO_BUFFER struct buffer saved = {0};
    struct state saver = state_saver(&saved);
    board_encode(from, &saver);
    struct state loader = state_loader(saved.data, saved.length);
    board_encode(to, &loader);
    return state_finish(&saver, err) ? -1 : state_finish(&loader, err);
}

#define SAME(field) cr_assert_eq(memcmp(&from->field, &to->field, sizeof(to->field)), 0, #field)

Test(board, every_register_comes_back)
{
    AUTO_FREE struct board *from = busy_board();
    AUTO_FREE struct board *to = board_new(2);
    struct error err;
    cr_assert_eq(pass_through(from, to, &err), 0, "%s", err.text);
    SAME(cpuid);
    SAME(clocks.tsc_khz);
    SAME(clocks.tsc);
    SAME(clocks.kvmclock_ns);
    cr_assert(to->irqchip.pic.mask == from->irqchip.pic.mask);
    cr_assert(to->irqchip.pic.requests == from->irqchip.pic.requests);
    cr_assert(to->irqchip.pic.first_vector == from->irqchip.pic.first_vector);
    cr_assert(to->irqchip.selected == from->irqchip.selected);
    for (size_t pin = 0; pin < IRQCHIP_PINS; pin++)
        cr_assert(to->irqchip.pins[pin] == from->irqchip.pins[pin]);
    SAME(cpus[0].regs);
    SAME(cpus[1].regs);
    SAME(cpus[1].activity);
    SAME(cpus[1].xsave);
    SAME(cpus[1].lapic);
    SAME(cpus[1].debug.db);
    SAME(cpus[1].debug.dr7);
    SAME(cpus[1].sregs.gs.base);
    SAME(cpus[1].sregs.ldt.unusable);
    SAME(cpus[1].sregs.idt.limit);
    SAME(cpus[1].sregs.apic_base);
    SAME(cpus[1].events.interrupt);
    SAME(cpus[1].events.exception.error_code);
    SAME(cpus[1].xcrs.xcrs[0].value);
    SAME(cpus[1].msrs[0].data);
}

/* Replaces the first u32 `from` in a section of a saved board, and mends that section's checksum.
 */
static void forge(struct buffer *saved, const char *name, uint32_t from, uint32_t to)
{
    const size_t header_size = 24;
    uint8_t *section = memmem(saved->data, saved->length, name, strlen(name) + 1);
    cr_assert_not_null(section);
    uint32_t length;
    memcpy(&length, section + header_size - sizeof(length), sizeof(length));
    uint8_t *field = memmem(section + header_size, length, &from, sizeof(from));
    cr_assert_not_null(field);
    memcpy(field, &to, sizeof(to));
    uint32_t checksum = (uint32_t)crc32_z(0, section, header_size + length);
    memcpy(section + header_size + length, &checksum, sizeof(checksum));
}

static void expect_refusal(const char *section, uint32_t from, uint32_t to, const char *cause)
{
    AUTO_FREE struct board *board = busy_board();
    AUTO_FREE struct board *loaded = board_new(2);
    AUTO_BUFFER struct buffer saved = {0};
    struct state saver = state_saver(&saved);
    board_encode(board, &saver);
    forge(&saved, section, from, to);

    struct state loader = state_loader(saved.data, saved.length);
    struct error err;
    board_encode(loaded, &loader);
    cr_assert_eq(state_finish(&loader, &err), -1, "%s", cause);
    cr_assert_not_null(strstr(err.text, cause), "'%s' lacks '%s'", err.text, cause);
}

Test(board, forged_state_is_refused_with_the_reason)
{
    expect_refusal("board", 2, 200, "it has 200 vCPUs");
    expect_refusal("cpuid", 1, 49, "at most 48");
    expect_refusal("cpuid", 7, 0xa, "no guest is offered leaf 0xa");
    expect_refusal("cpuid", 7, 1, "no guest is offered leaf 0x1.1");
    expect_refusal("clocks", 2000000, 0, "no TSC runs at 0 kHz");
    expect_refusal("vcpu", KVM_MP_STATE_HALTED, 9, "a count is 9");
    expect_refusal("vcpu", MSR_TSC_DEADLINE, 0x3a, "MSR 0x3a");
    expect_refusal("vcpu", KVM_VCPUEVENT_VALID_SHADOW, KVM_VCPUEVENT_VALID_SMM, "unknown kind");
}

Test(clocks, both_move_on_together)
{
    struct clocks clocks = {.tsc_khz = 2500000, .tsc = 7, .kvmclock_ns = 3};
    clocks_advance(&clocks, 86400 * NS_PER_SECOND);
    cr_assert_eq(clocks.kvmclock_ns, 3 + 86400 * NS_PER_SECOND);
    cr_assert_eq(clocks.tsc, 7 + 86400 * 2500000000ULL);
}

Test(clocks, no_advance_wraps_them)
{
    struct clocks clocks = {.tsc_khz = 5000000};
    clocks_advance(&clocks, UINT64_MAX);
    cr_assert_eq(clocks.kvmclock_ns, NS_PER_SECOND * 86400 * 30);
    cr_assert_eq(clocks.tsc, 5 * clocks.kvmclock_ns);
}

Test(cpu_state, a_deadline_that_has_passed_fires_again_and_another_stays)
{
    AUTO_FREE struct board *board = busy_board();
    board->cpus[0].msrs[0].data = 0;
    board->cpus[1].msrs[0].data = 9000;
    board->cpus[1].msrs[board->cpus[1].msr_count++] = (struct kvm_msr_entry){.index = MSR_PAT};
    for (unsigned i = 0; i < board->cpu_count; i++)
        cpu_state_rearm_timer(&board->cpus[i], 5000);
    cr_assert_eq(board->cpus[0].msrs[0].data, 5000);
    cr_assert_eq(board->cpus[1].msrs[0].data, 9000);
    cr_assert_eq(board->cpus[1].msrs[1].data, 0);
}

Test(cpu_state, vector_state_that_only_the_host_had_is_dropped)
{
    struct cpu_state cpu = {.xsave = {[512] = 0x07, [513] = 0x02}}; /* AVX, and protection keys */
    cpu.xcrs.nr_xcrs = 1;
    cpu_state_keep_components(&cpu, 0x7);
    cr_assert(cpu.xsave[512] == 0x7 && cpu.xsave[513] == 0 && cpu.xcrs.nr_xcrs == 1);
    cpu_state_keep_components(&cpu, 0);
    cr_assert(cpu.xsave[512] == 0x3 && cpu.xcrs.nr_xcrs == 0);
}
