#include "snapshot/disk/disk.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "snapshot/format.h"

#define CACHED_CHUNKS 2048

/* Which layer has each block of a chunk. */
struct owners {
    bool known;
    uint16_t of_all; /* unless they differ */
    uint32_t chunk;
    uint16_t *of_each; /* NULL unless they differ */
};

struct disk {
    struct layer *layers;
    size_t count;
    struct owners *cache;
    size_t cache_size;

    size_t durable_count; /* of the lowest layers, which a flush can skip */
    uint8_t *unflushed;   /* for each chunk: 1 if the top layer's two maps may differ */
    int flush_errno;
};

static struct layer *top_of(const struct disk *disk)
{
    return &disk->layers[disk->count - 1];
}

uint64_t disk_size(const struct disk *disk)
{
    return disk->layers[0].size;
}

static int open_layers(struct disk *disk, struct error *err)
{
    off_t size = lseek(disk->layers[0].fd, 0, SEEK_END);
    if (size < 0)
        return error_errno(err, "cannot find its size");
    disk->layers[0].size = (uint64_t)size;
    for (size_t i = 1; i < disk->count; i++) {
        struct layer *layer = &disk->layers[i];
        if (layer_open(layer, layer->fd, err))
            return error_wrap(err, "its layer %zu", i);
        if (!*layer->parent || layer->size != disk_size(disk))
            return error_set(err, "its layer %zu does not fit its base", i);
        if (layer->state != LAYER_NEW)
            disk->durable_count = i + (layer->state == LAYER_COMMITTED);
    }
    return 0;
}

struct disk *disk_open(const int *fds, size_t count, struct error *err)
{
    struct disk *disk = NEW(struct disk);
    disk->layers = alloc_zeroed(count, sizeof(struct layer));
    for (; disk->count < count; disk->count++)
        disk->layers[disk->count].fd = fds[disk->count];
    if (count == 0 || count > DISK_MAX_LAYERS ? error_set(err, "it has %zu layers", count)
                                              : open_layers(disk, err)) {
        disk_close(disk);
        return NULL;
    }
    size_t chunks = layer_chunk_count(top_of(disk));
    disk->cache_size = MIN(chunks + 1, CACHED_CHUNKS);
    disk->cache = alloc_zeroed(disk->cache_size, sizeof(struct owners));
    disk->unflushed = memset(alloc_zeroed(chunks + 1, 1), 1, chunks);
    return disk;
}

int disk_reopen(struct disk *disk, const int *fds, size_t count, struct error *err)
{
    AUTO_DISK struct disk *other = disk_open(fds, count, err);
    if (!other)
        return -1;
    if (disk_size(other) != disk_size(disk))
        return error_set(err, "its size has changed");
    other->flush_errno = disk->flush_errno;
    struct disk old = *disk;
    *disk = *other;
    *other = old;
    return 0;
}

void disk_close(struct disk *disk)
{
    if (!disk)
        return;
    for (size_t i = 0; i < disk->count; i++)
        fd_close(&disk->layers[i].fd);
    for (size_t i = 0; i < disk->cache_size; i++)
        free(disk->cache[i].of_each);
    free(disk->layers);
    free(disk->cache);
    free(disk->unflushed);
    free(disk);
}

void disk_close_at(struct disk **disk)
{
    disk_close(*disk);
}

static uint16_t owner_of(const struct owners *owners, uint32_t block)
{
    return owners->of_each ? owners->of_each[block] : owners->of_all;
}

static void forget(struct owners *owners)
{
    free(owners->of_each);
    *owners = (struct owners){0};
}

/* A chunk with one owner keeps no table, so a large file costs almost no memory. */
static void assign(struct owners *owners, const struct layer_map *blocks, uint16_t owner)
{
    if (all_zeros(blocks, sizeof(*blocks)))
        return;
    uint16_t *each = owners->of_each;
    if (!each) {
        each = owners->of_each = alloc_zeroed(LAYER_CHUNK_BLOCKS, sizeof(*each));
        for (uint32_t block = 0; block < LAYER_CHUNK_BLOCKS; block++)
            each[block] = owners->of_all;
    }
    for (size_t word = 0; word < COUNT_OF(blocks->words); word++) {
        for (uint64_t bits = blocks->words[word]; bits; bits &= bits - 1)
            each[64 * word + (size_t)__builtin_ctzll(bits)] = owner;
    }
    if (memcmp(each, each + 1, (LAYER_CHUNK_BLOCKS - 1) * sizeof(*each)) == 0) {
        free(each);
        owners->of_each = NULL;
        owners->of_all = owner;
    }
}

static struct owners *owners_at(struct disk *disk, uint64_t offset)
{
    uint32_t chunk = (uint32_t)(offset / LAYER_CHUNK_SIZE);
    struct owners *owners = &disk->cache[chunk % disk->cache_size];
    if (owners->known && owners->chunk == chunk)
        return owners;
    forget(owners);
    for (size_t i = 1; i < disk->count; i++) {
        struct layer_map map;
        if (layer_read_map(&disk->layers[i], MAP_WRITTEN, chunk, &map))
            return NULL;
        assign(owners, &map, (uint16_t)i);
    }
    owners->known = true;
    owners->chunk = chunk;
    return owners;
}

static uint32_t block_in_chunk(uint64_t offset)
{
    return (uint32_t)(offset % LAYER_CHUNK_SIZE / LAYER_BLOCK_SIZE);
}

static uint64_t rest_of_chunk(uint64_t offset, uint64_t length)
{
    return MIN(length, LAYER_CHUNK_SIZE - offset % LAYER_CHUNK_SIZE);
}

int disk_locate(struct disk *disk, uint64_t offset, uint64_t *length)
{
    if (disk->count == 1)
        return disk->layers[0].fd;
    const struct owners *owners = owners_at(disk, offset);
    if (!owners)
        return -1;
    uint16_t owner = owner_of(owners, block_in_chunk(offset));
    uint64_t most = rest_of_chunk(offset, *length);
    uint64_t same = owners->of_each ? LAYER_BLOCK_SIZE - offset % LAYER_BLOCK_SIZE : most;
    while (same < most && owner_of(owners, block_in_chunk(offset + same)) == owner)
        same += LAYER_BLOCK_SIZE;
    *length = MIN(same, most);
    return disk->layers[owner].fd;
}

/* A write that starts or ends at `edge` leaves the rest of that block as it was. */
static int copy_up(struct disk *disk, uint64_t edge)
{
    uint8_t block[LAYER_BLOCK_SIZE];
    uint64_t start = edge - edge % LAYER_BLOCK_SIZE;
    int top = top_of(disk)->fd;
    int from = start == edge ? top : disk_locate(disk, start, &(uint64_t){sizeof(block)});
    if (from == top)
        return 0;
    return from < 0 || fd_read_at(from, block, sizeof(block), start)
               ? -1
               : fd_write_at(top, block, sizeof(block), start);
}

int disk_begin_write(struct disk *disk, uint64_t offset, uint64_t length)
{
    return copy_up(disk, offset) || copy_up(disk, offset + length) ? -1 : top_of(disk)->fd;
}

/* The file's map is kept up to date, so that freezing it has nothing to write. */
static int mark_written(struct disk *disk, uint64_t offset, uint64_t length)
{
    struct owners *owners = owners_at(disk, offset);
    struct layer_map added = {0};
    uint16_t top = (uint16_t)(disk->count - 1);
    if (!owners)
        return -1;
    uint32_t last = block_in_chunk(offset + length - 1);
    for (uint32_t block = block_in_chunk(offset); block <= last; block++)
        added.words[block / 64] |= (uint64_t)(owner_of(owners, block) != top) << (block % 64);
    if (all_zeros(&added, sizeof(added)))
        return 0;
    disk->unflushed[owners->chunk] = 1;
    if (layer_add_blocks(top_of(disk), owners->chunk, &added)) {
        forget(owners);
        return -1;
    }
    assign(owners, &added, top);
    return 0;
}

int disk_end_write(struct disk *disk, uint64_t offset, uint64_t length)
{
    while (disk->count > 1 && length > 0) {
        uint64_t part = rest_of_chunk(offset, length);
        if (mark_written(disk, offset, part))
            return -1;
        offset += part;
        length -= part;
    }
    return 0;
}

static int sync_layer(struct disk *disk, const struct layer *layer)
{
    if (!disk->flush_errno && TEMP_FAILURE_RETRY(fdatasync(layer->fd)))
        disk->flush_errno = errno;
    errno = disk->flush_errno;
    return disk->flush_errno ? -1 : 0;
}

/* Only once the data is durable. */
static int record_flush(struct disk *disk)
{
    struct layer *top = top_of(disk);
    uint8_t *end = disk->unflushed + layer_chunk_count(top);
    bool changed = top->state == LAYER_NEW;
    for (uint8_t *at = disk->unflushed; (at = memchr(at, 1, (size_t)(end - at))); *at = 0) {
        int matched = layer_match_map(top, MAP_DURABLE, (uint32_t)(at - disk->unflushed));
        if (matched < 0)
            return -1;
        changed |= matched;
    }
    if (top->state == LAYER_NEW && layer_set_state(top, LAYER_FLUSHED))
        return -1;
    return changed ? sync_layer(disk, top) : 0;
}

int disk_flush(struct disk *disk)
{
    for (; disk->durable_count + 1 < disk->count; disk->durable_count++) {
        if (sync_layer(disk, &disk->layers[disk->durable_count]))
            return -1;
    }
    if (sync_layer(disk, top_of(disk)))
        return -1;
    return disk->count > 1 ? record_flush(disk) : 0;
}

int disk_freeze(struct disk *disk, int frozen, int next)
{
    if (disk->count == DISK_MAX_LAYERS) {
        close(frozen);
        close(next);
        errno = EMLINK;
        return -1;
    }
    close(top_of(disk)->fd);
    top_of(disk)->fd = frozen;
    disk->layers = alloc_resize(disk->layers, ++disk->count, sizeof(struct layer));
    *top_of(disk) = (struct layer){.fd = next, .size = disk_size(disk)};
    memset(disk->unflushed, 0, layer_chunk_count(top_of(disk)));
    return 0;
}

void disk_branch(struct disk *disk, int next)
{
    close(top_of(disk)->fd);
    top_of(disk)->fd = next;
}
