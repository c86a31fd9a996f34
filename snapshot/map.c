/* Mapping a template's memory.
 *
 * On a disk that is one mapping of the file. On tmpfs, touching a hole allocates a page of the file
 * permanently, even through a private mapping, and once the file system is full KVM retries that
 * fault for ever. So there the memory is anonymous, and only the stored pages are mapped over
 * it. */
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "snapshot/page_reader.h"

/* Each takes two of the 65,530 mappings that a process may have. */
#define MAX_MAPPED_RUNS 8192
#define MAX_SPLIT_MAPPINGS 32768 /* that snapshot_map_pages_apart() makes */

/* Pages that are stored side by side. */
struct run {
    uint32_t first, count;
};

static void *map_privately(void *address, uint64_t size, int fd, uint64_t offset, struct error *err)
{
    int flags =
        MAP_PRIVATE | MAP_NORESERVE | (address ? MAP_FIXED : 0) | (fd < 0 ? MAP_ANONYMOUS : 0);
    void *memory = mmap(address, size, PROT_READ | PROT_WRITE, flags, fd, (off_t)offset);
    if (memory != MAP_FAILED)
        return memory;
    error_errno(err, "cannot map it");
    return NULL;
}

static int list_runs(const struct snapshot *template, struct buffer *runs, struct error *err)
{
    AUTO_FREE struct page_reader *reader = page_reader_new(template, err);
    while (reader && reader->page != PAGE_END) {
        struct run run = {reader->page, 0};
        for (; reader->page == run.first + run.count; run.count++) {
            if (page_reader_next(reader, err))
                return -1;
        }
        buffer_append(runs, &run, sizeof(run));
    }
    return reader ? 0 : -1;
}

static int longest_first(const void *one, const void *other)
{
    return (int)((const struct run *)other)->count - (int)((const struct run *)one)->count;
}

/* If there are too many runs to map, the shortest are copied. */
static int place_stored_pages(const struct snapshot *template, uint8_t *memory, struct error *err)
{
    AUTO_BUFFER struct buffer list = {0};
    if (list_runs(template, &list, err))
        return -1;
    struct run *runs = (struct run *)list.data;
    size_t count = list.length / sizeof(*runs);
    if (count > MAX_MAPPED_RUNS)
        qsort(runs, count, sizeof(*runs), longest_first);
    uint64_t pages = format_layout(&template->header).pages;
    for (size_t i = 0; i < count; i++) {
        uint64_t at = runs[i].first * SNAPSHOT_PAGE_SIZE;
        uint64_t size = runs[i].count * SNAPSHOT_PAGE_SIZE;
        if (i < MAX_MAPPED_RUNS ? !map_privately(memory + at, size, template->fd, pages + at, err)
                                : format_read(template->fd, memory + at, size, pages + at, err))
            return -1;
    }
    return 0;
}

static bool fills_holes(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 &&
           (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

void *snapshot_map(const struct snapshot *template, void *address, struct error *err)
{
    uint64_t size = template->header.memory_size;
    if (template->header.kind != SNAPSHOT_TEMPLATE) {
        error_set(err, "it is a diff, not a template");
        return NULL;
    }
    if (!fills_holes(template->fd))
        return map_privately(address, size, template->fd, format_layout(&template->header).pages,
                             err);
    uint8_t *memory = map_privately(address, size, -1, 0, err);
    if (!memory)
        return NULL;
    /* As on a disk, a guest that touches one page gets one page. */
    madvise(memory, size, MADV_NOHUGEPAGE);
    if (place_stored_pages(template, memory, err) == 0)
        return memory;
    if (!address)
        munmap(memory, size);
    return NULL;
}

/* A fault maps no page outside its own mapping. The kernel splits a mapping wherever its advice
 * changes, so every other piece gets MADV_RANDOM. */
void snapshot_map_pages_apart(const struct snapshot *template, uint8_t *memory)
{
    AUTO_BUFFER struct buffer list = {0};
    list_runs(template, &list, &(struct error){0});
    const struct run *runs = (const struct run *)list.data;
    uint32_t step = template->header.stored_pages / MAX_SPLIT_MAPPINGS + 1;
    size_t pieces = 0;
    for (size_t i = 0; i < list.length / sizeof(*runs); i++) {
        for (uint32_t at = 0; at < runs[i].count && pieces < MAX_SPLIT_MAPPINGS;
             at += 2 * step, pieces += 2)
            madvise(memory + (runs[i].first + at) * SNAPSHOT_PAGE_SIZE,
                    MIN(step, runs[i].count - at) * SNAPSHOT_PAGE_SIZE, MADV_RANDOM);
    }
}
