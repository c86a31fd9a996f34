#include "host/state/disks/set.h"

#include <fcntl.h>
#include <string.h>

#include "host/state/disks/heads.h"
#include "host/state/disks/volume.h"

void disk_set_close(struct disk_set *set)
{
    while (set->count > 0)
        fd_close(&set->items[--set->count].top);
}

/* Takes disk.top, which is negative if `err` already says why. */
static struct open_disk *add(struct disk_set *set, struct open_disk disk, struct error *err)
{
    if (disk.top < 0)
        return NULL;
    if (set->count == VMM_MAX_DISKS) {
        close(disk.top);
        error_set(err, "a machine can have at most %d disks, counting those of its snapshot",
                  VMM_MAX_DISKS);
        return NULL;
    }
    set->items[set->count] = disk;
    return &set->items[set->count++];
}

static struct open_disk *add_over(struct disk_set *set, const struct layers *layers,
                                  struct open_disk disk, struct error *err)
{
    memcpy(disk.below, disk.entry.layer, sizeof(disk.below));
    disk.top = layers_add_over(layers, disk.below, disk.size, disk.entry.layer, err);
    disk.depth++;
    return add(set, disk, err);
}

struct open_disk *disk_set_add_copy(struct disk_set *set, const struct layers *layers,
                                    const struct disk_entry *entry, struct error *err)
{
    AUTO_CHAIN struct layer_chain chain = {0};
    if (chain_open(&chain, layers, entry->layer, O_RDONLY, err))
        return NULL;
    struct open_disk disk = {.entry = *entry, .size = chain.items[0].size, .depth = chain.count};
    return add_over(set, layers, disk, err);
}

struct open_disk *disk_set_add_base(struct disk_set *set, struct error *err)
{
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    struct open_disk disk = {.depth = 1};
    if (layers_lock(&layers, set->store, err))
        return NULL;
    disk.top = layers_add_base(&layers, disk.entry.layer, err);
    return add(set, disk, err);
}

struct open_disk *disk_set_add_volume(struct disk_set *set, const struct layers *layers,
                                      struct disk_entry entry, const char *session, bool in_place,
                                      struct error *err)
{
    char head[LAYER_ID_SIZE];
    AUTO_CHAIN struct layer_chain chain = {0};
    AUTO_CLOSE int held = volume_hold(layers, entry.volume, session, head, err);
    if (held < 0)
        return NULL;
    bool is_plain = !*head;
    if ((is_plain && layers_link_volume(layers, entry.volume, head, err)) ||
        chain_open(&chain, layers, head, O_RDWR, err) || chain_recover(&chain, err)) {
        error_wrap(err, "volume '%s'", entry.volume);
        return NULL;
    }
    if (!*entry.layer)
        memcpy(entry.layer, head, sizeof(head));
    if (!is_plain || !in_place)
        return disk_set_add_copy(set, layers, &entry, err);
    struct open_disk disk = {
        .entry = entry, .top = fd_take(&held), .size = chain.items[0].size, .depth = 1};
    return add(set, disk, err);
}

int disk_set_branch(struct disk_set *set, const struct disk_set *from, const struct layers *layers,
                    struct error *err)
{
    for (size_t i = 0; i < from->count; i++) {
        if (!add_over(set, layers, from->items[i], err))
            return -1;
    }
    return 0;
}

struct open_disk *disk_set_find(struct disk_set *set, const char *path)
{
    for (size_t i = 0; i < set->count; i++) {
        if (strcmp(set->items[i].entry.path, path) == 0)
            return &set->items[i];
    }
    return NULL;
}

struct disk_list disk_set_tops(const struct disk_set *set)
{
    struct disk_list list = {.count = set->count};
    for (size_t i = 0; i < set->count; i++)
        list.items[i] = set->items[i].entry;
    return list;
}

struct disk_list disk_set_frozen(const struct disk_set *set)
{
    struct disk_list list = disk_set_tops(set);
    for (size_t i = 0; i < set->count; i++)
        memcpy(list.items[i].layer, set->items[i].below, LAYER_ID_SIZE);
    return list;
}

int disk_set_lead_volumes(const struct disk_set *set, const struct layers *layers,
                          struct error *err)
{
    struct disk_list heads = {0};
    for (const struct open_disk *disk = set->items; disk < set->items + set->count; disk++) {
        if (!*disk->entry.volume)
            continue;
        if (fdatasync(disk->top))
            return error_errno(err, "cannot write volume '%s'", disk->entry.volume);
        heads.items[heads.count++] = disk->entry;
    }
    if (fsync(layers->directory))
        return error_errno(err, "cannot write the volumes");
    return heads_move(layers->volumes, &heads, err);
}

/* The slow part runs without the lock. */
static int persist(const struct disk_set *set, const char *id,
                   int (*how)(const struct layer_chain *, struct error *), struct error *err)
{
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    AUTO_CHAIN struct layer_chain chain = {0};
    if (layers_lock(&layers, set->store, err) || chain_open(&chain, &layers, id, O_RDWR, err))
        return -1;
    if (fsync(layers.directory))
        return error_errno(err, "cannot write a disk");
    layers_unlock(&layers);
    return how(&chain, err);
}

int disk_set_sync_volumes(const struct disk_set *set, struct error *err)
{
    for (const struct open_disk *disk = set->items; disk < set->items + set->count; disk++) {
        if (*disk->entry.volume && persist(set, disk->entry.layer, chain_sync, err))
            return -1;
    }
    return 0;
}

int disk_set_commit(const struct disk_set *set, struct error *err)
{
    for (const struct open_disk *disk = set->items; disk < set->items + set->count; disk++) {
        if (persist(set, *disk->below ? disk->below : disk->entry.layer, chain_commit, err))
            return -1;
    }
    return 0;
}
