/* A reservation is a lock on as many bytes of the tenant's directory, at an offset of its own. Any
 * process can add those up, a crash leaves none, and making one needs no room on the disk. */
#include "host/state/quota.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/random.h"
#include "base/units.h"
#include "host/state/images.h"

#define SLOT_SIZE (1ULL << 41) /* more than any one file */
#define SLOTS (1U << 21)
#define DEEPEST_FOLDER 4

struct tally {
    int directory;
    unsigned depth;
    bool by_size;
    uint64_t bytes;
};

/* A volume's head is counted among the layers, and may grow to the full size. */
static uint64_t room_to_grow(int volumes, const char *name)
{
    struct stat head;
    return fstatat(volumes, name, &head, 0)
               ? 0
               : (uint64_t)MAX(head.st_size - head.st_blocks * S_BLKSIZE, 0);
}

static int add_entry(void *context, const char *name)
{
    struct tally *tally = context;
    struct stat status;
    if (strstr(name, IMAGES_SCRATCH) == name ||
        fstatat(tally->directory, name, &status, AT_SYMLINK_NOFOLLOW))
        return 0;
    if (S_ISREG(status.st_mode))
        tally->bytes += (uint64_t)(tally->by_size ? status.st_size : status.st_blocks * S_BLKSIZE);
    if (S_ISLNK(status.st_mode) && tally->by_size)
        tally->bytes += room_to_grow(tally->directory, name);
    if (!S_ISDIR(status.st_mode) || tally->depth == DEEPEST_FOLDER)
        return 0;
    AUTO_CLOSE int inner = openat(tally->directory, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct tally below = {inner, tally->depth + 1,
                          tally->depth == 0 && strcmp(name, STORE_VOLUMES) == 0, 0};
    directory_each(inner, ".", add_entry, &below);
    tally->bytes += below.bytes;
    return 0;
}

uint64_t disk_bytes_of(int fd)
{
    struct stat status = {0};
    struct tally tally = {.directory = fd};
    if (fstat(fd, &status) || !S_ISDIR(status.st_mode))
        return (uint64_t)status.st_blocks * S_BLKSIZE;
    directory_each(fd, ".", add_entry, &tally);
    return tally.bytes;
}

static struct flock range(short type, uint64_t from, uint64_t length)
{
    return (struct flock){.l_type = type, .l_start = (off_t)from, .l_len = (off_t)length};
}

/* The kernel reports any one lock in a range, so the ranges on both sides of it are searched
 * too. */
static uint64_t reserved_in(int directory, uint64_t from, uint64_t to)
{
    struct flock found = range(F_WRLCK, from, to - from);
    if (from >= to || fcntl(directory, F_OFD_GETLK, &found) || found.l_type == F_UNLCK ||
        found.l_len == 0)
        return 0;
    return (uint64_t)found.l_len + reserved_in(directory, from, (uint64_t)found.l_start) +
           reserved_in(directory, (uint64_t)(found.l_start + found.l_len), to);
}

/* Reservations first: one ends only after its file has a name, so that file cannot be missed. */
static uint64_t used_in(int directory)
{
    uint64_t reserved = reserved_in(directory, 0, SLOTS * SLOT_SIZE);
    return reserved + disk_bytes_of(directory);
}

uint64_t quota_used(const struct store *store)
{
    AUTO_FREE char *path = store_path(store, "", NULL);
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return used_in(directory);
}

uint64_t quota_left(const struct store *store, const struct ceiling *ceiling)
{
    if (!ceiling->has_disk)
        return UINT64_MAX;
    uint64_t most = ceiling->disk;
    uint64_t used = quota_used(store);
    return most - MIN(used, most);
}

static int find_slot(int directory, uint64_t *at, struct error *err)
{
    do {
        if (random_fill(at, sizeof(*at), err))
            return -1;
        *at = *at % SLOTS * SLOT_SIZE;
    } while (reserved_in(directory, *at, *at + SLOT_SIZE) > 0);
    return 0;
}

int quota_reserve(struct reservation *reservation, const struct store *store,
                  const struct ceiling *ceiling, uint64_t bytes, uint64_t freed, struct error *err)
{
    reservation_end(reservation);
    if (!ceiling->has_disk)
        return 0;
    AUTO_CLOSE int directory = store_directory(store, "", err);
    if (directory < 0)
        return -1;
    if (flock(directory, LOCK_EX))
        return error_errno(err, "cannot count the tenant's disk");
    uint64_t most = ceiling->disk;
    uint64_t used = used_in(directory);
    if (used + bytes > most + freed)
        return error_set(
            err, "%s more would exceed the disk of the tenant's ceiling: it holds %s of %s",
            units_show_size(bytes).text, units_show_size(used).text, units_show_size(most).text);
    if (find_slot(directory, &reservation->at, err))
        return -1;
    struct flock held = range(F_RDLCK, reservation->at, MAX(MIN(bytes, SLOT_SIZE), 1));
    if (fcntl(directory, F_OFD_SETLK, &held) || flock(directory, LOCK_UN))
        return error_errno(err, "cannot reserve room on the disk");
    reservation->fd = fd_take(&directory);
    return 0;
}

int quota_reserve_anew(struct reservation *reservation, const struct store *store, uint64_t bytes,
                       struct error *err)
{
    AUTO_TENANT struct tenant tenant;
    if (tenant_load(&tenant, store, err))
        return -1;
    return quota_reserve(reservation, store, &tenant.ceiling, bytes, 0, err);
}

void reservation_shrink(struct reservation *reservation, uint64_t bytes)
{
    struct flock rest = range(F_UNLCK, reservation->at + bytes, 0);
    if (bytes == 0)
        reservation_end(reservation);
    else if (reservation->fd >= 0)
        fcntl(reservation->fd, F_OFD_SETLK, &rest);
}

void reservation_end(struct reservation *reservation)
{
    fd_close(&reservation->fd);
}
