/* The stream, once inflated: a header, the note, the state, the working set, then an index entry
 * and its data for each page that is not zeros, an entry for PAGE_END, and then each disk. */
#include "snapshot/export.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/file.h"
#include "snapshot/page_reader.h"
#include "snapshot/working_set.h"

struct deflater {
    int fd;
    z_stream zlib;
    uint8_t output[32 * KIB];
};

static int deflate_bytes(struct deflater *out, const void *bytes, size_t length, int flush,
                         struct error *err)
{
    out->zlib.next_in = bytes;
    out->zlib.avail_in = (uInt)length;
    for (;;) {
        int status = deflate(&out->zlib, flush);
        if (out->zlib.avail_out > 0 && status != Z_STREAM_END)
            return 0;
        if (fd_write_all(out->fd, out->output, sizeof(out->output) - out->zlib.avail_out))
            return error_errno(err, "cannot write the export");
        out->zlib.next_out = out->output;
        out->zlib.avail_out = sizeof(out->output);
        if (status == Z_STREAM_END)
            return 0;
    }
}

static int put(struct deflater *out, const void *bytes, size_t length, struct error *err)
{
    return deflate_bytes(out, bytes, length, Z_NO_FLUSH, err);
}

static int put_front(struct deflater *out, const struct snapshot *snapshot, const char *note,
                     struct error *err)
{
    const struct snapshot_header *own = &snapshot->header;
    struct snapshot_header header = {
        .kind = SNAPSHOT_TEMPLATE,
        .cpus = own->cpus,
        .architecture = own->architecture,
        .memory_size = own->memory_size,
        .created_ns = own->created_ns,
        .note_length = (uint32_t)strlen(note),
        .note_crc = format_crc(0, note, strlen(note)),
        .state_length = own->state_length,
        .state_crc = own->state_crc,
        .working_set_count = own->working_set_count,
        .working_set_crc = own->working_set_crc,
    };
    AUTO_BUFFER struct buffer state = {0};
    AUTO_FREE struct snapshot_run *runs = snapshot_read_working_set(snapshot, err);
    if (!runs || format_check_header(&header, err) || snapshot_read_state(snapshot, &state, err))
        return -1;

    uint8_t encoded[FORMAT_HEADER_SIZE];
    format_encode_header(header, FORMAT_STREAM, encoded);
    if (put(out, encoded, sizeof(encoded), err) || put(out, note, header.note_length, err) ||
        put(out, state.data, state.length, err))
        return -1;
    return put(out, runs, header.working_set_count * sizeof(*runs), err);
}

static int put_pages(struct deflater *out, struct page_reader *own, struct page_reader *template,
                     struct error *err)
{
    while (own->page != PAGE_END || template->page != PAGE_END) {
        struct page_reader *source = own->page <= template->page ? own : template;
        struct index_entry entry = {source->page, source->crc};
        if (!source->zero) {
            const void *data = page_reader_data(source, err);
            if (!data)
                return source == template ? error_wrap(err, "its template") : -1;
            if (put(out, &entry, sizeof(entry), err) || put(out, data, SNAPSHOT_PAGE_SIZE, err))
                return -1;
        }
        if (page_reader_skip_to(own, entry.page + 1, err))
            return -1;
        if (page_reader_skip_to(template, entry.page + 1, err))
            return error_wrap(err, "its template");
    }
    struct index_entry end = {.page = PAGE_END};
    return put(out, &end, sizeof(end), err);
}

static int put_run(void *out, uint64_t offset, const void *data, size_t length, struct error *err)
{
    struct disk_run run = {offset, length};
    return put(out, &run, sizeof(run), err) ? -1 : put(out, data, length, err);
}

static int put_disks(struct deflater *out, struct disk *const *disks, struct error *err)
{
    for (; *disks; disks++) {
        if (put(out, &(uint64_t){disk_size(*disks)}, sizeof(uint64_t), err) ||
            disk_each_run(*disks, put_run, out, err) ||
            put(out, &(struct disk_run){0}, sizeof(struct disk_run), err))
            return -1;
    }
    return deflate_bytes(out, NULL, 0, Z_FINISH, err);
}

int snapshot_export(const struct snapshot *snapshot, const struct snapshot *template,
                    const char *note, struct disk *const *disks, int out, struct error *err)
{
    if (snapshot_check_template(snapshot, template, err))
        return -1;
    AUTO_FREE struct page_reader *own_pages = page_reader_new(snapshot, err);
    if (!own_pages)
        return -1;
    AUTO_FREE struct page_reader *template_pages = page_reader_new(template, err);
    if (!template_pages)
        return error_wrap(err, "its template");

    struct deflater deflater = {.fd = out};
    if (deflateInit(&deflater.zlib, Z_BEST_SPEED) != Z_OK)
        return error_set(err, "cannot start zlib");
    deflater.zlib.next_out = deflater.output;
    deflater.zlib.avail_out = sizeof(deflater.output);
    bool failed = put_front(&deflater, snapshot, note, err) ||
                  put_pages(&deflater, own_pages, template_pages, err) ||
                  put_disks(&deflater, disks, err);
    deflateEnd(&deflater.zlib);
    return failed ? -1 : 0;
}
