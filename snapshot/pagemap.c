#include "snapshot/pagemap.h"

#include <sys/mman.h>

#include "base/file.h"
#include "snapshot/snapshot.h"

/* Documentation/admin-guide/mm/pagemap.rst; no UAPI header names these. */
#define PAGEMAP_PRESENT (1ULL << 63)
#define PAGEMAP_SWAPPED (1ULL << 62)
#define PAGEMAP_FILE (1ULL << 61)

bool pagemap_is_present(uint64_t entry)
{
    return entry & PAGEMAP_PRESENT;
}

bool pagemap_is_written(uint64_t entry)
{
    return (entry & PAGEMAP_SWAPPED) || (pagemap_is_present(entry) && !(entry & PAGEMAP_FILE));
}

int pagemap_read(int pagemap, const void *address, size_t count, uint64_t *entries,
                 struct error *err)
{
    uint64_t offset = (uintptr_t)address / SNAPSHOT_PAGE_SIZE * sizeof(*entries);
    if (fd_read_at(pagemap, entries, count * sizeof(*entries), offset))
        return error_errno(err, "cannot read the page map");
    return 0;
}

static int probe_pagemap(int pagemap, uint8_t *probe, struct error *err)
{
    uint64_t before = 0;
    uint64_t after = 0;
    if (pagemap_read(pagemap, probe, 1, &before, err))
        return -1;
    *(volatile uint8_t *)probe = 1;
    if (pagemap_read(pagemap, probe, 1, &after, err))
        return -1;
    if (pagemap_is_written(before) || !pagemap_is_written(after))
        return error_set(err, "the page map is that of another process");
    return 0;
}

/* Only our own map shows a page appear at the moment when we write it. The page has inaccessible
 * neighbours, so that it cannot merge into a mapping whose huge page would bring it in early. */
int pagemap_check_own(int pagemap, struct error *err)
{
    size_t size = 3 * SNAPSHOT_PAGE_SIZE;
    uint8_t *fence = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fence == MAP_FAILED)
        return error_errno(err, "cannot map a page");
    uint8_t *probe = fence + SNAPSHOT_PAGE_SIZE;
    int result = mprotect(probe, SNAPSHOT_PAGE_SIZE, PROT_READ | PROT_WRITE)
                     ? error_errno(err, "cannot map a page")
                     : probe_pagemap(pagemap, probe, err);
    munmap(fence, size);
    return result;
}
