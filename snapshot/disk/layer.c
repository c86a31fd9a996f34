#include "snapshot/disk/layer.h"

#include <string.h>

#include "base/file.h"
#include "base/names.h"
#include "snapshot/format.h"

#define MAGIC "CARRELDL"
#define SECTOR_SIZE 512

struct trailer {
    char magic[8];
    uint32_t version, state;
    uint64_t size;
    char parent[LAYER_ID_SIZE];
    char boot[LAYER_BOOT_SIZE];
};

uint32_t layer_chunk_count(const struct layer *layer)
{
    return (uint32_t)howmany(layer->size, LAYER_CHUNK_SIZE);
}

/* A chunk's two maps share a block of the host's disk, so a flush needs no more room there. */
static uint64_t map_offset(const struct layer *layer, enum layer_map_kind kind, uint32_t chunk)
{
    return layer->size + (2ULL * chunk + kind) * sizeof(struct layer_map);
}

static uint64_t trailer_offset(const struct layer *layer)
{
    return map_offset(layer, MAP_WRITTEN, layer_chunk_count(layer));
}

static bool is_sound(const struct trailer *trailer)
{
    return trailer->state <= LAYER_COMMITTED && trailer->size <= LAYER_MAX_SIZE &&
           trailer->size % LAYER_BLOCK_SIZE == 0 && !trailer->boot[LAYER_BOOT_SIZE - 1] &&
           !trailer->parent[LAYER_ID_SIZE - 1] &&
           name_check("layer", trailer->parent, &(struct error){0}) == 0;
}

int layer_open(struct layer *layer, int fd, struct error *err)
{
    struct trailer trailer;
    off_t end = lseek(fd, 0, SEEK_END);
    *layer = (struct layer){.fd = fd, .size = (uint64_t)end};
    if (end < 0)
        return error_errno(err, "cannot read it");
    if (end % SECTOR_SIZE != sizeof(trailer))
        return 0;
    uint64_t at = (uint64_t)end - sizeof(trailer);
    if (fd_read_at(fd, &trailer, sizeof(trailer), at))
        return error_errno(err, "cannot read it");
    bool is_ours = memcmp(trailer.magic, MAGIC, sizeof(trailer.magic)) == 0;
    if (is_ours && trailer.version > LAYER_FORMAT)
        return error_set(err, "it was written by a newer Carrel");
    layer->size = trailer.size;
    if (!is_ours || !is_sound(&trailer) || trailer_offset(layer) != at)
        return error_set(err, "it is damaged");
    layer->state = trailer.state;
    memcpy(layer->parent, trailer.parent, sizeof(layer->parent));
    memcpy(layer->boot, trailer.boot, sizeof(layer->boot));
    return 0;
}

int layer_create(const struct layer *layer)
{
    struct trailer trailer = {.magic = MAGIC, .version = LAYER_FORMAT, .size = layer->size};
    memcpy(trailer.parent, layer->parent, sizeof(trailer.parent));
    memcpy(trailer.boot, layer->boot, sizeof(trailer.boot));
    return fd_write_at(layer->fd, &trailer, sizeof(trailer), trailer_offset(layer));
}

int layer_set_state(struct layer *layer, enum layer_state state)
{
    uint32_t word = state;
    if (fd_write_at(layer->fd, &word, sizeof(word),
                    trailer_offset(layer) + offsetof(struct trailer, state)))
        return -1;
    layer->state = state;
    return 0;
}

int layer_read_map(const struct layer *layer, enum layer_map_kind kind, uint32_t chunk,
                   struct layer_map *map)
{
    return fd_read_at(layer->fd, map, sizeof(*map), map_offset(layer, kind, chunk));
}

static int write_map(const struct layer *layer, enum layer_map_kind kind, uint32_t chunk,
                     const struct layer_map *map)
{
    return fd_write_at(layer->fd, map, sizeof(*map), map_offset(layer, kind, chunk));
}

int layer_match_map(const struct layer *layer, enum layer_map_kind kind, uint32_t chunk)
{
    struct layer_map maps[2];
    if (fd_read_at(layer->fd, maps, sizeof(maps), map_offset(layer, MAP_WRITTEN, chunk)))
        return -1;
    if (memcmp(&maps[0], &maps[1], sizeof(maps[0])) == 0)
        return 0;
    return write_map(layer, kind, chunk, &maps[!kind]) ? -1 : 1;
}

bool layer_is_empty(const struct layer *layer)
{
    struct layer_map map;
    for (uint32_t chunk = 0; chunk < layer_chunk_count(layer); chunk++) {
        if (layer_read_map(layer, MAP_WRITTEN, chunk, &map) || !all_zeros(&map, sizeof(map)))
            return false;
    }
    return true;
}

static int copy_blocks(const struct layer *layer, int to, uint32_t chunk,
                       const struct layer_map *map)
{
    uint64_t start = chunk * LAYER_CHUNK_SIZE;
    uint32_t count = (uint32_t)(MIN(layer->size - start, LAYER_CHUNK_SIZE) / LAYER_BLOCK_SIZE);
    for (uint32_t first = 0, end = 0; first < count; first = ++end) {
        while (end < count && map->words[end / 64] >> (end % 64) & 1)
            end++;
        if (fd_copy_range(layer->fd, to, start + first * LAYER_BLOCK_SIZE,
                          (end - first) * LAYER_BLOCK_SIZE))
            return -1;
    }
    return 0;
}

int layer_add_blocks(const struct layer *layer, uint32_t chunk, const struct layer_map *more)
{
    struct layer_map map;
    if (layer_read_map(layer, MAP_WRITTEN, chunk, &map))
        return -1;
    for (size_t i = 0; i < COUNT_OF(map.words); i++)
        map.words[i] |= more->words[i];
    return write_map(layer, MAP_WRITTEN, chunk, &map);
}

int layer_copy_down(const struct layer *layer, const struct layer *parent)
{
    struct layer_map map;
    for (uint32_t chunk = 0; chunk < layer_chunk_count(layer); chunk++) {
        if (layer_read_map(layer, MAP_WRITTEN, chunk, &map))
            return -1;
        if (all_zeros(&map, sizeof(map)))
            continue;
        if (copy_blocks(layer, parent->fd, chunk, &map) ||
            (*parent->parent && layer_add_blocks(parent, chunk, &map)))
            return -1;
    }
    return 0;
}
