/* One file of a disk. docs/disks.md has the format.
 *
 * A *base* is a plain disk image. A *layer* has the blocks that were written since its parent was
 * frozen, each at its own offset, and after them two maps of those blocks and a trailer. Only the
 * top file of a disk is ever written to by a guest.
 *
 * Freezing a layer must not wait for the host's disk, so after a power loss MAP_WRITTEN can list a
 * block whose data is lost. MAP_DURABLE lists only what a flush has covered, and a layer's state
 * says which of the two to believe.
 *
 * Every file is hostile. Functions without an error set errno. */
#pragma once

#include "base/error.h"

#define LAYER_FORMAT 1
#define LAYER_BLOCK_SIZE 4096ULL
#define LAYER_CHUNK_BLOCKS 4096
#define LAYER_CHUNK_SIZE (LAYER_CHUNK_BLOCKS * LAYER_BLOCK_SIZE)
#define LAYER_MAX_SIZE (1024 * GIB)
#define LAYER_ID_SIZE 16   /* with its NUL */
#define LAYER_BOOT_SIZE 40 /* likewise */

enum layer_state {
    LAYER_NEW,       /* nothing is known of what has reached the host's disk */
    LAYER_FLUSHED,   /* the blocks of MAP_DURABLE have, and all of each layer below */
    LAYER_COMMITTED, /* it is frozen, and all of it has, with each layer below */
};

enum layer_map_kind {
    MAP_WRITTEN,
    MAP_DURABLE,
};

/* A bit for each block of one chunk. */
struct layer_map {
    uint64_t words[LAYER_CHUNK_BLOCKS / 64];
};

/* Owns nothing. */
struct layer {
    int fd;
    uint64_t size; /* of the disk */
    enum layer_state state;
    char parent[LAYER_ID_SIZE]; /* empty for a base, which has no maps and no state */
    char boot[LAYER_BOOT_SIZE]; /* the host's boot id while it was written to */
};

/* Tells a layer from a base by the file's size, which a guest cannot change. */
int layer_open(struct layer *layer, int fd, struct error *err);
/* Makes the empty file layer->fd a layer with no blocks. */
int layer_create(const struct layer *layer);
int layer_set_state(struct layer *layer, enum layer_state state);

uint32_t layer_chunk_count(const struct layer *layer);
int layer_read_map(const struct layer *layer, enum layer_map_kind kind, uint32_t chunk,
                   struct layer_map *map);
/* To MAP_WRITTEN. */
int layer_add_blocks(const struct layer *layer, uint32_t chunk, const struct layer_map *more);
/* Makes one chunk's map of that kind the same as the other. Returns 1 if that changed it. */
int layer_match_map(const struct layer *layer, enum layer_map_kind kind, uint32_t chunk);
/* False if it has a block, or cannot be read. */
bool layer_is_empty(const struct layer *layer);

/* Copies a frozen layer's blocks into its parent. No disk that has both files changes, even if this
 * stops half-way. */
int layer_copy_down(const struct layer *layer, const struct layer *parent);
