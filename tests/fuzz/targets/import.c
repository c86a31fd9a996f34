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
    if (snapshot_import(in, out, MAX_MEMORY, NULL, &err)) {
        check_error(&err);
    } else {
        CHECK(snapshot_open(&imported, out, &err) == 0 && snapshot_verify(&imported, &err) == 0);
        CHECK(imported.header.kind == SNAPSHOT_TEMPLATE && !snapshot_needs_template(&imported));
    }
    /* Its pages start at a huge page, and its working set follows them. */
    CHECK(lseek(out, 0, SEEK_END) <= (off_t)(MAX_MEMORY + 3 * MIB));
}
