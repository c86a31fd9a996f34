/* Copying a kernel and an initramfs into guest memory. Both files are hostile. */
#pragma once

#include "base/error.h"
#include "devices/guest_memory.h"

/* Guest-physical addresses. */
struct loaded_kernel {
    uint64_t entry;
    uint64_t initramfs, initramfs_size;
};

/* `kernel` is an uncompressed arm64 Image. Writes nothing below LAYOUT_KERNEL. */
int loader_load(int kernel, int initramfs, const struct guest_memory *memory,
                struct loaded_kernel *loaded, struct error *err);
