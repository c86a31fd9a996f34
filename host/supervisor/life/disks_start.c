/* The disks that a tree's first session starts with. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/units.h"
#include "host/state/disks/volume.h"
#include "host/state/record.h"
#include "host/state/tenant.h"
#include "host/supervisor/life/disks.h"

int disks_copy_snapshot(struct disks *disks, const struct layers *layers,
                        const struct origin *origin, struct error *err)
{
    struct store pool = store_beside(layers->store, POOL_TENANT);
    struct stat status;
    if (fstat(origin->diff >= 0 ? origin->diff : origin->template, &status) || !status.st_nlink)
        return error_set(err, "the snapshot has just been removed");
    for (size_t i = 0; i < origin->disks.count; i++) {
        const struct disk_entry *entry = &origin->disks.items[i];
        if ((origin->is_pooled && layers_borrow(layers, &pool, entry->layer, err)) ||
            !disk_set_add_copy(&disks->set, layers, entry, err))
            return error_wrap(err, "the snapshot's disk at '%s'", entry->path);
    }
    disks->mounted = disks->set.count;
    return 0;
}

static int make_root(struct disks *disks, uint64_t size, struct error *err)
{
    struct open_disk *root = disk_set_add_base(&disks->set, err);
    if (!root || volume_format(root->top, size, err))
        return error_wrap(err, "cannot make the root's disk");
    strcpy(root->entry.path, ROOT_DISK_PATH);
    root->size = size;
    disks->mounted = 1;
    return 0;
}

static int check_root(struct disk_set *set, uint64_t wanted, struct error *err)
{
    const struct open_disk *root = disk_set_find(set, ROOT_DISK_PATH);
    if (wanted == 0 || (root && root->size == wanted))
        return 0;
    return error_set(err, "the saved machine has %s root_disk%s%s, which cannot be changed",
                     root ? "a" : "no", root ? " of " : "",
                     root ? units_show_size(root->size).text : "");
}

static bool snapshot_has(const struct origin *origin, const char *path)
{
    for (size_t i = 0; i < origin->disks.count; i++) {
        if (strcmp(origin->disks.items[i].path, path) == 0)
            return true;
    }
    return false;
}

static int make_missing_volumes(const struct session *session, struct error *err)
{
    const struct tree *tree = session->tree;
    for (size_t i = 0; i < tree->spec.volumes.count; i++) {
        const struct spec_volume *volume = &tree->spec.volumes.items[i];
        if (!snapshot_has(&session->origin, volume->path) &&
            !volume_exists(&tree->store, volume->name) &&
            volume_make(&tree->store, volume->name, roundup(volume->size, MIB), err))
            return -1;
    }
    return 0;
}

/* A new volume starts as the snapshot's disk at its path, which the guest may be using. One that
 * exists is never overwritten: the guest mounts it in place of that disk. */
static int add_volume(struct session *session, const struct layers *layers,
                      const struct spec_volume *volume, struct error *err)
{
    struct disk_set *set = &session->disks->set;
    struct open_disk *saved = disk_set_find(set, volume->path);
    if (saved && !volume_exists(set->store, volume->name)) {
        AUTO_RESERVATION struct reservation room = RESERVATION_NONE;
        snprintf(saved->entry.volume, NAME_SIZE, "%s", volume->name);
        return quota_reserve(&room, set->store, &session->tree->tenant.ceiling, saved->size, 0,
                             err);
    }
    struct disk_entry entry = {0};
    snprintf(entry.volume, sizeof(entry.volume), "%s", volume->name);
    snprintf(entry.path, sizeof(entry.path), "%s", volume->path);
    if (saved)
        *saved->entry.path = '\0';
    return disk_set_add_volume(set, layers, entry, session->id, true, err) ? 0 : -1;
}

static int open_new(struct session *session, struct layers *layers, struct error *err)
{
    const struct spec *spec = &session->tree->spec;
    struct disks *disks = session->disks;
    if ((!spec->from && spec->root_disk && make_root(disks, spec->root_disk, err)) ||
        make_missing_volumes(session, err) || layers_lock(layers, disks->set.store, err) ||
        (spec->from && disks_copy_snapshot(disks, layers, &session->origin, err)) ||
        check_root(&disks->set, spec->root_disk, err))
        return -1;
    for (size_t i = 0; i < spec->volumes.count; i++) {
        if (add_volume(session, layers, &spec->volumes.items[i], err))
            return -1;
    }
    return 0;
}

/* Its saved disks stay as they are, so that a crash can go back to them. */
static int open_saved(struct session *session, struct layers *layers, const json_t *record,
                      struct error *err)
{
    struct disk_set *set = &session->disks->set;
    struct disk_list saved = record_disks(record);
    if (layers_lock(layers, set->store, err))
        return -1;
    if (!volumes_held_by(layers, record)) {
        /* A VMM that outlived its supervisor for a moment may have written to them since. */
        if (record_has_crashed(record) && disk_list_has_volumes(&saved))
            return error_set(err, "the volumes of '%s' have just changed; try again", session->id);
        if (record_volumes(record).count > 0)
            tree_log(session->tree,
                     "session '%s' has copies of its volumes, which follow another session; what "
                     "it writes there ends with it",
                     session->id);
        disk_list_drop_volumes(&saved);
    }
    for (const struct disk_entry *entry = saved.items; entry < saved.items + saved.count; entry++) {
        if (*entry->volume ? !disk_set_add_volume(set, layers, *entry, session->id, false, err)
                           : !disk_set_add_copy(set, layers, entry, err))
            return error_wrap(err, "cannot resume '%s'", session->id);
    }
    session->disks->mounted = set->count;
    return 0;
}

int disks_open(struct session *session, const json_t *record, struct error *err)
{
    struct tree *tree = session->tree;
    if (record ? record_disks(record).count == 0
               : !tree->spec.volumes.count && !tree->spec.root_disk && !session->origin.disks.count)
        return 0;
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    session->disks = disks_new(tree);
    if (record ? open_saved(session, &layers, record, err) : open_new(session, &layers, err))
        return -1;
    struct disk_list tops = disk_set_tops(&session->disks->set);
    /* A suspended session may have to wake before any room can be freed. */
    if (disks_reserve(session->disks, tree, true, record != NULL, err))
        return -1;
    return disk_list_has_volumes(&tops) ? volumes_move(session, session->disks, &layers, err) : 0;
}
