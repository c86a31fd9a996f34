/* vmm/arm64/ is the VMM's arm64 port: it defines all that vmm/arch.h declares. That covers loading
 * and booting Linux, the memory map, the device tree, and saving the vCPUs, the GIC and the
 * counter. KVM itself serves PSCI, with which a guest starts its vCPUs and ends.
 *
 * It may include vmm/, devices/, snapshot/ and base/, and nothing in vmm/ may include it. It opens
 * nothing, and makes only the ioctls in its filter_rules.c. The files that read hostile bytes
 * compile on any host, so that the unit tests and the fuzzers reach them. */
#pragma once

#include "vmm/arch.h"
#include "vmm/arm64/board.h"
#include "vmm/arm64/loader.h"

struct arch_host {
    uint32_t counter_hz;
};

struct arch_machine {
    const struct arch_host *host;
    uint32_t cpus;
    struct kvm_vcpu_init processor;
    int gic;                     /* KVM's device */
    struct loaded_kernel kernel; /* from arch_load_kernel() to arch_boot() */
    struct board *decoded;       /* from arch_decode() to arch_restore() */
};
