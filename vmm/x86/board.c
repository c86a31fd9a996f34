#include "vmm/x86/board.h"

#include "base/alloc.h"
#include "vmm/arch.h"

struct board *board_new(uint32_t cpu_count)
{
    struct board *board = alloc_zeroed(1, sizeof(*board) + cpu_count * sizeof(board->cpus[0]));
    board->cpu_count = cpu_count;
    return board;
}

int board_read(struct board *board, const struct kvm_vm *vm, struct error *err)
{
    for (uint32_t i = 0; i < board->cpu_count; i++) {
        if (cpu_state_read(&board->cpus[i], vm->vcpus[i], err))
            return -1;
    }
    return clocks_read(&board->clocks, vm, err);
}

int board_write(const struct board *board, const struct kvm_vm *vm, struct error *err)
{
    if (clocks_write(&board->clocks, vm, err))
        return -1;
    for (uint32_t i = 0; i < board->cpu_count; i++) {
        if (cpu_state_write(&board->cpus[i], vm->vcpus[i], err))
            return -1;
    }
    arch_note_pause(vm);
    return 0;
}

void board_encode(struct board *board, struct state *state)
{
    uint32_t cpu_count = board->cpu_count;
    state_begin(state, "board", 1);
    state_u32(state, &cpu_count);
    if (cpu_count != board->cpu_count)
        state_fail(state, "it has %u vCPUs, and the header says %u", cpu_count, board->cpu_count);
    state_end(state);

    cpuid_encode(&board->cpuid, state);
    clocks_encode(&board->clocks, state);
    irqchip_encode(&board->irqchip, state);
    for (uint32_t i = 0; i < board->cpu_count; i++)
        cpu_state_encode(&board->cpus[i], state);
}
