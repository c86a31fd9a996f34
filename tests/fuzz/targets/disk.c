/* A disk whose layers have any maps and trailers, as a VMM or a damaged host may leave them. One
 * that opens must read back what is written to it, the same after a merge, and never grow.
 *
 * Covers: snapshot/disk/disk.c snapshot/disk/layer.c snapshot/disk/runs.c */
#include <string.h>

#include "base/file.h"
#include "snapshot/disk/disk.h"
#include "tests/fuzz/fuzz.h"

#define SECTOR 512ULL
#define SIZE (64 * KIB)
#define FILES 3

static int make_file(struct input *input, bool is_base)
{
    struct layer layer = {.fd = input_file(take_counted(input)), .size = SIZE, .parent = "below"};
    CHECK(is_base ? ftruncate(layer.fd, SIZE) == 0 : layer_create(&layer) == 0);
    for (size_t count = is_base ? 0 : take_byte(input) % 4; count > 0; count--) {
        uint64_t at = SIZE + take_number(input, 2) % (2 * KIB);
        struct input patch = take_counted(input);
        CHECK(fd_write_at(layer.fd, patch.data, patch.length, at) == 0);
    }
    return layer.fd;
}

static struct disk *open_copies(const int *files, size_t count, struct error *err)
{
    int fds[FILES];
    for (size_t i = 0; i < count; i++)
        fds[i] = dup(files[i]);
    return disk_open(fds, count, err);
}

static void read_all(struct disk *disk, uint8_t *bytes)
{
    AUTO_CLOSE int flat = input_file((struct input){bytes, 0});
    CHECK(disk_flatten(disk, flat, &(struct error){0}) == 0);
    CHECK(fd_read_at(flat, bytes, SIZE, 0) == 0 && lseek(flat, 0, SEEK_END) == SIZE);
}

static void exercise(struct disk *disk, const int *files, struct input *input)
{
    static uint8_t expected[SIZE];
    static uint8_t found[SIZE];
    struct error err;
    struct layer layers[FILES];
    read_all(disk, expected);
    while (input->length > 0) {
        uint64_t at = take_byte(input) % (SIZE / SECTOR) * SECTOR;
        uint64_t length = take_byte(input) % ((SIZE - at) / SECTOR + 1) * SECTOR;
        memset(expected + at, take_byte(input), length);
        int fd = disk_begin_write(disk, at, length);
        CHECK(fd_write_at(fd, expected + at, length, at) == 0 && !disk_end_write(disk, at, length));
    }
    CHECK(disk_flush(disk) == 0);
    for (size_t i = 0; i < FILES; i++)
        CHECK(layer_open(&layers[i], files[i], &err) == 0);
    for (size_t count = FILES; count > 0; count--) {
        AUTO_DISK struct disk *merged = open_copies(files, count, &err);
        CHECK(merged);
        read_all(merged, found);
        CHECK(memcmp(found, expected, SIZE) == 0);
        CHECK(count == 1 || layer_copy_down(&layers[count - 1], &layers[count - 2]) == 0);
    }
}

void fuzz_one(struct input input)
{
    struct error err;
    int files[FILES];
    for (size_t i = 0; i < FILES; i++)
        files[i] = make_file(&input, i == 0);
    AUTO_DISK struct disk *disk = open_copies(files, FILES, &err);
    if (disk)
        exercise(disk, files, &input);
    else
        check_error(&err);
    for (size_t i = 0; i < FILES; i++)
        close(files[i]);
}
