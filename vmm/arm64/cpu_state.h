/* A vCPU's registers in KVM. */
#pragma once

#include <linux/kvm.h>

#include "vmm/arm64/board.h"

/* The id of a 64-bit member of struct user_pt_regs, such as pc. */
#define CORE_REGISTER(member) \
    (KVM_REG_ARM64 | KVM_REG_SIZE_U64 | KVM_REG_ARM_CORE | KVM_REG_ARM_CORE_REG(regs.member))

/* These fail with errno set. `value` has the size that `id` gives. */
int cpu_get(int vcpu, uint64_t id, void *value);
int cpu_set(int vcpu, uint64_t id, const void *value);
int cpu_power_off(int vcpu);
bool cpu_is_powered_off(int vcpu);

/* Every register that KVM lists, but the counters. The vCPU is stopped, with no I/O half done. */
int cpu_state_read(struct cpu_state *cpu, int vcpu, struct error *err);
/* The vCPU has never run. KVM refuses the registers of a processor that it cannot match. */
int cpu_state_write(const struct cpu_state *cpu, int vcpu, struct error *err);
