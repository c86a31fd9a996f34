#include "tests/fuzz/forgery.h"

#include <string.h>
#include <zlib.h>

#include "snapshot/working_set.h"

/* Of a section of a machine's state. */
enum {
    LENGTH_AT = 20,
    HEADER_SIZE = 24,
    CHECKSUM_SIZE = 4,
};

static struct input take_part(struct input *input, uint64_t length, uint32_t *crc)
{
    struct input part = take_bytes(input, length);
    *crc = format_crc(0, part.data, part.length);
    return part;
}

struct forgery forgery_take(struct input *input)
{
    struct forgery forgery = {0};
    struct snapshot_header *header = &forgery.header;
    header->kind = take_byte(input);
    header->template_id[0] = take_byte(input);
    header->memory_size = take_number(input, 8);
    uint32_t *counts[] = {&header->cpus,        &header->note_length,  &header->state_length,
                          &header->index_count, &header->stored_pages, &header->working_set_count};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        *counts[i] = take_number(input, 4);
    forgery.note = take_part(input, header->note_length, &header->note_crc);
    forgery.state = take_part(input, header->state_length, &header->state_crc);
    forgery.runs = take_part(input, header->working_set_count * sizeof(struct snapshot_run),
                             &header->working_set_crc);
    return forgery;
}

struct index_entry forgery_take_page(struct input *input, uint8_t page[SNAPSHOT_PAGE_SIZE])
{
    uint32_t number = take_number(input, 4);
    memset(page, take_byte(input), SNAPSHOT_PAGE_SIZE);
    return (struct index_entry){number, format_crc(0, page, SNAPSHOT_PAGE_SIZE)};
}

/* Copies one section, with the input's bytes in place of some of its own. */
static void forge_section(struct input *saved, struct input *input, struct buffer *out)
{
    uint32_t length;
    memcpy(&length, saved->data + LENGTH_AT, sizeof(length));
    struct input section = take_bytes(saved, HEADER_SIZE + length);
    take_bytes(saved, CHECKSUM_SIZE);

    size_t start = out->length;
    uint8_t how = take_byte(input);
    struct input kept = take_bytes(&section, how ? take_number(input, 2) : SIZE_MAX);
    struct input patch = how ? take_counted(input) : take_bytes(input, 0);
    take_bytes(&section, how & 1 ? patch.length : how / 2);
    buffer_append(out, kept.data, kept.length);
    buffer_append(out, patch.data, patch.length);
    buffer_append(out, section.data, section.length);

    size_t size = out->length - start;
    buffer_reserve(out, CHECKSUM_SIZE);
    if (size >= HEADER_SIZE && how != UINT8_MAX)
        memcpy(out->data + start + LENGTH_AT, &(uint32_t){size - HEADER_SIZE}, sizeof(uint32_t));
    buffer_append(out, &(uint32_t){crc32_z(0, out->data + start, size)}, CHECKSUM_SIZE);
}

void forgery_take_state(struct input *input, const struct buffer *saved, struct buffer *out)
{
    for (struct input left = {saved->data, saved->length}; left.length > 0;)
        forge_section(&left, input, out);
}
