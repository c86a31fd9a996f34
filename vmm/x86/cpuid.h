/* The processor that a guest sees. It is chosen at boot, and stays the same in every snapshot and
 * fork, on whatever host. */
#pragma once

#include <linux/kvm.h>

#include "snapshot/state.h"
#include "vmm/x86/features.h"

#define CPUID_MAX_LEAVES 48
#define LEAF_XSAVE 0xd

struct cpuid_leaf {
    uint32_t leaf, subleaf;
    uint32_t regs[CPUID_REGISTERS];
};

/* The same for every vCPU: topology is added by cpuid_apply(). */
struct cpuid {
    uint32_t count;
    struct cpuid_leaf leaves[CPUID_MAX_LEAVES];
};

/* All that this host can offer a guest. */
int cpuid_of_host(int kvm, struct cpuid *offer, struct error *err);
/* The part of that which needs no KVM: keeps the allowed leaves and features of `supported`. */
void cpuid_filter(const struct kvm_cpuid_entry2 *supported, size_t count, struct cpuid *offer);

/* Fails, naming them, if `guest` has features that `offer` lacks. */
int cpuid_check(const struct cpuid *guest, const struct cpuid *offer, struct error *err);

/* As a value for XCR0; 0 without XSAVE. */
uint32_t cpuid_xsave_components(const struct cpuid *cpuid);

/* What vCPU `index` of `cpus` sees: one package, a core for each. Returns the count of entries. */
#define CPUID_MAX_ENTRIES (CPUID_MAX_LEAVES + 3)
uint32_t cpuid_for_vcpu(const struct cpuid *cpuid, uint32_t index, uint32_t cpus,
                        struct kvm_cpuid_entry2 entries[CPUID_MAX_ENTRIES]);
int cpuid_apply(const struct cpuid *cpuid, int vcpu, uint32_t index, uint32_t cpus,
                struct error *err);

/* Loading refuses a leaf that is never offered. */
void cpuid_encode(struct cpuid *cpuid, struct state *state);
