/* What every architecture's arch_probe() does around its own test guest. */
#pragma once

#include "vmm/kvm_vm.h"

struct probe {
    const uint8_t *code, *code_end;
    uint64_t address; /* where the code runs */
    /* Puts the first vCPU at `entry`. */
    int (*enter)(const struct kvm_vm *vm, const struct guest_memory *memory, uint64_t entry,
                 struct error *err);
    uint32_t exit_reason; /* of its first exit, which reports the result */
    bool (*has_passed)(const struct kvm_run *run);
};

int probe_run(int kvm, const struct probe *probe, struct error *err);
