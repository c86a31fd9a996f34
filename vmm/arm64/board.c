#include "vmm/arm64/board.h"

#include <inttypes.h>
#include <linux/kvm.h>

#include "base/alloc.h"
#include "vmm/messages.h"

#define MIN_COUNTER_HZ 1000000
#define SCHEDULER_MARGIN_NS (10 * NS_PER_SECOND)

/* Bits 16 to 31 of a register's id, from arm64's <asm/kvm.h>. SVE, 0x15, is not offered. */
enum register_class {
    CLASS_CORE = 0x10,
    CLASS_CACHES = 0x11,
    CLASS_SYSTEM = 0x13,
    CLASS_FIRMWARE = 0x14,
    CLASS_FIRMWARE_FEATURES = 0x16,
};

struct board *board_new(uint32_t cpu_count)
{
    struct board *board = alloc_zeroed(1, sizeof(*board) + cpu_count * sizeof(board->cpus[0]));
    board->cpu_count = cpu_count;
    return board;
}

size_t board_register_size(uint64_t id)
{
    uint64_t size = id & KVM_REG_SIZE_MASK;
    if (size < KVM_REG_SIZE_U32 || size > KVM_REG_SIZE_U128)
        return 0;
    switch ((id ^ size ^ KVM_REG_ARM64) >> 16) {
    case CLASS_CORE:
    case CLASS_CACHES:
    case CLASS_SYSTEM:
    case CLASS_FIRMWARE:
    case CLASS_FIRMWARE_FEATURES:
        return 1U << (size >> KVM_REG_SIZE_SHIFT);
    default:
        return 0;
    }
}

static void encode_cpu(struct cpu_state *cpu, struct state *state)
{
    state_begin(state, "vcpu", 1);
    state_bool(state, &cpu->powered_off);
    state_bool(state, &cpu->has_serror);
    state_bool(state, &cpu->has_syndrome);
    state_u64(state, &cpu->syndrome);
    state_count(state, &cpu->register_count, CPU_MAX_REGISTERS);
    for (struct cpu_register *each = cpu->registers; each < cpu->registers + cpu->register_count;
         each++) {
        state_u64(state, &each->id);
        size_t size = board_register_size(each->id);
        if (!size)
            state_fail(state, "Carrel does not know the register %#" PRIx64, each->id);
        state_bytes(state, each->value, size);
    }
    state_bytes(state, cpu->redistributor, sizeof(cpu->redistributor));
    state_bytes(state, cpu->interface, sizeof(cpu->interface));
    state_end(state);
}

void board_encode(struct board *board, struct state *state)
{
    uint32_t cpu_count = board->cpu_count;
    state_begin(state, "arm64", 1);
    state_u32(state, &cpu_count);
    state_u32(state, &board->counter.hz);
    state_u64(state, &board->counter.ticks);
    if (cpu_count != board->cpu_count)
        state_fail(state, "it has %u vCPUs, and the header says %u", cpu_count, board->cpu_count);
    if (board->counter.hz < MIN_COUNTER_HZ)
        state_fail(state, "no counter runs at %u Hz", board->counter.hz);
    state_end(state);

    state_begin(state, "gic", 1);
    state_bytes(state, board->distributor, sizeof(board->distributor));
    state_end(state);

    for (uint32_t i = 0; i < board->cpu_count; i++)
        encode_cpu(&board->cpus[i], state);
}

/* Linux's scheduler gets its time by multiplying the ticks since an epoch into 64 bits. It scales
 * them as finely as leaves room for an hour's, so the product wraps after 2^42 or 2^43 ns. */
static uint64_t scheduler_period_ns(uint32_t hz)
{
    unsigned hour_bits = 64 - (unsigned)__builtin_clzll(3600ULL * hz);
    uint64_t finer_factor = ((NS_PER_SECOND << 22) + hz / 2) / hz;
    return finer_factor >> (64 - MAX(hour_bits, 32U)) ? 1ULL << 43 : 1ULL << 42;
}

/* The epoch is renewed every half period, so a jump into the second half of a period could wrap the
 * scheduler's time backwards. Until it had caught up, no busy task would be preempted. */
void counter_advance(struct counter *counter, uint64_t ns)
{
    uint64_t period = scheduler_period_ns(counter->hz);
    ns = MIN(ns, MAX_ADVANCE_NS);
    ns = ns - ns % period + MIN(ns % period, period / 2 - SCHEDULER_MARGIN_NS);
    counter->ticks += (uint64_t)((unsigned __int128)ns * counter->hz / NS_PER_SECOND);
}
