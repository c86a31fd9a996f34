#include <fcntl.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/file.h"
#include "snapshot/export.h"
#include "tests/snapshot/fixture.h"

#define SECTOR 512ULL
#define SIZE (2 * LAYER_CHUNK_SIZE + MIB)
/* All that is written lies in this many bytes around the end of the first chunk. */
#define WINDOW (128 * KIB)
#define START (LAYER_CHUNK_SIZE - WINDOW / 2)
#define MOST_FILES 64

/* A disk, its files, and what it should hold. */
struct copy {
    struct disk *disk;
    int files[MOST_FILES];
    size_t count;
    uint8_t bytes[WINDOW];
};

static int new_layer(void)
{
    struct layer layer = {.fd = empty_file(), .size = SIZE, .parent = "below"};
    cr_assert_eq(layer_create(&layer), 0);
    return layer.fd;
}

static int read_only(int fd)
{
    AUTO_FREE char *path = alloc_format("/proc/self/fd/%d", fd);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void reopen(struct copy *copy)
{
    struct error err;
    int fds[MOST_FILES];
    for (size_t i = 0; i < copy->count; i++)
        fds[i] = i + 1 < copy->count ? read_only(copy->files[i]) : dup(copy->files[i]);
    if (copy->disk)
        SUCCEEDS(disk_reopen(copy->disk, fds, copy->count, &err));
    else
        cr_assert_not_null(copy->disk = disk_open(fds, copy->count, &err), "%s", err.text);
}

static struct copy *new_copy(void)
{
    struct copy *copy = NEW(struct copy);
    copy->files[copy->count++] = empty_file();
    cr_assert_eq(ftruncate(copy->files[0], SIZE), 0);
    reopen(copy);
    return copy;
}

static void free_copy(struct copy *copy)
{
    disk_close(copy->disk);
    free(copy);
}

static int try_write(struct disk *disk, uint64_t offset, const void *data, size_t length)
{
    int fd = disk_begin_write(disk, offset, length);
    return fd < 0 || fd_write_at(fd, data, length, offset) ? -1
                                                           : disk_end_write(disk, offset, length);
}

static void write_some(struct copy *copy, uint64_t *seed)
{
    uint64_t at = next_random(seed) % (WINDOW / SECTOR) * SECTOR;
    size_t length = (1 + next_random(seed) % 24) * SECTOR;
    length = MIN(length, WINDOW - at);
    memset(copy->bytes + at, next_random(seed) % 4 ? (int)(next_random(seed) % 256) : 0, length);
    cr_assert_eq(try_write(copy->disk, START + at, copy->bytes + at, length), 0);
}

static void freeze(struct copy *copy)
{
    int frozen = read_only(copy->files[copy->count - 1]);
    copy->files[copy->count++] = new_layer();
    cr_assert_eq(disk_freeze(copy->disk, frozen, dup(copy->files[copy->count - 1])), 0);
}

static void assert_holds(struct disk *disk, const uint8_t *bytes)
{
    static uint8_t found[WINDOW];
    for (uint64_t at = 0, length; (length = WINDOW - at) > 0; at += length) {
        int fd = disk_locate(disk, START + at, &length);
        cr_assert_eq(fd_read_at(fd, found + at, length, START + at), 0);
    }
    cr_assert_eq(memcmp(found, bytes, WINDOW), 0);
}

static struct layer layer_at(const struct copy *copy, size_t index)
{
    struct error err;
    struct layer layer;
    SUCCEEDS(layer_open(&layer, copy->files[index], &err));
    return layer;
}

static struct copy *fork_copy(struct copy *parent)
{
    struct copy *fork = NEW(struct copy);
    freeze(parent);
    *fork = *parent;
    fork->disk = NULL;
    reopen(fork);
    fork->files[fork->count - 1] = new_layer();
    disk_branch(fork->disk, dup(fork->files[fork->count - 1]));
    return fork;
}

Test(disk, each_fork_sees_its_own_writes_and_those_before_it)
{
    struct copy *copies[MOST_FILES - 1] = {new_copy()};
    size_t count = 1;
    uint64_t seed = 1;
    for (int step = 0; step < 3000; step++) {
        struct copy *copy = copies[count - 1 - next_random(&seed) % MIN(count, 4)];
        uint64_t choice = next_random(&seed) % 50;
        if (choice == 0 && count < COUNT_OF(copies))
            copies[count++] = fork_copy(copy);
        else if (choice == 1)
            reopen(copy);
        else if (choice == 2)
            cr_assert_eq(disk_flush(copy->disk), 0);
        else
            write_some(copy, &seed);
        copy = copies[next_random(&seed) % count];
        assert_holds(copy->disk, copy->bytes);
    }
    cr_assert_gt(copies[count - 1]->count, 10);
    while (count > 0)
        free_copy(copies[--count]);
}

Test(disk, a_merge_changes_no_byte_before_or_after_the_disk_is_reopened)
{
    struct copy *copy = new_copy();
    uint64_t seed = 2;
    for (int step = 0; step < 100; step++) {
        write_some(copy, &seed);
        if (step % 5 == 4)
            freeze(copy);
    }
    while (copy->count > 2) {
        size_t upper = 1 + next_random(&seed) % (copy->count - 2);
        struct layer layers[] = {layer_at(copy, upper - 1), layer_at(copy, upper)};
        cr_assert_eq(layer_copy_down(&layers[1], &layers[0]), 0);
        assert_holds(copy->disk, copy->bytes);
        reopen(copy);
        assert_holds(copy->disk, copy->bytes);
        memmove(&copy->files[upper], &copy->files[upper + 1],
                (--copy->count - upper) * sizeof(int));
        reopen(copy);
        assert_holds(copy->disk, copy->bytes);
        write_some(copy, &seed);
    }
    free_copy(copy);
}

Test(disk, the_durable_map_has_only_what_a_flush_covered)
{
    struct copy *copy = new_copy();
    uint8_t block[LAYER_BLOCK_SIZE] = {1};
    freeze(copy);
    cr_assert(layer_is_empty((struct layer[]){layer_at(copy, 1)}));
    cr_assert_eq(try_write(copy->disk, START, block, sizeof(block)), 0);
    cr_assert_eq(layer_at(copy, 1).state, LAYER_NEW);
    reopen(copy); /* as when an idle session wakes */
    cr_assert_eq(disk_flush(copy->disk), 0);
    copy->bytes[0] = 1;
    cr_assert_eq(try_write(copy->disk, LAYER_CHUNK_SIZE, block, sizeof(block)), 0);

    struct layer top = layer_at(copy, 1);
    cr_assert(top.state == LAYER_FLUSHED && !layer_is_empty(&top));
    cr_assert_eq(layer_match_map(&top, MAP_WRITTEN, 0), 0);
    cr_assert_eq(layer_match_map(&top, MAP_WRITTEN, 1), 1);
    reopen(copy);
    assert_holds(copy->disk, copy->bytes);
    free_copy(copy);
}

Test(disk, a_write_that_fails_leaves_the_old_bytes)
{
    struct copy *copy = new_copy();
    uint64_t seed = 3;
    static const uint8_t data[3 * LAYER_BLOCK_SIZE] = {1, 2, 3};
    for (int step = 0; step < 50; step++)
        write_some(copy, &seed);
    freeze(copy);
    int allowed = 0;
    for (; fill_disk_after(allowed), try_write(copy->disk, START + SECTOR, data, sizeof(data));
         allowed++) {
        cr_assert_eq(errno, ENOSPC);
        assert_holds(copy->disk, copy->bytes);
        reopen(copy);
        assert_holds(copy->disk, copy->bytes);
    }
    cr_assert_eq(allowed, 4); /* the two edges, the data and the map */
    memcpy(copy->bytes + SECTOR, data, sizeof(data));
    assert_holds(copy->disk, copy->bytes);
    free_copy(copy);
}

Test(disk, a_layer_that_is_damaged_or_of_another_disk_is_refused)
{
    static const struct {
        uint64_t from_end;
        unsigned bit;
        const char *why;
    } flips[] = {{80, 0, "damaged"}, {72, 1, "newer Carrel"}, {68, 2, "damaged"},
                 {62, 0, "damaged"}, {56, 7, "damaged"},      {1, 0, "damaged"}};
    struct error err;
    struct layer layer;
    for (size_t i = 0; i < COUNT_OF(flips); i++) {
        AUTO_CLOSE int fd = new_layer();
        flip_bit(fd, file_size(fd) - flips[i].from_end, flips[i].bit);
        REFUSED(layer_open(&layer, fd, &err), flips[i].why);
    }
    cr_assert_null(disk_open((int[]){empty_file(), new_layer()}, 2, &err));
    cr_assert_str_eq(err.text, "its layer 1 does not fit its base");
    cr_assert_null(disk_open(NULL, 0, &err));
}

Test(disk, it_freezes_only_as_deep_as_the_limit)
{
    struct copy *copy = new_copy();
    fd_raise_limit();
    int layer = new_layer();
    for (size_t count = 1; count < DISK_MAX_LAYERS; count++)
        cr_assert_eq(disk_freeze(copy->disk, dup(count == 1 ? copy->files[0] : layer), dup(layer)),
                     0);
    assert_holds(copy->disk, copy->bytes);
    cr_assert_eq(disk_freeze(copy->disk, dup(layer), dup(layer)), -1);
    free_copy(copy);
}

static int lend(void *fd, uint64_t size, UNUSED struct error *err)
{
    cr_assert_eq(size, SIZE);
    return *(int *)fd = empty_file();
}

Test(disk, a_flat_copy_and_an_export_have_the_same_bytes)
{
    struct error err;
    struct sample sample = make_sample();
    struct copy *copy = new_copy();
    uint64_t seed = 4;
    for (int step = 0; step < 30; step++) {
        write_some(copy, &seed);
        if (step % 10 == 0)
            freeze(copy);
    }
    int flat[] = {empty_file(), -1};
    int stream = empty_file();
    SUCCEEDS(disk_flatten(copy->disk, flat[0], &err));
    SUCCEEDS(snapshot_export(&sample.template, NULL, NOTE, (struct disk *[]){copy->disk, NULL},
                             stream, &err));
    lseek(stream, 0, SEEK_SET);
    SUCCEEDS(snapshot_import(stream, empty_file(), SAMPLE_SIZE, (struct disk_sink){lend, &flat[1]},
                             NULL, &err));
    for (size_t i = 0; i < COUNT_OF(flat); i++) {
        cr_assert_eq(file_size(flat[i]), SIZE);
        AUTO_DISK struct disk *disk = disk_open(&flat[i], 1, &err);
        assert_holds(disk, copy->bytes);
    }
    free_copy(copy);
}
