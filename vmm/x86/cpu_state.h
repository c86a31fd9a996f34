/* All that one vCPU holds, but for its time stamp counter: see clocks.h. */
#pragma once

#include "snapshot/state.h"
#include "vmm/x86/msr.h"

#define CPU_XSAVE_SIZE 4096

struct cpu_state {
    struct kvm_mp_state activity;
    struct kvm_regs regs;
    struct kvm_sregs sregs;
    struct kvm_debugregs debug;
    struct kvm_vcpu_events events;
    struct kvm_xcrs xcrs;
    struct kvm_lapic_state lapic;
    uint32_t msr_count;
    struct kvm_msr_entry msrs[MSRS_MAX];
    uint8_t xsave[CPU_XSAVE_SIZE]; /* x87 and vector registers, as the processor lays them out */
};

/* The vCPU is stopped, with no I/O half done. */
int cpu_state_read(struct cpu_state *cpu, int vcpu, struct error *err);
/* A deadline reads as zero once it has passed, and older kernels can save that before the interrupt
 * has reached the APIC. The vCPU would then sleep for ever, so this makes such a timer fire at
 * `tsc`. One interrupt too many is harmless. */
void cpu_state_rearm_timer(struct cpu_state *cpu, uint64_t tsc);
/* Drops the vector state that is not in `components`, a value for XCR0, and with none XCR0 itself.
 * KVM can save some that only the host has, which an older processor would refuse. */
void cpu_state_keep_components(struct cpu_state *cpu, uint32_t components);
/* The vCPU is new, and has its CPUID and its TSC. KVM checks the values. */
int cpu_state_write(const struct cpu_state *cpu, int vcpu, struct error *err);

/* When loading, `cpu` starts as zeros. Refuses an MSR or an event that is never saved. */
void cpu_state_encode(struct cpu_state *cpu, struct state *state);
