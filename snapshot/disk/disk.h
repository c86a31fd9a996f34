/* A disk, as a base and the layers over it (layer.h). It says which file has each byte, and the
 * caller moves the data: a byte has the same offset in every file.
 *
 * Which layer has each block is read when first needed, a chunk at a time, and kept in a cache of
 * bounded size. So neither opening nor freezing takes longer for a larger disk, and a read costs
 * the same at any depth.
 *
 * Ranges must lie within the disk. Functions without an error set errno. */
#pragma once

#include "snapshot/disk/layer.h"

#define DISK_MAX_LAYERS 1024 /* with the base */

struct disk;

/* Takes the descriptors, also if it fails. The base comes first. Only the last is written to. */
struct disk *disk_open(const int *fds, size_t count, struct error *err);
/* The same disk from other files, as after a merge. If this fails, the disk is as it was. */
int disk_reopen(struct disk *disk, const int *fds, size_t count, struct error *err);
/* Writes nothing. Accepts NULL. */
void disk_close(struct disk *disk);
void disk_close_at(struct disk **disk);
#define AUTO_DISK __attribute__((cleanup(disk_close_at)))

uint64_t disk_size(const struct disk *disk);

/* The file that has the byte at `offset`. Shortens *length to what that file has from there on. */
int disk_locate(struct disk *disk, uint64_t offset, uint64_t *length);
/* The file to write that range to. Unless the write fails, follow it with disk_end_write(). */
int disk_begin_write(struct disk *disk, uint64_t offset, uint64_t length);
int disk_end_write(struct disk *disk, uint64_t offset, uint64_t length);
/* Makes every write durable. Linux reports a failed write-back once and forgets the data, so after
 * such a failure every flush fails. */
int disk_flush(struct disk *disk);

/* Gives up writing to the top file, and goes on in the empty layer `next`. `frozen` is the old top,
 * opened again for reading alone. Takes both. It reads and writes nothing, and fails only if the
 * disk is at DISK_MAX_LAYERS. */
int disk_freeze(struct disk *disk, int frozen, int next);
/* For a copy of a process that has just frozen the disk: takes an empty layer of its own. */
void disk_branch(struct disk *disk, int next);

/* Calls `visit` with the disk's bytes in rising order, but not with blocks of zeros. */
typedef int disk_visitor(void *context, uint64_t offset, const void *data, size_t length,
                         struct error *err);
int disk_each_run(struct disk *disk, disk_visitor *visit, void *context, struct error *err);
/* Makes the empty file `fd` a base with the same bytes. */
int disk_flatten(struct disk *disk, int fd, struct error *err);
