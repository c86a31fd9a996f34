#include "vmm/kvm/prefault.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "snapshot/pagemap.h"
#include "snapshot/working_set.h"
#include "vmm/kvm/uapi.h"

#define PAGEMAP_PRESENT (1ULL << 63)

enum {
    BATCH_PAGES = MIB / GUEST_PAGE_SIZE /* memory is whole MiB */
};

static void add_page(struct buffer *runs, uint32_t page, bool written)
{
    size_t count = runs->length / sizeof(struct snapshot_run);
    struct snapshot_run *last = count ? (struct snapshot_run *)runs->data + count - 1 : NULL;
    if (last && last->first_page + last->page_count == page && last->written == written)
        last->page_count++;
    else if (count < SNAPSHOT_MAX_RUNS)
        buffer_append(runs, &(struct snapshot_run){page, 1, written}, sizeof(struct snapshot_run));
}

static int find_touched(const struct ram *ram, int pagemap, struct buffer *runs, struct error *err)
{
    uint64_t entries[BATCH_PAGES];
    for (uint32_t first = 0; first < ram->size / GUEST_PAGE_SIZE; first += BATCH_PAGES) {
        if (pagemap_read(pagemap, ram->host + first * GUEST_PAGE_SIZE, BATCH_PAGES, entries, err))
            return -1;
        for (uint32_t i = 0; i < BATCH_PAGES; i++) {
            if (entries[i] & PAGEMAP_PRESENT)
                add_page(runs, first + i, pagemap_is_written(entries[i]));
        }
    }
    return 0;
}

int prefault_record(const struct guest *guest, int writable, int pagemap, struct error *err)
{
    AUTO_BUFFER struct buffer runs = {0};
    if (!guest->template)
        return error_set(err, "only a guest that came from a template has a working set");
    if (pagemap_check_own(pagemap, err) || find_touched(&guest->ram, pagemap, &runs, err))
        return -1;
    struct snapshot template = *guest->template;
    template.fd = writable;
    return snapshot_add_working_set(&template, (const struct snapshot_run *)runs.data,
                                    runs.length / sizeof(struct snapshot_run), err);
}

/* Returns false if this kernel cannot. */
static bool map_into_vm(const struct ram *ram, const struct vm *vm, uint64_t offset, uint64_t size)
{
    for (size_t i = 0; i < ram->memory.region_count; i++) {
        const struct guest_region *region = &ram->memory.regions[i];
        uint64_t base = (uint64_t)(region->host - ram->host);
        uint64_t start = MAX(offset, base);
        uint64_t end = MIN(offset + size, base + region->size);
        struct kvm_pre_fault_memory range = {.gpa = region->address + start - base,
                                             .size = end - start};
        if (start < end && ioctl(vm->vcpus[0], KVM_PRE_FAULT_MEMORY, &range))
            return false;
    }
    return true;
}

static void populate(const struct ram *ram, const struct snapshot_run *runs, size_t count,
                     bool written)
{
    for (size_t i = 0; i < count; i++) {
        if (runs[i].written == written)
            madvise(ram->host + runs[i].first_page * GUEST_PAGE_SIZE,
                    runs[i].page_count * GUEST_PAGE_SIZE,
                    written ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
    }
}

/* Runs that touch go in one call. */
static bool map_runs(const struct ram *ram, const struct vm *vm, const struct snapshot_run *runs,
                     size_t count)
{
    for (size_t i = 0; i < count;) {
        uint64_t first = runs[i].first_page;
        uint64_t end = first;
        while (i < count && runs[i].first_page == end)
            end += runs[i++].page_count;
        if (!map_into_vm(ram, vm, first * GUEST_PAGE_SIZE, (end - first) * GUEST_PAGE_SIZE))
            return false;
    }
    return true;
}

void prefault(const struct guest *guest, const struct vm *vm)
{
    size_t count = guest->template ? guest->template->header.working_set_count : 0;
    AUTO_FREE struct snapshot_run *runs =
        count ? snapshot_read_working_set(guest->template, &(struct error){0}) : NULL;
    if (!runs)
        return;
    /* KVM maps a page as writable only if this process has its own copy already. */
    populate(&guest->ram, runs, count, true);
    if (!map_runs(&guest->ram, vm, runs, count))
        populate(&guest->ram, runs, count, false);
}
