/* An arm64 kernel file. Nothing may be written below its place, and what loads must lie in memory.
 *
 * Covers: vmm/arm64/loader.c vmm/boot_file.c */
#include <string.h>
#include <sys/mman.h>

#include "tests/fuzz/fuzz.h"
#include "vmm/arm64/layout.h"
#include "vmm/arm64/loader.h"

#define MEMORY_SIZE (32 * MIB)
#define GUARDED (LAYOUT_KERNEL - LAYOUT_RAM)

void fuzz_one(struct input input)
{
    uint8_t *host = mmap(NULL, MEMORY_SIZE + GUEST_PAGE_SIZE, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(host != MAP_FAILED);
    CHECK(mprotect(host + GUARDED, MEMORY_SIZE - GUARDED, PROT_READ | PROT_WRITE) == 0);
    struct guest_memory memory = {{{LAYOUT_RAM, MEMORY_SIZE, host}}, 1};
    struct loaded_kernel loaded;
    struct error err;
    AUTO_CLOSE int fd = input_file(input);
    if (loader_load(fd, fd, &memory, &loaded, &err)) {
        check_error(&err);
        CHECK(!strstr(err.text, strerror(EFAULT)));
    } else {
        CHECK(memcmp(guest_memory_at(&memory, loaded.entry, input.length), input.data,
                     input.length) == 0);
        CHECK(loaded.entry + input.length <= loaded.initramfs);
        CHECK(guest_memory_at(&memory, loaded.initramfs, loaded.initramfs_size));
    }
    munmap(host, MEMORY_SIZE + GUEST_PAGE_SIZE);
}
