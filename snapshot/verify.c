#include "snapshot/page_reader.h"
#include "snapshot/working_set.h"

/* Bytes that no checksum covers must be zeros. Real holes are skipped unread, but a copy of a file
 * may have lost them. */
static int check_zeros(int fd, uint64_t from, uint64_t to, struct error *err)
{
    uint8_t bytes[16 * KIB];
    while (from < to) {
        off_t data = lseek(fd, (off_t)from, SEEK_DATA);
        if (data < 0)
            return errno == ENXIO ? 0 : error_errno(err, "cannot read it");
        from = MIN((uint64_t)data, to);
        size_t length = MIN(to - from, sizeof(bytes));
        if (format_read(fd, bytes, length, from, err))
            return -1;
        if (!all_zeros(bytes, length))
            return error_set(err, "it was altered or damaged near byte %ju, which should be empty",
                             (uintmax_t)from);
        from += length;
    }
    return 0;
}

static int check_listed_pages(const struct snapshot *snapshot, struct error *err)
{
    AUTO_FREE struct page_reader *reader = page_reader_new(snapshot, err);
    if (!reader)
        return -1;
    while (reader->page != PAGE_END) {
        if ((!reader->zero && !page_reader_data(reader, err)) || page_reader_next(reader, err))
            return -1;
    }
    return 0;
}

static int check_unlisted_pages(const struct snapshot *template, struct error *err)
{
    struct snapshot uncounted = *template; /* its pages have been counted once */
    uncounted.progress = NULL;
    AUTO_FREE struct page_reader *reader = page_reader_new(&uncounted, err);
    if (!reader)
        return -1;
    struct format_layout layout = format_layout(&template->header);
    uint64_t gap = layout.pages;
    while (reader->page != PAGE_END) {
        uint64_t offset = layout.pages + reader->page * SNAPSHOT_PAGE_SIZE;
        if (check_zeros(template->fd, gap, offset, err) || page_reader_next(reader, err))
            return -1;
        gap = offset + SNAPSHOT_PAGE_SIZE;
    }
    return check_zeros(template->fd, gap, layout.working_set, err);
}

int snapshot_verify(const struct snapshot *snapshot, struct error *err)
{
    const struct snapshot_header *header = &snapshot->header;
    struct format_layout layout = format_layout(header);
    uint64_t index_end = layout.index + header->index_count * sizeof(struct index_entry);
    AUTO_BUFFER struct buffer state = {0};
    if (snapshot_read_state(snapshot, &state, err) || check_listed_pages(snapshot, err) ||
        check_zeros(snapshot->fd, index_end, layout.pages, err))
        return -1;
    if (header->kind == SNAPSHOT_DIFF)
        return 0;
    AUTO_FREE struct snapshot_run *runs = snapshot_read_working_set(snapshot, err);
    return runs ? check_unlisted_pages(snapshot, err) : -1;
}
