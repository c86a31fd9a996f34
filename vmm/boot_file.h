/* What loading a kernel and an initramfs has in common on every architecture. Both are hostile. */
#pragma once

#include "base/error.h"
#include "devices/guest_memory.h"

/* Fails unless `fd` is a regular file with something in it. `what` names it: "kernel". */
int boot_file_measure(int fd, const char *what, uint64_t *size, struct error *err);

/* Copies the initramfs to the first free place after a kernel that ends at `kernel_end`. */
int boot_file_load_initramfs(int fd, const struct guest_memory *memory, uint64_t kernel_end,
                             uint64_t *address, uint64_t *size, struct error *err);
