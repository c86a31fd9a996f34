/* All the state of a machine but its memory and devices. */
#pragma once

#include "vmm/x86/clocks.h"
#include "vmm/x86/cpu_state.h"
#include "vmm/x86/cpuid.h"
#include "vmm/x86/irqchip.h"

struct board {
    struct cpuid cpuid;
    struct clocks clocks;
    struct irqchip irqchip;
    uint32_t cpu_count;
    struct cpu_state cpus[];
};

/* All zeros but for the count. Release it with free(). */
struct board *board_new(uint32_t cpu_count);

/* From stopped vCPUs. KVM is not asked for `cpuid` and `irqchip`, which are the caller's to fill.
 */
int board_read(struct board *board, const struct kvm_vm *vm, struct error *err);
/* Into a new VM that was made with `cpuid`. */
int board_write(const struct board *board, const struct kvm_vm *vm, struct error *err);

void board_encode(struct board *board, struct state *state);
