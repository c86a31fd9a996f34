#include "snapshot/working_set.h"

#include "base/alloc.h"
#include "snapshot/format.h"

static int check_runs(const struct snapshot_header *header, const struct snapshot_run *runs,
                      struct error *err)
{
    for (size_t i = 0; i < header->working_set_count; i++) {
        uint64_t end = (uint64_t)runs[i].first_page + runs[i].page_count;
        if (end > header->memory_size / SNAPSHOT_PAGE_SIZE || runs[i].written > 1 ||
            runs[i].stage >= WORKING_STAGES)
            return error_set(err, "run %zu of its working set is out of range", i);
    }
    return 0;
}

int snapshot_add_working_set(struct snapshot *template, const struct snapshot_run *runs,
                             size_t count, struct error *err)
{
    struct snapshot_header header = template->header;
    if (header.kind != SNAPSHOT_TEMPLATE || header.working_set_count > 0)
        return error_set(err, "only a template without a working set can be given one");
    header.working_set_count = (uint32_t)MIN(count, UINT32_MAX);
    if (format_check_header(&header, err) || check_runs(&header, runs, err))
        return -1;

    size_t size = count * sizeof(*runs);
    header.working_set_crc = format_crc(0, runs, size);
    if (format_write(template->fd, runs, size, format_layout(&header).working_set, err) ||
        format_write_header(template->fd, &header, err))
        return -1;
    template->header = header;
    return 0;
}

struct snapshot_run *snapshot_read_working_set(const struct snapshot *template, struct error *err)
{
    const struct snapshot_header *header = &template->header;
    struct snapshot_run *runs = alloc_zeroed(header->working_set_count + 1, sizeof(*runs));
    size_t size = header->working_set_count * sizeof(*runs);
    if (format_read(template->fd, runs, size, format_layout(header).working_set, err) ||
        format_check_crc(runs, size, header->working_set_crc, "working set", err) ||
        check_runs(header, runs, err)) {
        free(runs);
        return NULL;
    }
    return runs;
}
