/* Reading a whole disk. */
#include "base/alloc.h"
#include "base/file.h"
#include "snapshot/disk/disk.h"
#include "snapshot/format.h"

#define PIECE_SIZE MIB

static int visit_piece(const uint8_t *piece, uint64_t offset, size_t length, disk_visitor *visit,
                       void *context, struct error *err)
{
    for (size_t first = 0, end = 0; first < length; first = end += LAYER_BLOCK_SIZE) {
        while (end < length && !all_zeros(piece + end, MIN(length - end, LAYER_BLOCK_SIZE)))
            end = MIN(end + LAYER_BLOCK_SIZE, length);
        if (end > first && visit(context, offset + first, piece + first, end - first, err))
            return -1;
    }
    return 0;
}

/* How many of the next `length` bytes are known to be zeros without reading them. */
static uint64_t hole_at(int fd, uint64_t offset, uint64_t length)
{
    off_t data = lseek(fd, (off_t)offset, SEEK_DATA);
    if (data < 0)
        return errno == ENXIO ? length : 0;
    return MIN(((uint64_t)data - offset) / LAYER_BLOCK_SIZE * LAYER_BLOCK_SIZE, length);
}

int disk_each_run(struct disk *disk, disk_visitor *visit, void *context, struct error *err)
{
    AUTO_FREE uint8_t *piece = alloc_zeroed(PIECE_SIZE, 1);
    for (uint64_t offset = 0, length; (length = disk_size(disk) - offset) > 0; offset += length) {
        int fd = disk_locate(disk, offset, &length);
        uint64_t hole = fd < 0 ? 0 : hole_at(fd, offset, length);
        length = hole ? hole : MIN(length, PIECE_SIZE);
        if (hole)
            continue;
        if (fd < 0 || fd_read_at(fd, piece, length, offset))
            return error_errno(err, "cannot read the disk");
        if (visit_piece(piece, offset, length, visit, context, err))
            return -1;
    }
    return 0;
}

static int write_run(void *fd, uint64_t offset, const void *data, size_t length, struct error *err)
{
    return fd_write_at(*(int *)fd, data, length, offset) ? error_errno(err, "cannot copy the disk")
                                                         : 0;
}

int disk_flatten(struct disk *disk, int fd, struct error *err)
{
    if (ftruncate(fd, (off_t)disk_size(disk)))
        return error_errno(err, "cannot copy the disk");
    return disk_each_run(disk, write_run, &fd, err);
}
