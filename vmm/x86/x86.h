/* vmm/x86/ is the VMM's x86-64 port: it defines all that vmm/arch.h declares. That covers loading
 * and booting Linux, the memory map, ACPI and the device tree, port I/O, CPUID, and saving the
 * vCPUs, interrupt controllers and clocks.
 *
 * It may include vmm/, devices/, snapshot/ and base/, and nothing in vmm/ may include it. It opens
 * nothing, and makes only the ioctls in its filter_rules.c. */
#pragma once

#include "vmm/arch.h"
#include "vmm/x86/board.h"
#include "vmm/x86/loader.h"

struct arch_host {
    struct cpuid cpuid;
};

struct arch_machine {
    const struct arch_host *host;
    uint32_t cpus;
    struct cpuid cpuid;
    struct irqchip irqchip;
    struct clocks clocks;        /* as last saved or loaded */
    struct loaded_kernel kernel; /* from arch_load_kernel() to arch_boot() */
    struct board *decoded;       /* from arch_decode() to arch_restore() */
};
