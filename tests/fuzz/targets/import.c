/* An exported snapshot, made from an input with its checksums right, and damaged before or after it
 * is deflated. One that is imported must verify, and be no larger than it was allowed to be.
 *
 * Covers: snapshot/import.c snapshot/page_writer.c */
#include <string.h>
#include <zlib.h>

#include "snapshot/export.h"
#include "tests/fuzz/forgery.h"

#define MAX_MEMORY (8 * MIB)

static void forge_stream(struct input *input, struct buffer *out)
{
    struct forgery forgery = forgery_take(input);
    format_encode_header(forgery.header, FORMAT_STREAM, buffer_reserve(out, FORMAT_HEADER_SIZE));
    out->length += FORMAT_HEADER_SIZE;
    buffer_append(out, forgery.note.data, forgery.note.length);
    buffer_append(out, forgery.state.data, forgery.state.length);
    buffer_append(out, forgery.runs.data, forgery.runs.length);
    for (size_t count = take_byte(input) % 96; count > 0; count--) {
        uint8_t page[SNAPSHOT_PAGE_SIZE];
        struct index_entry entry = forgery_take_page(input, page);
        buffer_append(out, &entry, sizeof(entry));
        buffer_append(out, page, sizeof(page));
    }
    buffer_append(out, &(struct index_entry){.page = PAGE_END}, sizeof(struct index_entry));
}

static void forge_disk(struct input *input, struct buffer *out)
{
    if (input->length == 0)
        return;
    buffer_append(out, &(uint64_t){take_byte(input) * KIB}, sizeof(uint64_t));
    for (struct input data; (data = take_counted(input)).length > 0;) {
        buffer_append(out, &(struct disk_run){take_number(input, 3), data.length},
                      sizeof(struct disk_run));
        buffer_append(out, data.data, data.length);
    }
    buffer_append(out, &(struct disk_run){0}, sizeof(struct disk_run));
}

struct lent_disk {
    int fd;
    uint64_t size;
};

static int lend(void *context, uint64_t size, struct error *err)
{
    struct lent_disk *disk = context;
    if (disk->size > 0)
        return error_set(err, "it has a second disk");
    disk->size = size;
    return disk->fd;
}

static void damage(struct input *input, struct buffer *bytes)
{
    size_t offset = take_number(input, 2) % bytes->length;
    struct input patch = take_counted(input);
    uint8_t how = take_byte(input);
    if (how == 1)
        bytes->length = offset;
    else if (how == 2)
        buffer_append(bytes, patch.data, patch.length);
    else
        memcpy(bytes->data + offset, patch.data, MIN(patch.length, bytes->length - offset));
}

void fuzz_one(struct input input)
{
    AUTO_BUFFER struct buffer stream = {0};
    AUTO_BUFFER struct buffer deflated = {0};
    forge_stream(&input, &stream);
    struct input disk_input = take_counted(&input);
    forge_disk(&disk_input, &stream);
    damage(&input, &stream);
    uLongf size = compressBound(stream.length);
    CHECK(compress2(buffer_reserve(&deflated, size), &size, stream.data, stream.length,
                    Z_NO_COMPRESSION) == Z_OK);
    deflated.length = size;
    damage(&input, &deflated);

    struct error err;
    struct snapshot imported;
    AUTO_CLOSE int in = input_file((struct input){deflated.data, deflated.length});
    AUTO_CLOSE int out = input_file(take_bytes(&input, 0));
    AUTO_CLOSE int disk_file = input_file(take_bytes(&input, 0));
    struct lent_disk disk = {.fd = disk_file};
    if (snapshot_import(in, out, MAX_MEMORY, (struct disk_sink){lend, &disk}, NULL, &err)) {
        check_error(&err);
    } else {
        CHECK(snapshot_open(&imported, out, &err) == 0 && snapshot_verify(&imported, &err) == 0);
        CHECK(imported.header.kind == SNAPSHOT_TEMPLATE && !snapshot_needs_template(&imported));
    }
    CHECK(lseek(disk_file, 0, SEEK_END) <= (off_t)disk.size);
    /* Its pages start at a huge page, and its working set follows them. */
    CHECK(lseek(out, 0, SEEK_END) <= (off_t)(MAX_MEMORY + 3 * MIB));
}
