#include "snapshot/snapshot.h"

#include <string.h>
#include <sys/stat.h>

#include "snapshot/page_reader.h"

int snapshot_open(struct snapshot *snapshot, int fd, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status))
        return error_errno(err, "cannot read it");
    if (!S_ISREG(status.st_mode))
        return error_set(err, "it is not a regular file");

    uint64_t size = (uint64_t)status.st_size;
    uint8_t start[FORMAT_HEADER_SIZE + SNAPSHOT_MAX_NOTE] = {0};
    size_t length = MIN(size, sizeof(start));
    struct snapshot_header *header = &snapshot->header;
    if (format_read(fd, start, length, 0, err) ||
        format_decode_header(start, length, FORMAT_FILE, header, err))
        return -1;

    uint64_t end = format_layout(header).end;
    if (size != end)
        return error_set(err, "it %s: it has %ju bytes, and should have %ju",
                         size < end ? "is cut off" : "was altered", (uintmax_t)size,
                         (uintmax_t)end);
    memcpy(snapshot->note, start + FORMAT_HEADER_SIZE, header->note_length);
    snapshot->note[header->note_length] = '\0';
    if (format_check_crc(snapshot->note, header->note_length, header->note_crc, "note", err))
        return -1;
    snapshot->fd = fd;
    snapshot->progress = NULL;
    return 0;
}

int snapshot_replace_note(struct snapshot *snapshot, const char *note, struct error *err)
{
    struct snapshot_header *header = &snapshot->header;
    if (strlen(note) != header->note_length)
        return error_set(err, "its note was not written by Carrel");
    memcpy(snapshot->note, note, header->note_length);
    header->note_crc = format_crc(0, note, header->note_length);
    return format_write(snapshot->fd, note, header->note_length, format_layout(header).note, err)
               ? -1
               : format_write_header(snapshot->fd, header, err);
}

int snapshot_read_state(const struct snapshot *snapshot, struct buffer *out, struct error *err)
{
    const struct snapshot_header *header = &snapshot->header;
    uint8_t *state = buffer_reserve(out, header->state_length);
    if (format_read(snapshot->fd, state, header->state_length, format_layout(header).state, err) ||
        format_check_crc(state, header->state_length, header->state_crc, "machine state", err))
        return -1;
    out->length += header->state_length;
    return 0;
}

const char *snapshot_architecture_name(uint16_t architecture)
{
    return architecture == SNAPSHOT_ARM64 ? "arm64" : "x86-64";
}

int snapshot_check_architecture(const struct snapshot *snapshot, struct error *err)
{
    if (snapshot->header.architecture == SNAPSHOT_OWN_ARCHITECTURE)
        return 0;
    return error_set(err, "it was made on %s, and this host is %s",
                     snapshot_architecture_name(snapshot->header.architecture),
                     snapshot_architecture_name(SNAPSHOT_OWN_ARCHITECTURE));
}

bool snapshot_needs_template(const struct snapshot *snapshot)
{
    return !all_zeros(snapshot->header.template_id, SNAPSHOT_ID_SIZE);
}

int snapshot_check_template(const struct snapshot *snapshot, const struct snapshot *template,
                            struct error *err)
{
    if (!snapshot_needs_template(snapshot))
        return template ? error_set(err, "it does not lie over a template") : 0;
    if (!template)
        return error_set(err, "it is a diff, and its template is missing");
    if (template->header.kind != SNAPSHOT_TEMPLATE ||
        memcmp(template->header.id, snapshot->header.template_id, SNAPSHOT_ID_SIZE) != 0 ||
        template->header.memory_size != snapshot->header.memory_size)
        return error_set(err, "it is a diff over another template");
    return 0;
}

static int place_page(struct page_reader *reader, uint8_t *memory, struct error *err)
{
    uint8_t *page = memory + reader->page * SNAPSHOT_PAGE_SIZE;
    if (reader->zero) {
        memset(page, 0, SNAPSHOT_PAGE_SIZE);
        return 0;
    }
    const void *data = page_reader_data(reader, err);
    if (!data)
        return -1;
    memcpy(page, data, SNAPSHOT_PAGE_SIZE);
    return 0;
}

int snapshot_read_diff(const struct snapshot *diff, const struct snapshot *template, void *memory,
                       struct error *err)
{
    if (diff->header.kind != SNAPSHOT_DIFF)
        return error_set(err, "it is a template, not a diff");
    if (snapshot_check_template(diff, template, err))
        return -1;
    AUTO_FREE struct page_reader *reader = page_reader_new(diff, err);
    if (!reader)
        return -1;
    while (reader->page != PAGE_END) {
        if (place_page(reader, memory, err) || page_reader_next(reader, err))
            return -1;
    }
    return 0;
}
