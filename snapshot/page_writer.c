#include "snapshot/page_writer.h"

#include <string.h>

#include "base/alloc.h"
#include "base/random.h"

enum {
    BATCH_ENTRIES = 1024,
    WINDOW_PAGES = 64
};

struct page_writer {
    int fd;
    struct snapshot_header header;
    struct format_layout layout;
    uint32_t batch_length;
    uint32_t window_first, window_length; /* in pages of the file */
    struct index_entry batch[BATCH_ENTRIES];
    uint8_t window[WINDOW_PAGES][SNAPSHOT_PAGE_SIZE];
};

struct page_writer *page_writer_new(int fd, const struct snapshot_header *header, const void *note,
                                    const void *state, struct error *err)
{
    struct snapshot_header fresh = *header;
    fresh.index_count = fresh.stored_pages = fresh.index_crc = 0;
    fresh.working_set_count = fresh.working_set_crc = 0;
    if (format_check_header(&fresh, err) || random_fill(fresh.id, sizeof(fresh.id), err))
        return NULL;
    fresh.note_crc = format_crc(0, note, fresh.note_length);
    fresh.state_crc = format_crc(0, state, fresh.state_length);

    struct format_layout layout = format_layout(&fresh);
    if (format_write(fd, note, fresh.note_length, layout.note, err) ||
        format_write(fd, state, fresh.state_length, layout.state, err))
        return NULL;
    struct page_writer *writer = NEW(struct page_writer);
    writer->fd = fd;
    writer->header = fresh;
    writer->layout = layout;
    return writer;
}

static int flush_index(struct page_writer *writer, struct error *err)
{
    size_t size = writer->batch_length * sizeof(struct index_entry);
    uint64_t offset =
        writer->layout.index + writer->header.index_count * sizeof(struct index_entry);
    writer->header.index_crc = format_crc(writer->header.index_crc, writer->batch, size);
    writer->header.index_count += writer->batch_length;
    writer->batch_length = 0;
    return format_write(writer->fd, writer->batch, size, offset, err);
}

static int flush_pages(struct page_writer *writer, struct error *err)
{
    size_t size = writer->window_length * SNAPSHOT_PAGE_SIZE;
    writer->window_length = 0;
    return format_write(writer->fd, writer->window, size,
                        writer->layout.pages + writer->window_first * SNAPSHOT_PAGE_SIZE, err);
}

static int store_page(struct page_writer *writer, uint32_t page, const void *data,
                      struct error *err)
{
    uint32_t slot = writer->header.kind == SNAPSHOT_DIFF ? writer->header.stored_pages : page;
    if (writer->window_length == WINDOW_PAGES ||
        slot != writer->window_first + writer->window_length) {
        if (flush_pages(writer, err))
            return -1;
        writer->window_first = slot;
    }
    memcpy(writer->window[writer->window_length++], data, SNAPSHOT_PAGE_SIZE);
    writer->header.stored_pages++;
    return 0;
}

int page_writer_add(struct page_writer *writer, uint32_t page, const void *data, uint32_t crc,
                    struct error *err)
{
    if (writer->batch_length == BATCH_ENTRIES && flush_index(writer, err))
        return -1;
    writer->batch[writer->batch_length++] =
        data ? (struct index_entry){page, crc} : (struct index_entry){page | INDEX_ZERO, 0};
    return data ? store_page(writer, page, data, err) : 0;
}

int page_writer_finish(struct page_writer *writer, struct error *err)
{
    if (flush_pages(writer, err) || flush_index(writer, err))
        return -1;
    if (ftruncate(writer->fd, (off_t)format_layout(&writer->header).end))
        return error_errno(err, "cannot write the snapshot");
    return format_write_header(writer->fd, &writer->header, err);
}
