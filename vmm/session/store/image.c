#include "vmm/session/store/image.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

#define EROFS_MAGIC 0xe0f5e1e2U
#define EROFS_SUPERBLOCK_AT 1024

struct superblock {
    uint32_t magic;
    uint8_t unused_1[8];
    uint8_t block_size_bits;
    uint8_t unused_2[23];
    uint32_t blocks;
    uint8_t unused_3[8];
    uint8_t uuid[16];
};

static int open_checked(const char *path, char id[IMAGE_ID_SIZE], struct error *err)
{
    struct superblock super;
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status))
        return error_errno(err, "cannot open the image '%s'", path);
    if (fd_read_at(fd, &super, sizeof(super), EROFS_SUPERBLOCK_AT) || super.magic != EROFS_MAGIC ||
        super.block_size_bits > 16)
        return error_set(err, "the image '%s' is cut off, or is not erofs", path);
    if ((uint64_t)status.st_size < (uint64_t)super.blocks << super.block_size_bits)
        return error_set(err, "the image '%s' is cut off; make it again", path);
    text_hex(id, super.uuid, sizeof(super.uuid));
    return fd_take(&fd);
}

static char *find(const struct store *store, const char *name)
{
    if (strchr(name, '/'))
        return alloc_text(name);
    AUTO_FREE char *file = alloc_format("%s" IMAGE_SUFFIX, name);
    AUTO_FREE char *own = store_path(store, STORE_IMAGES, file);
    AUTO_FREE char *shared = alloc_format(STORE_IMAGES "/%s", file);
    return access(own, F_OK) == 0 ? alloc_text(own) : store_asset_path(shared);
}

int image_open(const struct store *store, const char *name, char id[IMAGE_ID_SIZE],
               struct error *err)
{
    AUTO_FREE char *path = find(store, name);
    errno = 0;
    int fd = open_checked(path, id, err);
    if (fd < 0 && errno == ENOENT && !strchr(name, '/'))
        error_set(err, "there is no image '%s'; tools/setup makes 'base' and 'browser'", name);
    return fd;
}

struct search {
    const char *directory, *id;
    int fd;
};

static int try_image(void *context, const char *name)
{
    struct search *search = context;
    struct error ignored;
    char id[IMAGE_ID_SIZE];
    AUTO_FREE char *path = alloc_format("%s/%s", search->directory, name);
    search->fd = open_checked(path, id, &ignored);
    if (search->fd >= 0 && strcmp(id, search->id) != 0)
        fd_close(&search->fd);
    return search->fd >= 0;
}

int image_open_exactly(const struct store *store, const char *name, const char *id,
                       struct error *err)
{
    char found[IMAGE_ID_SIZE];
    AUTO_CLOSE int fd = image_open(store, name, found, err);
    if (fd < 0 || strcmp(found, id) == 0)
        return fd_take(&fd);

    /* A name is a link to its newest build, and the older ones lie beside that. */
    AUTO_FREE char *link = find(store, name);
    AUTO_FREE char *newest = realpath(link, NULL);
    struct search search = {newest ? dirname(newest) : "", id, -1};
    if (directory_each(AT_FDCWD, search.directory, try_image, &search))
        return search.fd;
    return error_set(err, "it was made on another build of the image '%s' (%.32s)", name, id);
}
