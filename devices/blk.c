/* virtio-blk: the read-only image, and then each writable disk. Data moves straight between the
 * disk's files and guest memory, and a request is complete before the next is taken. */
#include <linux/virtio_blk.h>
#include <stdio.h>

#include "devices/virtio.h"

#define SECTOR_SIZE 512
#define MAX_SEGMENTS (VIRTQUEUE_MAX_SIZE - 2) /* the header and the status take a buffer each */
#define MAX_SEGMENT_SIZE (256 * KIB)
#define MAX_REQUEST (MAX_SEGMENTS * MAX_SEGMENT_SIZE)

struct blk {
    struct virtio_device device;
    struct virtio_blk_config config;
    char id[VIRTIO_BLK_ID_BYTES];
    struct disk *disk;
    bool writable;
};

static bool flush(const struct blk *blk)
{
    return !blk->writable || disk_flush(blk->disk) == 0;
}

static bool is_within(const struct blk *blk, const struct span *data, uint64_t sector)
{
    uint64_t capacity = blk->config.capacity;
    return data->length % SECTOR_SIZE == 0 && data->length <= MAX_REQUEST && sector <= capacity &&
           data->length / SECTOR_SIZE <= capacity - sector;
}

static bool transfer(int fd, struct span *data, uint64_t offset, bool is_write)
{
    while (data->length > 0) {
        ssize_t moved = is_write ? pwritev(fd, data->parts, (int)data->count, (off_t)offset)
                                 : preadv(fd, data->parts, (int)data->count, (off_t)offset);
        if (moved < 0 && errno == EINTR)
            continue;
        if (moved <= 0)
            return false;
        span_skip(data, (size_t)moved);
        offset += (size_t)moved;
    }
    return true;
}

static bool read_sectors(const struct blk *blk, struct span *data, uint64_t sector)
{
    struct iovec parts[VIRTQUEUE_MAX_SIZE];
    if (!is_within(blk, data, sector))
        return false;
    for (uint64_t offset = sector * SECTOR_SIZE, length; (length = data->length) > 0;) {
        int fd = disk_locate(blk->disk, offset, &length);
        struct span piece = span_split(data, length, parts);
        if (fd < 0 || !transfer(fd, &piece, offset, false))
            return false;
        offset += length;
    }
    return true;
}

static bool write_sectors(const struct blk *blk, struct span *data, uint64_t sector)
{
    uint64_t offset = sector * SECTOR_SIZE;
    uint64_t length = data->length;
    if (!blk->writable || !is_within(blk, data, sector))
        return false;
    int fd = disk_begin_write(blk->disk, offset, length);
    if (fd < 0 || !transfer(fd, data, offset, true) || disk_end_write(blk->disk, offset, length))
        return false;
    /* A driver that cannot flush counts on each write being durable. */
    return virtio_negotiated(&blk->device, VIRTIO_BLK_F_FLUSH) || flush(blk);
}

static uint8_t status_of(bool success)
{
    return success ? VIRTIO_BLK_S_OK : VIRTIO_BLK_S_IOERR;
}

static uint8_t execute(struct blk *blk, struct chain *chain)
{
    struct virtio_blk_outhdr header;
    if (span_read(&chain->readable, &header, sizeof(header)) != sizeof(header))
        return VIRTIO_BLK_S_IOERR;
    switch (header.type) {
    case VIRTIO_BLK_T_IN:
        return status_of(read_sectors(blk, &chain->writable, header.sector));
    case VIRTIO_BLK_T_OUT:
        return status_of(write_sectors(blk, &chain->readable, header.sector));
    case VIRTIO_BLK_T_FLUSH:
        return status_of(flush(blk));
    case VIRTIO_BLK_T_GET_ID:
        span_write(&chain->writable, blk->id, sizeof(blk->id));
        return VIRTIO_BLK_S_OK;
    default:
        return VIRTIO_BLK_S_UNSUPP;
    }
}

static void blk_serve(struct virtio_device *device)
{
    struct virtqueue *queue = &device->queues[0];
    struct chain chain;
    while (virtqueue_take(queue, &chain)) {
        size_t room = chain.writable.length;
        if (room == 0) {
            queue->fault = "a request has no room for its status";
            return;
        }
        const struct iovec *last = &chain.writable.parts[chain.writable.count - 1];
        uint8_t *status = (uint8_t *)last->iov_base + last->iov_len - 1;
        span_truncate(&chain.writable, room - 1);
        *status = execute((struct blk *)device, &chain);
        virtqueue_finish(queue, &chain, room - chain.writable.length);
    }
}

static size_t blk_count(const struct bus_config *config)
{
    return 1 + config->disk_count;
}

static int blk_init(struct virtio_device *device, const struct bus_config *config, size_t instance,
                    UNUSED struct error *err)
{
    struct blk *blk = (struct blk *)device;
    blk->writable = instance > 0;
    blk->disk = blk->writable ? config->disks[instance - 1] : config->image;
    if (blk->writable)
        snprintf(blk->id, sizeof(blk->id), "volume%u", (unsigned)instance - 1);
    else
        snprintf(blk->id, sizeof(blk->id), "image");

    blk->config = (struct virtio_blk_config){
        .capacity = disk_size(blk->disk) / SECTOR_SIZE,
        .size_max = MAX_SEGMENT_SIZE,
        .seg_max = MAX_SEGMENTS,
    };
    device->config = &blk->config;
    device->config_size = sizeof(blk->config);
    device->features |= FEATURE(VIRTIO_BLK_F_SIZE_MAX) | FEATURE(VIRTIO_BLK_F_SEG_MAX) |
                        FEATURE(blk->writable ? VIRTIO_BLK_F_FLUSH : VIRTIO_BLK_F_RO);
    return 0;
}

static void blk_state(struct virtio_device *device, struct state *state)
{
    const struct blk *blk = (struct blk *)device;
    uint64_t capacity = blk->config.capacity;
    state_u64(state, &capacity);
    if (capacity != blk->config.capacity)
        state_fail(state, "disk '%s' had %llu sectors, and now has %llu", blk->id,
                   (unsigned long long)capacity, blk->config.capacity);
}

static int blk_flush(struct virtio_device *device, struct error *err)
{
    struct blk *blk = (struct blk *)device;
    return flush(blk) ? 0 : error_errno(err, "cannot flush disk '%s'", blk->id);
}

const struct virtio_ops virtio_blk_ops = {
    .name = "blk",
    .device_id = VIRTIO_ID_BLOCK,
    .queue_count = 1,
    .kicked_often = true,
    .size = sizeof(struct blk),
    .count = blk_count,
    .init = blk_init,
    .serve = blk_serve,
    .state = blk_state,
    .flush = blk_flush,
};
