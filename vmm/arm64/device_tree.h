/* The device tree, which is all that an arm64 kernel is told of its machine. */
#pragma once

#include "devices/bus.h"
#include "vmm/arm64/loader.h"

struct boot_plan {
    struct loaded_kernel kernel;
    const char *command_line;
    uint64_t memory_size;
    uint32_t cpus;
    const struct bus_slot *slots;
    size_t slot_count;
};

/* Returns its length. */
int device_tree_build(void *out, size_t size, const struct boot_plan *plan, struct error *err);
