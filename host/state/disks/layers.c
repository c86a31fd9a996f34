#include "host/state/disks/layers.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "host/state/boot_id.h"
#include "host/state/disks/heads.h"
#include "snapshot/disk/disk.h"

#define BORROWING ".borrowing"

int layers_lock(struct layers *layers, const struct store *store, struct error *err)
{
    layers->store = store;
    if ((layers->volumes = store_directory(store, STORE_VOLUMES, err)) < 0 ||
        (layers->directory = store_directory(store, STORE_LAYERS, err)) < 0)
        return -1;
    if (TEMP_FAILURE_RETRY(flock(layers->directory, LOCK_EX)))
        return error_errno(err, "cannot lock the tenant's disks");
    return heads_finish_move(layers->volumes, err);
}

void layers_unlock(struct layers *layers)
{
    fd_close(&layers->directory);
    fd_close(&layers->volumes);
}

static int new_id(char id[LAYER_ID_SIZE], struct error *err)
{
    char name[NAME_SIZE];
    if (name_random(name, err))
        return -1;
    snprintf(id, LAYER_ID_SIZE, "%.*s", LAYER_ID_SIZE - 1, name);
    return 0;
}

int layers_add_base(const struct layers *layers, char id[LAYER_ID_SIZE], struct error *err)
{
    if (new_id(id, err))
        return -1;
    AUTO_CLOSE int fd = openat(layers->directory, id, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB))
        return error_errno(err, "cannot make a file for a disk");
    return fd_take(&fd);
}

static int read_boot(char out[LAYER_BOOT_SIZE], struct error *err)
{
    struct boot_id boot;
    if (!boot_id_read(&boot))
        return error_errno(err, "cannot read this host's boot id");
    snprintf(out, LAYER_BOOT_SIZE, "%s", boot.text);
    return 0;
}

int layers_add_over(const struct layers *layers, const char *parent, uint64_t size,
                    char id[LAYER_ID_SIZE], struct error *err)
{
    struct layer layer = {.size = size};
    snprintf(layer.parent, sizeof(layer.parent), "%s", parent);
    if (size % LAYER_BLOCK_SIZE != 0 || size > LAYER_MAX_SIZE)
        return error_set(err, "a disk's size must be a multiple of 4 KiB, and at most 1 TiB");
    if (read_boot(layer.boot, err) || (layer.fd = layers_add_base(layers, id, err)) < 0)
        return -1;
    if (layer_create(&layer) == 0)
        return layer.fd;
    error_errno(err, "cannot make a file for a disk");
    unlinkat(layers->directory, id, 0);
    close(layer.fd);
    return -1;
}

int layers_link_volume(const struct layers *layers, const char *name, char id[LAYER_ID_SIZE],
                       struct error *err)
{
    if (new_id(id, err))
        return -1;
    if (linkat(layers->volumes, name, layers->directory, id, 0))
        return error_errno(err, "cannot open volume '%s'", name);
    return 0;
}

/* A file of that name from an earlier loan may have been merged into since, so it is replaced. */
static int borrow_file(const struct layers *layers, const struct layers *lent, const char *id)
{
    struct stat ours;
    struct stat theirs;
    if (fstatat(lent->directory, id, &theirs, 0))
        return -1;
    if (fstatat(layers->directory, id, &ours, 0) == 0 && ours.st_ino == theirs.st_ino)
        return 0;
    unlinkat(layers->directory, BORROWING, 0);
    return linkat(lent->directory, id, layers->directory, BORROWING, 0) ||
           renameat(layers->directory, BORROWING, layers->directory, id);
}

int layers_borrow(const struct layers *layers, const struct store *lender, const char *id,
                  struct error *err)
{
    AUTO_LAYERS struct layers lent = LAYERS_NONE;
    AUTO_CHAIN struct layer_chain chain = {0};
    if (layers_lock(&lent, lender, err) || chain_open(&chain, &lent, id, O_RDONLY, err))
        return -1;
    for (size_t i = 1; i <= chain.count; i++) {
        if (borrow_file(layers, &lent, i < chain.count ? chain.items[i].parent : id))
            return error_errno(err, "cannot share a disk of tenant '%s'", lender->tenant);
    }
    return 0;
}

static void reverse(struct layer_chain *chain)
{
    for (size_t low = 0, high = chain->count - 1; low < high; low++, high--) {
        struct layer held = chain->items[low];
        chain->items[low] = chain->items[high];
        chain->items[high] = held;
    }
}

static int add_file(struct layer_chain *chain, int directory, const char *name, int mode,
                    struct error *err)
{
    errno = 0;
    if (chain->count == DISK_MAX_LAYERS)
        return error_set(err, "it lies under %d layers", DISK_MAX_LAYERS);
    int fd = openat(directory, name, mode | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_errno(err, "cannot open it");
    if (layer_open(&chain->items[chain->count++], fd, err))
        return -1;
    return chain_top(chain)->size == chain->items[0].size ? 0
                                                          : error_set(err, "it has the wrong size");
}

int chain_open(struct layer_chain *chain, const struct layers *layers, const char *id, int mode,
               struct error *err)
{
    chain->items = alloc_resize(NULL, DISK_MAX_LAYERS, sizeof(struct layer));
    do {
        if (add_file(chain, layers->directory, id, mode, err))
            return error_wrap(err, "the disk file '" STORE_LAYERS "/%s'", id);
        id = chain_top(chain)->parent;
    } while (*id);
    reverse(chain);
    return 0;
}

int chain_open_volume(struct layer_chain *chain, const struct layers *layers, const char *name,
                      int mode, struct error *err)
{
    char head[LAYER_ID_SIZE];
    if (head_read(layers->volumes, name, head, err))
        return -1;
    if (*head)
        return chain_open(chain, layers, head, mode, err);
    chain->items = NEW(struct layer);
    if (add_file(chain, layers->volumes, name, mode, err) ||
        (*chain->items[0].parent && error_set(err, "it is not a plain disk image")))
        return error_wrap(err, "volume '%s'", name);
    return 0;
}

void chain_close(struct layer_chain *chain)
{
    for (size_t i = 0; i < chain->count; i++)
        fd_close(&chain->items[i].fd);
    free(chain->items);
    *chain = (struct layer_chain){0};
}

struct layer *chain_top(const struct layer_chain *chain)
{
    return &chain->items[chain->count - 1];
}

static struct layer *lowest_uncommitted(const struct layer_chain *chain)
{
    size_t committed = chain->count;
    while (committed > 0 && chain->items[committed - 1].state != LAYER_COMMITTED)
        committed--;
    return &chain->items[committed];
}

int chain_sync(const struct layer_chain *chain, struct error *err)
{
    for (struct layer *layer = lowest_uncommitted(chain); layer <= chain_top(chain); layer++) {
        if (fdatasync(layer->fd))
            return error_errno(err, "cannot write a disk");
    }
    return 0;
}

int chain_commit(const struct layer_chain *chain, struct error *err)
{
    if (chain_sync(chain, err))
        return -1;
    for (struct layer *layer = lowest_uncommitted(chain); layer <= chain_top(chain); layer++) {
        if (*layer->parent && (layer_set_state(layer, LAYER_COMMITTED) || fdatasync(layer->fd)))
            return error_errno(err, "cannot write a disk");
    }
    return 0;
}

int chain_recover(const struct layer_chain *chain, struct error *err)
{
    char boot[LAYER_BOOT_SIZE];
    if (read_boot(boot, err))
        return -1;
    for (const struct layer *layer = chain_top(chain);
         *layer->parent && layer->state != LAYER_COMMITTED && strcmp(layer->boot, boot) != 0;
         layer--) {
        for (uint32_t chunk = 0; chunk < layer_chunk_count(layer); chunk++) {
            if (layer_match_map(layer, MAP_WRITTEN, chunk) < 0)
                return error_errno(err, "cannot write a disk");
        }
        if (layer->state == LAYER_FLUSHED)
            break;
    }
    return chain_commit(chain, err);
}
