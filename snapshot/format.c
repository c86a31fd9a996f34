#include "snapshot/format.h"

#include <string.h>
#include <zlib.h>

#include "base/file.h"
#include "snapshot/state.h"
#include "snapshot/working_set.h"

#define HUGE_PAGE_SIZE (2 * MIB)

enum {
    MAGIC_SIZE = 8,
    SECTION_AT = MAGIC_SIZE + sizeof(uint32_t),
    SECTION_SIZE = 120,
    PADDING_AT = SECTION_AT + SECTION_SIZE,
};

static const char *const magics[] = {[FORMAT_FILE] = "CARRELSN", [FORMAT_STREAM] = "CARRELEX"};

_Static_assert(sizeof(struct index_entry) == 8 && sizeof(struct snapshot_run) == 12,
               "these are stored as arrays of u32");

struct format_layout format_layout(const struct snapshot_header *header)
{
    bool flat = header->kind == SNAPSHOT_TEMPLATE;
    /* The page cache can then back a template with huge pages. */
    uint64_t alignment =
        flat && header->memory_size >= HUGE_PAGE_SIZE ? HUGE_PAGE_SIZE : SNAPSHOT_PAGE_SIZE;
    uint64_t index_room = header->memory_size / SNAPSHOT_PAGE_SIZE * sizeof(struct index_entry);

    struct format_layout at = {.note = FORMAT_HEADER_SIZE};
    at.state = at.note + header->note_length;
    at.index = at.state + header->state_length;
    at.pages = roundup(at.index + index_room, alignment);
    at.working_set =
        at.pages + (flat ? header->memory_size : header->stored_pages * SNAPSHOT_PAGE_SIZE);
    at.end = at.working_set + header->working_set_count * sizeof(struct snapshot_run);
    return at;
}

static void header_section(struct state *state, struct snapshot_header *header)
{
    state_begin(state, "header", 1);
    state_u32(state, &header->kind);
    uint16_t cpus = (uint16_t)MIN(header->cpus, UINT16_MAX);
    state_u16(state, &cpus);
    header->cpus = cpus;
    state_u16(state, &header->architecture);
    state_bytes(state, header->id, sizeof(header->id));
    state_bytes(state, header->template_id, sizeof(header->template_id));
    state_u64(state, &header->memory_size);
    state_u64(state, &header->created_ns);
    state_u32(state, &header->note_length);
    state_u32(state, &header->state_length);
    state_u32(state, &header->index_count);
    state_u32(state, &header->stored_pages);
    state_u32(state, &header->working_set_count);
    state_u32(state, &header->note_crc);
    state_u32(state, &header->state_crc);
    state_u32(state, &header->index_crc);
    state_u32(state, &header->working_set_crc);
    state_end(state);
}

void format_encode_header(struct snapshot_header header, enum format_container container,
                          uint8_t out[FORMAT_HEADER_SIZE])
{
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_append(&bytes, magics[container], MAGIC_SIZE);
    struct state state = state_saver(&bytes);
    state_u32(&state, &(uint32_t){SNAPSHOT_FORMAT});
    header_section(&state, &header);
    memset(out, 0, FORMAT_HEADER_SIZE);
    memcpy(out, bytes.data, bytes.length);
}

int format_decode_header(const uint8_t *bytes, size_t length, enum format_container container,
                         struct snapshot_header *header, struct error *err)
{
    if (memcmp(bytes, magics[container], MIN(length, (size_t)MAGIC_SIZE)) != 0)
        return error_set(err, "it is not a Carrel snapshot");
    if (length < FORMAT_HEADER_SIZE)
        return error_set(err, "it is cut off within its header");

    uint32_t version;
    memcpy(&version, bytes + MAGIC_SIZE, sizeof(version));
    if (version > SNAPSHOT_FORMAT)
        return error_set(err, "its format is version %u, which needs a newer Carrel", version);

    struct state state = state_loader(bytes + SECTION_AT, SECTION_SIZE);
    header_section(&state, header);
    if (state_finish(&state, err) || version != SNAPSHOT_FORMAT ||
        !all_zeros(bytes + PADDING_AT, FORMAT_HEADER_SIZE - PADDING_AT))
        return error_set(err, "its header was altered or damaged");
    return format_check_header(header, err);
}

static bool counts_agree(const struct snapshot_header *header)
{
    bool over_template = !all_zeros(header->template_id, sizeof(header->template_id));
    if (header->index_count > header->memory_size / SNAPSHOT_PAGE_SIZE)
        return false;
    if (header->kind == SNAPSHOT_DIFF ? header->working_set_count > 0 : over_template)
        return false;
    return over_template ? header->stored_pages <= header->index_count
                         : header->stored_pages == header->index_count;
}

int format_check_header(const struct snapshot_header *header, struct error *err)
{
    const struct {
        const char *name;
        uint64_t value, least, most;
    } limits[] = {
        {"kind", header->kind, SNAPSHOT_TEMPLATE, SNAPSHOT_DIFF},
        {"architecture", header->architecture, SNAPSHOT_X86_64, SNAPSHOT_ARM64},
        {"vCPU count", header->cpus, 1, SNAPSHOT_MAX_CPUS},
        {"memory size", header->memory_size, SNAPSHOT_PAGE_SIZE, SNAPSHOT_MAX_MEMORY},
        {"note's length", header->note_length, 0, SNAPSHOT_MAX_NOTE},
        {"state's length", header->state_length, 0, SNAPSHOT_MAX_STATE},
        {"working set's length", header->working_set_count, 0, SNAPSHOT_MAX_RUNS},
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (limits[i].value < limits[i].least || limits[i].value > limits[i].most)
            return error_set(err, "its %s is %ju, and must be from %ju to %ju", limits[i].name,
                             (uintmax_t)limits[i].value, (uintmax_t)limits[i].least,
                             (uintmax_t)limits[i].most);
    }
    if (header->memory_size % SNAPSHOT_PAGE_SIZE)
        return error_set(err, "its memory size is not a whole number of pages");
    return counts_agree(header) ? 0 : error_set(err, "its header contradicts itself");
}

int format_write_header(int fd, const struct snapshot_header *header, struct error *err)
{
    uint8_t bytes[FORMAT_HEADER_SIZE];
    format_encode_header(*header, FORMAT_FILE, bytes);
    return format_write(fd, bytes, sizeof(bytes), 0, err);
}

uint32_t format_crc(uint32_t so_far, const void *bytes, size_t length)
{
    return length ? (uint32_t)crc32_z(so_far, bytes, length) : so_far;
}

int format_check_crc(const void *bytes, size_t length, uint32_t crc, const char *what,
                     struct error *err)
{
    if (format_crc(0, bytes, length) != crc)
        return error_set(err, "its %s was altered or damaged", what);
    return 0;
}

int format_check_page(const void *data, uint32_t page, uint32_t crc, struct error *err)
{
    if (format_crc(0, data, SNAPSHOT_PAGE_SIZE) != crc)
        return error_set(err, "its page %u was altered or damaged", page);
    return 0;
}

int format_read(int fd, void *out, size_t length, uint64_t offset, struct error *err)
{
    if (fd_read_at(fd, out, length, offset) == 0)
        return 0;
    return errno == ENODATA ? error_set(err, "it is cut off") : error_errno(err, "cannot read it");
}

int format_write(int fd, const void *bytes, size_t length, uint64_t offset, struct error *err)
{
    if (fd_write_at(fd, bytes, length, offset))
        return error_errno(err, "cannot write the snapshot");
    return 0;
}

bool all_zeros(const void *bytes, size_t length)
{
    const uint8_t *first = bytes;
    return length == 0 || (*first == 0 && memcmp(first, first + 1, length - 1) == 0);
}
