#include "vmm/prefault.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "snapshot/pagemap.h"
#include "vmm/uapi.h"

enum {
    BATCH_PAGES = MIB / GUEST_PAGE_SIZE, /* memory is whole MiB */
    /* A stretch costs a system call at each restore, and two mappings to copy at each fork. */
    MIN_STRETCH_PAGES = 128,
    MAX_STRETCH_GAP = 1024,
    MAX_STRETCHES = 128,
};

enum use {
    UNTOUCHED,
    READ,
    WRITTEN,
};

static enum use use_of(uint64_t pagemap_entry)
{
    if (!pagemap_is_present(pagemap_entry))
        return UNTOUCHED;
    return pagemap_is_written(pagemap_entry) ? WRITTEN : READ;
}

static void note_page(struct recording *recording, uint32_t page, enum use use)
{
    if (use <= recording->uses[page])
        return;
    recording->uses[page] = (uint8_t)use;
    struct snapshot_run run = {page, 1, use == WRITTEN, recording->stage};
    struct buffer *runs = &recording->runs;
    size_t count = runs->length / sizeof(run);
    struct snapshot_run *last = count ? (struct snapshot_run *)runs->data + count - 1 : NULL;
    if (last && last->first_page + last->page_count == page && last->written == run.written &&
        last->stage == run.stage)
        last->page_count++;
    else if (count < SNAPSHOT_MAX_RUNS)
        buffer_append(runs, &run, sizeof(run));
}

void prefault_begin_recording(const struct guest *guest)
{
    if (guest->template)
        snapshot_map_pages_apart(guest->template, guest->ram.host);
}

int prefault_mark(const struct guest *guest, struct recording *recording, int pagemap,
                  struct error *err)
{
    const struct ram *ram = &guest->ram;
    uint64_t entries[BATCH_PAGES];
    if (!guest->template)
        return error_set(err, "only a guest that came from a template has a working set");
    if (recording->stage == WORKING_STAGES)
        return error_set(err, "a working set has only %d stages", WORKING_STAGES);
    if (pagemap_check_own(pagemap, err))
        return -1;
    if (!recording->uses)
        recording->uses = alloc_zeroed(ram->size / GUEST_PAGE_SIZE, 1);
    for (uint32_t first = 0; first < ram->size / GUEST_PAGE_SIZE; first += BATCH_PAGES) {
        if (pagemap_read(pagemap, ram->host + first * GUEST_PAGE_SIZE, BATCH_PAGES, entries, err))
            return -1;
        for (uint32_t i = 0; i < BATCH_PAGES; i++)
            note_page(recording, first + i, use_of(entries[i]));
    }
    /* Other web pages run other parts of the browser than the sample does, mostly close by. So in
     * that stage each fault maps its neighbours again, and they are recorded too. */
    if (++recording->stage == WORKING_BROWSER)
        madvise(ram->host, ram->size, MADV_NORMAL);
    return 0;
}

int prefault_record(const struct guest *guest, const struct recording *recording, int writable,
                    struct error *err)
{
    struct snapshot template = *guest->template;
    template.fd = writable;
    return snapshot_add_working_set(&template, (const struct snapshot_run *)recording->runs.data,
                                    recording->runs.length / sizeof(struct snapshot_run), err);
}

static uint64_t end_of(const struct snapshot_run *run)
{
    return (uint64_t)run->first_page + run->page_count;
}

/* fork(2) copies the page tables of a mapping, and has KVM drop its own, only if some page in it
 * was written. So each long stretch that a browser only reads, which is its code, becomes a mapping
 * of its own. The kernel splits a mapping at any madvise() flag that its neighbours lack. A later
 * write there is safe, and only loses the gain. */
static void set_apart_stretches(const struct ram *ram, struct stage stage)
{
    const struct snapshot_run *end = stage.runs + stage.count;
    size_t made = 0;
    for (const struct snapshot_run *first = stage.runs; first < end && made < MAX_STRETCHES;) {
        const struct snapshot_run *last = first;
        uint64_t pages = first->page_count;
        while (!last->written && last + 1 < end && !last[1].written &&
               last[1].first_page - end_of(last) <= MAX_STRETCH_GAP)
            pages += (++last)->page_count;
        if (!first->written && pages >= MIN_STRETCH_PAGES) {
            madvise(ram->host + first->first_page * GUEST_PAGE_SIZE,
                    (end_of(last) - first->first_page) * GUEST_PAGE_SIZE, MADV_HUGEPAGE);
            made++;
        }
        first = last + 1;
    }
}

void prefault_load(struct guest *guest)
{
    size_t count = guest->template ? guest->template->header.working_set_count : 0;
    struct snapshot_run *runs =
        count ? snapshot_read_working_set(guest->template, &(struct error){0}) : NULL;
    for (size_t i = 0, stage = 0; runs && stage < WORKING_STAGES; stage++) {
        guest->stages[stage].runs = runs + i;
        for (; i < count && runs[i].stage == stage; i++)
            guest->stages[stage].count++;
    }
    if (runs)
        set_apart_stretches(&guest->ram, guest->stages[WORKING_BROWSER]);
}

void prefault_skip_browser(struct guest *guest)
{
    guest->stages[WORKING_BROWSER].count = 0;
}

/* Returns false if this kernel cannot. */
static bool map_into_vm(const struct ram *ram, const struct kvm_vm *vm, uint64_t offset,
                        uint64_t size)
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

/* Adjacent runs are mapped in one call. */
static bool map_runs(const struct ram *ram, const struct kvm_vm *vm,
                     const struct snapshot_run *runs, size_t count)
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

void prefault(const struct guest *guest, const struct kvm_vm *vm, enum working_stage which)
{
    struct stage stage = guest->stages[which];
    /* KVM maps a page as writable only if this process has its own copy already. */
    populate(&guest->ram, stage.runs, stage.count, true);
    if (!map_runs(&guest->ram, vm, stage.runs, stage.count))
        populate(&guest->ram, stage.runs, stage.count, false);
}
