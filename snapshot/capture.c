/* Memory is walked once, beside the page map and the template's index. A written page comes from
 * memory. Any other is not looked at: it is zeros, or the template's, which a diff leaves out and a
 * new template copies from the file. */
#include "snapshot/capture.h"

#include <string.h>

#include "base/clock.h"
#include "snapshot/page_reader.h"
#include "snapshot/page_writer.h"
#include "snapshot/pagemap.h"

enum {
    PAGEMAP_BATCH = 2048
};

struct capture {
    const struct snapshot_source *source;
    struct page_reader *template;
    struct page_writer *writer;
};

static const void *template_data(struct capture *capture, struct error *err)
{
    const void *data = page_reader_data(capture->template, err);
    if (!data)
        error_wrap(err, "the template");
    return data;
}

static int add_written(struct capture *capture, uint32_t page, struct error *err)
{
    const uint8_t *data = (const uint8_t *)capture->source->memory + page * SNAPSHOT_PAGE_SIZE;
    bool covers_template =
        capture->source->kind == SNAPSHOT_DIFF && capture->template->page == page;
    if (all_zeros(data, SNAPSHOT_PAGE_SIZE))
        return covers_template ? page_writer_add(capture->writer, page, NULL, 0, err) : 0;

    uint32_t crc = format_crc(0, data, SNAPSHOT_PAGE_SIZE);
    if (covers_template && crc == capture->template->crc) {
        const void *original = template_data(capture, err);
        if (!original)
            return -1;
        if (memcmp(data, original, SNAPSHOT_PAGE_SIZE) == 0)
            return 0;
    }
    return page_writer_add(capture->writer, page, data, crc, err);
}

static int add_unwritten(struct capture *capture, uint32_t page, struct error *err)
{
    if (capture->source->kind == SNAPSHOT_DIFF || capture->template->page != page)
        return 0;
    const void *data = template_data(capture, err);
    return data ? page_writer_add(capture->writer, page, data, capture->template->crc, err) : -1;
}

static int add_batch(struct capture *capture, uint32_t first, uint32_t count, struct error *err)
{
    const uint8_t *start = (const uint8_t *)capture->source->memory + first * SNAPSHOT_PAGE_SIZE;
    uint64_t entries[PAGEMAP_BATCH];
    if (pagemap_read(capture->source->pagemap, start, count, entries, err))
        return -1;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t page = first + i;
        if (pagemap_is_written(entries[i]) ? add_written(capture, page, err)
                                           : add_unwritten(capture, page, err))
            return -1;
        if (capture->template->page == page && page_reader_next(capture->template, err))
            return error_wrap(err, "the template");
    }
    return 0;
}

static struct snapshot_header header_for(const struct snapshot_source *source)
{
    struct snapshot_header header = {
        .kind = source->kind,
        .cpus = source->cpus,
        .architecture = SNAPSHOT_OWN_ARCHITECTURE,
        .memory_size = source->memory_size,
        .created_ns = clock_real_ns(),
        .note_length = (uint32_t)MIN(source->note_length, UINT32_MAX),
        .state_length = (uint32_t)MIN(source->state_length, UINT32_MAX),
    };
    if (source->kind == SNAPSHOT_DIFF && source->template)
        memcpy(header.template_id, source->template->header.id, SNAPSHOT_ID_SIZE);
    return header;
}

int snapshot_capture(int fd, const struct snapshot_source *source, struct error *err)
{
    if (source->template && (source->template->header.kind != SNAPSHOT_TEMPLATE ||
                             source->template->header.memory_size != source->memory_size))
        return error_set(err, "the memory is not a mapping of that template");
    if (pagemap_check_own(source->pagemap, err))
        return -1;

    AUTO_FREE struct page_reader *template = page_reader_new(source->template, err);
    if (!template)
        return error_wrap(err, "the template");
    struct snapshot_header header = header_for(source);
    AUTO_FREE struct page_writer *writer =
        page_writer_new(fd, &header, source->note, source->state, err);
    if (!writer)
        return -1;

    struct capture capture = {source, template, writer};
    uint32_t pages = (uint32_t)(source->memory_size / SNAPSHOT_PAGE_SIZE);
    for (uint32_t first = 0; first < pages; first += PAGEMAP_BATCH) {
        if (add_batch(&capture, first, MIN(pages - first, (uint32_t)PAGEMAP_BATCH), err))
            return -1;
    }
    return page_writer_finish(writer, err);
}
