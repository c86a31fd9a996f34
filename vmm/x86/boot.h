/* Linux's 64-bit boot protocol, and how Linux leaves a machine that has no firmware. */
#pragma once

#include "devices/bus.h"
#include "vmm/messages.h"
#include "vmm/x86/cpuid.h"
#include "vmm/x86/loader.h"

struct boot_plan {
    struct loaded_kernel kernel;
    const char *extra_command_line;
    bool early_console;
    enum vmm_description description;
    uint32_t cpus;
    const struct bus_slot *slots;
    size_t slot_count;
};

/* Writes the command line, the memory map and the description that the plan asks for. */
int boot_describe_machine(const struct guest_memory *memory, const struct boot_plan *plan,
                          struct error *err);

/* Sets what firmware would on every CPU. */
int boot_prepare_cpu(int vcpu, const struct cpuid *cpuid, struct error *err);
/* Puts a vCPU at `entry` in 64-bit mode, with the first 4 GiB mapped one to one. */
int boot_enter(int vcpu, const struct guest_memory *memory, uint64_t entry, struct error *err);

/* Serves the port through which a PC is reset, and ignores any other. Returns why the guest has
 * ended, or NULL if it has not. */
const char *boot_reset_port(const struct guest_memory *memory, uint16_t port, uint8_t *data,
                            bool is_write);

#define BOOT_CODE_SELECTOR 0x10
