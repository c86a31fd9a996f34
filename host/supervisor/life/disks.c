#include "host/supervisor/life/disks.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "snapshot/disk/disk.h"

struct disks *disks_new(struct tree *tree)
{
    if (!tree->disks)
        tree->disks = NEW(struct tree_disks);
    struct disks *disks = NEW(struct disks);
    disks->set.store = &tree->store;
    disks->room = RESERVATION_NONE;
    return disks;
}

void disks_free(struct disks *disks)
{
    if (!disks)
        return;
    disk_set_close(&disks->set);
    reservation_end(&disks->room);
    free(disks);
}

struct disk_set *disks_set(struct disks *disks)
{
    return disks ? &disks->set : NULL;
}

json_t *disks_describe(const struct session *session)
{
    json_t *list = json_array();
    for (size_t i = 0; session->disks && i < session->disks->set.count; i++) {
        const struct open_disk *disk = &session->disks->set.items[i];
        const char *volume = volumes_follow(session) ? disk->entry.volume : "";
        if (*disk->entry.path)
            json_array_append_new(list, json_pack("{ss sI ss?}", "path", disk->entry.path, "size",
                                                  (json_int_t)disk->size, "volume",
                                                  *volume ? volume : NULL));
    }
    return list;
}

int disks_reserve(struct disks *disks, const struct tree *tree, bool leads, bool forced,
                  struct error *err)
{
    uint64_t bytes = 0;
    for (size_t i = 0; disks && i < disks->set.count; i++)
        bytes += leads && *disks->set.items[i].entry.volume ? 0 : disks->set.items[i].size;
    if (disks)
        reservation_end(&disks->room);
    return bytes == 0 ? 0
                      : quota_reserve(&disks->room, &tree->store, &tree->tenant.ceiling, bytes,
                                      forced ? INT64_MAX : 0, err);
}

static bool is_too_deep(const struct disk_set *set, size_t most)
{
    for (size_t i = 0; i < set->count; i++) {
        if (set->items[i].depth >= most)
            return true;
    }
    return false;
}

/* Another process may have merged some of its layers. */
static int check_depth(struct session *session, struct error *err)
{
    struct disk_set *set = &session->disks->set;
    size_t most = session->life.step == STEP_SUSPENDING ? DISK_MAX_LAYERS : DISKS_MAX_DEPTH;
    if (is_too_deep(set, most) && vm_shorten_disks(session->vm, set, err))
        return -1;
    if (is_too_deep(set, most))
        return error_set(err, "a disk has %zu layers; remove some of its snapshots or forks", most);
    return 0;
}

int disks_fork(struct session *fork, struct session *parent, struct error *err)
{
    if (!parent->disks)
        return 0;
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    fork->disks = disks_new(fork->tree);
    fork->disks->mounted = parent->disks->mounted;
    if (check_depth(parent, err) || layers_lock(&layers, &fork->tree->store, err) ||
        disk_set_branch(&fork->disks->set, &parent->disks->set, &layers, err))
        return -1;
    layers_unlock(&layers);
    return disks_reserve(fork->disks, fork->tree, false, false, err);
}

/* The same files, opened again so that the VMM can no longer write to them. */
static int reopen_frozen(struct disk_set *frozen, const struct disk_set *set,
                         const struct layers *layers, struct error *err)
{
    for (; frozen->count < set->count; frozen->count++) {
        int fd =
            openat(layers->directory, set->items[frozen->count].entry.layer, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return error_errno(err, "cannot freeze a disk");
        frozen->items[frozen->count].top = fd;
    }
    return 0;
}

static int make_next(struct session *session, struct disks *next, struct disk_set *frozen,
                     struct error *err)
{
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    const struct disk_set *set = &session->disks->set;
    if (check_depth(session, err) || layers_lock(&layers, set->store, err) ||
        reopen_frozen(frozen, set, &layers, err) || disk_set_branch(&next->set, set, &layers, err))
        return -1;
    return volumes_follow(session) ? volumes_move(session, next, &layers, err) : 0;
}

int disks_freeze_for(struct session *session, struct message *request, vm_done *done,
                     struct error *err)
{
    AUTO_DISK_SET struct disk_set frozen = {0};
    if (session->disks) {
        struct disks next = {.set.store = &session->tree->store};
        if (make_next(session, &next, &frozen, err)) {
            disk_set_close(&next.set);
            return -1;
        }
        disk_set_close(&session->disks->set);
        session->disks->set = next.set;
        tidier_schedule(session->tree);
    }
    for (size_t i = 0; i < frozen.count; i++) {
        request->fds[request->fd_count++] = frozen.items[i].top;
        request->fds[request->fd_count++] = session->disks->set.items[i].top;
    }
    vm_request(session->vm, request, done);
    return 0;
}

int disks_commit(const struct session *session, struct error *err)
{
    return session->disks ? disk_set_commit(&session->disks->set, err) : 0;
}

/* The guest's cache of a volume would be lost, and with it writes that nobody asked to undo. */
static int keep_volumes(struct disk_set *copies, const struct disk_set *own, struct error *err)
{
    for (const struct open_disk *disk = own->items; disk < own->items + own->count; disk++) {
        if (!*disk->entry.volume)
            continue;
        struct open_disk *copy = copies ? disk_set_find(copies, disk->entry.path) : NULL;
        if (!copy)
            return error_set(err, "the snapshot has no disk at %s, where volume '%s' is",
                             disk->entry.path, disk->entry.volume);
        memcpy(copy->entry.volume, disk->entry.volume, NAME_SIZE);
    }
    return 0;
}

int disks_for_rollback(struct session *session, const struct origin *origin, struct disks **copies,
                       struct error *err)
{
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    if (origin->disks.count > 0) {
        *copies = disks_new(session->tree);
        if (layers_lock(&layers, &session->tree->store, err) ||
            disks_copy_snapshot(*copies, &layers, origin, err))
            return -1;
        layers_unlock(&layers);
    }
    if (session->disks && keep_volumes(disks_set(*copies), &session->disks->set, err))
        return -1;
    return disks_reserve(*copies, session->tree, volumes_follow(session), false, err);
}

void disks_end(struct session *session)
{
    disks_free(session->disks);
    session->disks = NULL;
}
