/* A snapshot as one zlib stream that needs nothing else. Both directions take a pipe as well as a
 * file, and use an amount of memory that does not depend on the guest's. */
#pragma once

#include "snapshot/disk/disk.h"
#include "snapshot/snapshot.h"

/* Writes all of the guest's memory in `snapshot` to `out`, checking each page on the way. A diff is
 * merged with its `template` (else NULL). The stream carries `note` in place of the snapshot's,
 * and each of `disks`, which end with NULL. */
int snapshot_export(const struct snapshot *snapshot, const struct snapshot *template,
                    const char *note, struct disk *const *disks, int out, struct error *err);

/* Where an import puts the stream's disks. */
struct disk_sink {
    /* Lends an empty file for the next one, or refuses it. */
    int (*open)(void *context, uint64_t size, struct error *err);
    void *context;
};

/* Fills the empty file `fd` with a template, checking each page. It gets a new id, so a stream
 * cannot pose as the template of a diff that is already here. No page is written twice, and none
 * beyond the memory that the stream declares, which must not exceed `max_memory`. The bytes read
 * count in `progress`, which may be NULL. */
int snapshot_import(int in, int fd, uint64_t max_memory, struct disk_sink disks,
                    struct progress *progress, struct error *err);
