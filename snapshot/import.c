/* Reads the stream that export.c describes. Every byte of it is hostile. */
#include "snapshot/export.h"

#include <zlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "snapshot/page_writer.h"
#include "snapshot/working_set.h"

struct inflater {
    int fd;
    struct progress *progress;
    struct disk_sink disks;
    bool ended;
    z_stream zlib;
    uint8_t input[32 * KIB];
};

/* The number of bytes waiting, which is 0 only at the end of the input. */
static ssize_t refill(struct inflater *in, struct error *err)
{
    if (in->zlib.avail_in > 0)
        return in->zlib.avail_in;
    ssize_t got = TEMP_FAILURE_RETRY(read(in->fd, in->input, sizeof(in->input)));
    if (got < 0)
        return error_errno(err, "cannot read it");
    progress_add(in->progress, (uint64_t)got);
    in->zlib.next_in = in->input;
    in->zlib.avail_in = (uInt)got;
    return got;
}

static int inflate_some(struct inflater *in, struct error *err)
{
    if (refill(in, err) < 0)
        return -1;
    int status = inflate(&in->zlib, Z_NO_FLUSH);
    in->ended = status == Z_STREAM_END;
    if (status == Z_OK || in->ended)
        return 0;
    if (status == Z_BUF_ERROR)
        return error_set(err, "it is cut off");
    return error_set(err, in->zlib.total_out ? "it was altered or damaged"
                                             : "it is not an exported snapshot");
}

/* The number of bytes inflated, which is short only where the zlib stream ends. */
static ssize_t inflate_bytes(struct inflater *in, void *out, size_t length, struct error *err)
{
    int failed = 0;
    in->zlib.next_out = out;
    in->zlib.avail_out = (uInt)length;
    while (!failed && in->zlib.avail_out > 0 && !in->ended)
        failed = inflate_some(in, err);
    in->zlib.next_out = NULL;
    return failed ? -1 : (ssize_t)(length - in->zlib.avail_out);
}

static int take(struct inflater *in, void *out, size_t length, struct error *err)
{
    ssize_t got = inflate_bytes(in, out, length, err);
    if (got < 0)
        return -1;
    return (size_t)got < length ? error_set(err, "it is cut off") : 0;
}

static void *take_part(struct inflater *in, size_t length, uint32_t crc, const char *what,
                       struct error *err)
{
    void *part = alloc_zeroed(length + 1, 1);
    if (take(in, part, length, err) == 0 && format_check_crc(part, length, crc, what, err) == 0)
        return part;
    free(part);
    return NULL;
}

static int take_header(struct inflater *in, uint64_t max_memory, struct snapshot_header *header,
                       struct error *err)
{
    uint8_t bytes[FORMAT_HEADER_SIZE];
    ssize_t got = inflate_bytes(in, bytes, sizeof(bytes), err);
    if (got < 0 || format_decode_header(bytes, (size_t)got, FORMAT_STREAM, header, err))
        return -1;
    if (header->kind != SNAPSHOT_TEMPLATE)
        return error_set(err, "it holds a diff, which an export never does");
    if (header->memory_size > max_memory)
        return error_set(err, "it has %s of memory, and the limit is %s",
                         units_show_size(header->memory_size).text,
                         units_show_size(max_memory).text);
    return 0;
}

static int take_pages(struct inflater *in, struct page_writer *writer, uint64_t page_count,
                      struct error *err)
{
    uint8_t data[SNAPSHOT_PAGE_SIZE];
    for (uint32_t least = 0;;) {
        struct index_entry entry = {0};
        if (take(in, &entry, sizeof(entry), err))
            return -1;
        if (entry.page == PAGE_END)
            return 0;
        if (entry.page < least || entry.page >= page_count)
            return error_set(err, "its page %u is out of order or beyond its memory", entry.page);
        least = entry.page + 1;
        if (take(in, data, sizeof(data), err) ||
            format_check_page(data, entry.page, entry.crc, err))
            return -1;
        if (!all_zeros(data, sizeof(data)) &&
            page_writer_add(writer, entry.page, data, entry.crc, err))
            return -1;
    }
}

static int take_disk(struct inflater *in, int fd, uint64_t size, struct error *err)
{
    uint8_t data[64 * KIB];
    if (ftruncate(fd, (off_t)size))
        return error_errno(err, "cannot write its disk");
    for (uint64_t at = 0;;) {
        struct disk_run run = {0};
        if (take(in, &run, sizeof(run), err))
            return -1;
        if (run.length == 0)
            return 0;
        if (run.offset < at || run.offset > size || run.length > size - run.offset)
            return error_set(err, "a part of its disk is out of order or beyond its end");
        for (at = run.offset; run.length > 0;) {
            size_t length = MIN(run.length, sizeof(data));
            if (take(in, data, length, err) || format_write(fd, data, length, at, err))
                return -1;
            at += length;
            run.length -= length;
        }
    }
}

/* Reaching the end is also what makes zlib compare its checksum of the whole stream. */
static int take_disks(struct inflater *in, struct error *err)
{
    uint64_t size = 0;
    ssize_t got;
    while ((got = inflate_bytes(in, &size, sizeof(size), err)) == sizeof(size) &&
           size <= LAYER_MAX_SIZE && size % LAYER_BLOCK_SIZE == 0) {
        int fd = in->disks.open(in->disks.context, size, err);
        if (fd < 0 || take_disk(in, fd, size, err))
            return -1;
    }
    if (got == 0)
        got = refill(in, err);
    return got > 0 ? error_set(err, "it was altered: data follows its end") : (int)got;
}

static int take_snapshot(struct inflater *in, int fd, uint64_t max_memory, struct error *err)
{
    struct snapshot_header header = {0};
    if (take_header(in, max_memory, &header, err))
        return -1;
    AUTO_FREE void *note = take_part(in, header.note_length, header.note_crc, "note", err);
    if (!note)
        return -1;
    AUTO_FREE void *state =
        take_part(in, header.state_length, header.state_crc, "machine state", err);
    if (!state)
        return -1;
    AUTO_FREE struct snapshot_run *runs = take_part(in, header.working_set_count * sizeof(*runs),
                                                    header.working_set_crc, "working set", err);
    if (!runs)
        return -1;

    AUTO_FREE struct page_writer *writer = page_writer_new(fd, &header, note, state, err);
    struct snapshot imported;
    if (!writer || take_pages(in, writer, header.memory_size / SNAPSHOT_PAGE_SIZE, err) ||
        take_disks(in, err) || page_writer_finish(writer, err) || snapshot_open(&imported, fd, err))
        return -1;
    return snapshot_add_working_set(&imported, runs, header.working_set_count, err);
}

int snapshot_import(int in, int fd, uint64_t max_memory, struct disk_sink disks,
                    struct progress *progress, struct error *err)
{
    struct inflater inflater = {.fd = in, .progress = progress, .disks = disks};
    if (inflateInit(&inflater.zlib) != Z_OK)
        return error_set(err, "cannot start zlib");
    int result = take_snapshot(&inflater, fd, max_memory, err);
    inflateEnd(&inflater.zlib);
    return result;
}
