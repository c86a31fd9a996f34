#include "host/state/disks/saved.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/alloc.h"
#include "base/file.h"
#include "host/state/origin.h"

static int open_pinned(struct layer_chain *chain, const struct store *store,
                       const struct disk_entry *entry, struct error *err)
{
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    bool is_volume = *entry->volume && !*entry->layer;
    if (layers_lock(&layers, store, err) ||
        (is_volume ? chain_open_volume(chain, &layers, entry->volume, O_RDWR, err)
                   : chain_open(chain, &layers, entry->layer, O_RDONLY, err)))
        return -1;
    if (flock(chain_top(chain)->fd, LOCK_SH | LOCK_NB))
        return error_set(err, "a running session is writing to that disk");
    return is_volume ? chain_recover(chain, err) : 0;
}

static struct disk *disk_of(struct layer_chain *chain, struct error *err)
{
    AUTO_FREE int *fds = alloc_zeroed(chain->count, sizeof(int));
    for (size_t i = 0; i < chain->count; i++)
        fds[i] = fd_take(&chain->items[i].fd);
    return disk_open(fds, chain->count, err);
}

struct disk *saved_disk_open(const struct store *store, const struct disk_entry *entry,
                             struct error *err)
{
    AUTO_CHAIN struct layer_chain chain = {0};
    return open_pinned(&chain, store, entry, err) ? NULL : disk_of(&chain, err);
}

int saved_disk_open_flat(const struct store *store, const struct disk_entry *entry,
                         struct error *err)
{
    AUTO_CHAIN struct layer_chain chain = {0};
    if (open_pinned(&chain, store, entry, err))
        return -1;
    if (chain.count == 1)
        return fd_take(&chain.items[0].fd);
    AUTO_DISK struct disk *disk = disk_of(&chain, err);
    AUTO_CLOSE int directory = disk ? store_directory(store, "", err) : -1;
    AUTO_CLOSE int draft = directory < 0 ? -1 : file_draft(directory, err);
    return draft < 0 || disk_flatten(disk, draft, err) ? -1 : fd_take(&draft);
}

int saved_disks_adopt(struct snapshot *draft, const struct disk_set *arrived, struct error *err)
{
    struct disk_list disks;
    AUTO_JSON json_t *note = origin_read_note(draft, err);
    if (!note || disk_list_read(&disks, note, err))
        return -1;
    if (disks.count != arrived->count)
        return error_set(err, "it names %zu disk(s), and has %zu", disks.count, arrived->count);
    if (disks.count == 0)
        return 0;
    for (size_t i = 0; i < disks.count; i++)
        memcpy(disks.items[i].layer, arrived->items[i].entry.layer, LAYER_ID_SIZE);
    AUTO_BUFFER struct buffer text = {0};
    disk_list_write(&disks, note);
    json_append(&text, note);
    return disk_set_commit(arrived, err) ? -1
                                         : snapshot_replace_note(draft, buffer_text(&text), err);
}
