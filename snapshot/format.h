/* Where things lie in a snapshot file. Private to this folder; docs/snapshots.md has the whole
 * format.
 *
 *     header | note | state | index, with room for every page | padding | pages | working set
 *
 * Every offset follows from the header's counts, so parts cannot overlap. Unused room is a hole. */
#pragma once

#include "snapshot/snapshot.h"

#define FORMAT_HEADER_SIZE 256

/* A file and an export stream start with the same header, and differ in its magic. */
enum format_container {
    FORMAT_FILE,
    FORMAT_STREAM
};

/* Entries are in rising order of page. */
struct index_entry {
    uint32_t page; /* with INDEX_ZERO: all zeros, unlike the template's page, and not stored */
    uint32_t crc;
};
#define INDEX_ZERO 0x80000000U
/* Above every page number. It also ends the pages of an export stream. */
#define PAGE_END 0x7fffffffU

/* In an export stream, after a disk's u64 size: the next of its bytes, or with no length its end.
 */
struct disk_run {
    uint64_t offset, length;
};

struct format_layout {
    uint64_t note, state, index, pages, working_set, end;
};

struct format_layout format_layout(const struct snapshot_header *header);

void format_encode_header(struct snapshot_header header, enum format_container container,
                          uint8_t out[FORMAT_HEADER_SIZE]);
/* Also applies format_check_header(). `length` may be less than a header's, if the file is cut
 * off. */
int format_decode_header(const uint8_t *bytes, size_t length, enum format_container container,
                         struct snapshot_header *header, struct error *err);
int format_check_header(const struct snapshot_header *header, struct error *err);
int format_write_header(int fd, const struct snapshot_header *header, struct error *err);

uint32_t format_crc(uint32_t so_far, const void *bytes, size_t length);
/* `what` names the bytes in an error: "note". */
int format_check_crc(const void *bytes, size_t length, uint32_t crc, const char *what,
                     struct error *err);
int format_check_page(const void *data, uint32_t page, uint32_t crc, struct error *err);

int format_read(int fd, void *out, size_t length, uint64_t offset, struct error *err);
int format_write(int fd, const void *bytes, size_t length, uint64_t offset, struct error *err);

bool all_zeros(const void *bytes, size_t length);
