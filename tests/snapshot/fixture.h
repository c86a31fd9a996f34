/* Small guests made of plain memory, and snapshots of them in unnamed files. */
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "snapshot/capture.h"
#include "snapshot/export.h"

#define PAGE SNAPSHOT_PAGE_SIZE
#define NOTE "{\"image\":\"base\"}"
#define STATE "registers and devices"
#define NO_DISKS ((struct disk *[]){NULL})
#define NO_SINK ((struct disk_sink){.open = refuse_disk})

/* Both need a `struct error err` in scope. */
#define SUCCEEDS(call) cr_assert_eq((call), 0, "%s", err.text)
#define REFUSED(call, reason)                                                         \
    do {                                                                              \
        cr_assert_eq((call), -1);                                                     \
        cr_assert(strstr(err.text, (reason)), "'%s' lacks '%s'", err.text, (reason)); \
    } while (0)

int refuse_disk(void *context, uint64_t size, struct error *err);
/* The host's disk is full once pwrite(2) has been called that many more times. */
void fill_disk_after(int writes);

uint64_t next_random(uint64_t *seed);
int empty_file(void);
uint64_t file_size(int fd);
void flip_bit(int fd, uint64_t offset, unsigned bit);

uint8_t *zeroed_memory(uint64_t size);
void fill_page(uint8_t *memory, uint64_t page, uint64_t seed);
struct snapshot_source source_of(enum snapshot_kind kind, const uint8_t *memory, uint64_t size,
                                 const struct snapshot *template);
struct snapshot capture(enum snapshot_kind kind, const uint8_t *memory, uint64_t size,
                        const struct snapshot *template);
/* Fresh memory that holds what `snapshot` does. */
uint8_t *restore(const struct snapshot *snapshot, const struct snapshot *template);

/* A template of 16 pages with a working set, and a diff that changes, adds and zeroes a page. */
#define SAMPLE_SIZE (16 * PAGE)
struct sample {
    struct snapshot template, diff;
    uint8_t *memory; /* what the diff holds */
};
struct sample make_sample(void);
/* A file with the export, positioned at its start. */
int export_of(const struct snapshot *snapshot, const struct snapshot *template);
