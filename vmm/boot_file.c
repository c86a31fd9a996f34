#include "vmm/boot_file.h"

#include <sys/stat.h>

#include "base/file.h"

/* Linux on x86 rounds its own end up to this, and reserves everything below it. */
#define KERNEL_ALIGNMENT (2 * MIB)

int boot_file_measure(int fd, const char *what, uint64_t *size, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status))
        return error_errno(err, "cannot read the %s", what);
    if (!S_ISREG(status.st_mode))
        return error_set(err, "the %s is not a regular file", what);
    if (status.st_size == 0)
        return error_set(err, "the %s is an empty file", what);
    *size = (uint64_t)status.st_size;
    return 0;
}

int boot_file_load_initramfs(int fd, const struct guest_memory *memory, uint64_t kernel_end,
                             uint64_t *address, uint64_t *size, struct error *err)
{
    if (boot_file_measure(fd, "initramfs", size, err))
        return -1;
    *address = roundup(kernel_end, KERNEL_ALIGNMENT);
    void *place = guest_memory_at(memory, *address, *size);
    if (!place)
        return error_set(err, "the kernel and the initramfs do not fit in %llu MiB of memory",
                         memory->regions[0].size / MIB);
    return fd_read_at(fd, place, *size, 0) ? error_errno(err, "cannot read the initramfs") : 0;
}
