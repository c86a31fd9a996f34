#include "snapshot/page_reader.h"

#include "base/alloc.h"

static int index_damaged(struct error *err)
{
    return error_set(err, "its page index was altered or damaged");
}

struct page_reader *page_reader_new(const struct snapshot *snapshot, struct error *err)
{
    struct page_reader *reader = NEW(struct page_reader);
    reader->page = PAGE_END;
    if (!snapshot)
        return reader;
    reader->snapshot = snapshot;
    reader->layout = format_layout(&snapshot->header);
    if (page_reader_next(reader, err) == 0)
        return reader;
    free(reader);
    return NULL;
}

static int read_batch(struct page_reader *reader, struct error *err)
{
    uint32_t left = reader->snapshot->header.index_count - reader->entries_seen;
    reader->batch_length = MIN(left, PAGE_READER_ENTRIES);
    reader->batch_next = 0;
    size_t size = reader->batch_length * sizeof(struct index_entry);
    uint64_t offset = reader->layout.index + reader->entries_seen * sizeof(struct index_entry);
    if (format_read(reader->snapshot->fd, reader->batch, size, offset, err))
        return -1;
    reader->index_crc = format_crc(reader->index_crc, reader->batch, size);
    return 0;
}

int page_reader_next(struct page_reader *reader, struct error *err)
{
    const struct snapshot_header *header = &reader->snapshot->header;
    if (reader->entries_seen == header->index_count) {
        reader->page = PAGE_END;
        bool whole =
            reader->index_crc == header->index_crc && reader->stored_seen == header->stored_pages;
        return whole ? 0 : index_damaged(err);
    }
    if (reader->batch_next == reader->batch_length && read_batch(reader, err))
        return -1;

    struct index_entry entry = reader->batch[reader->batch_next++];
    uint32_t least = reader->entries_seen++ ? reader->page + 1 : 0;
    reader->page = entry.page & ~INDEX_ZERO;
    reader->zero = entry.page & INDEX_ZERO;
    reader->crc = entry.crc;
    reader->stored_seen += !reader->zero;
    progress_add(reader->snapshot->progress, reader->zero ? 0 : SNAPSHOT_PAGE_SIZE);
    if (reader->page < least || reader->page >= header->memory_size / SNAPSHOT_PAGE_SIZE ||
        reader->stored_seen > header->stored_pages ||
        (reader->zero && !snapshot_needs_template(reader->snapshot)))
        return index_damaged(err);
    return 0;
}

int page_reader_skip_to(struct page_reader *reader, uint32_t page, struct error *err)
{
    while (reader->page < page) {
        if (page_reader_next(reader, err))
            return -1;
    }
    return 0;
}

/* How many stored pages lie side by side in the file from the current one on. Reading a template's
 * holes too would fill the page cache with zeros. */
static uint32_t pages_in_a_row(const struct page_reader *reader)
{
    const struct snapshot_header *header = &reader->snapshot->header;
    if (header->kind == SNAPSHOT_DIFF)
        return MIN(header->stored_pages - reader->stored_seen + 1, PAGE_READER_WINDOW);
    uint32_t count = 1;
    for (uint32_t i = reader->batch_next; i < reader->batch_length; i++, count++) {
        if (count == PAGE_READER_WINDOW || reader->batch[i].page != reader->page + count)
            break;
    }
    return count;
}

const void *page_reader_data(struct page_reader *reader, struct error *err)
{
    const struct snapshot *snapshot = reader->snapshot;
    uint32_t slot = snapshot->header.kind == SNAPSHOT_DIFF ? reader->stored_seen - 1 : reader->page;
    if (slot >= reader->window_first + reader->window_length) {
        reader->window_first = slot;
        reader->window_length = pages_in_a_row(reader);
        if (format_read(snapshot->fd, reader->window, reader->window_length * SNAPSHOT_PAGE_SIZE,
                        reader->layout.pages + slot * SNAPSHOT_PAGE_SIZE, err))
            return NULL;
    }
    const void *data = reader->window[slot - reader->window_first];
    return format_check_page(data, reader->page, reader->crc, err) ? NULL : data;
}
