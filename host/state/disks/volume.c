#include "host/state/disks/volume.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/process.h"
#include "host/state/disks/heads.h"
#include "host/state/disks/saved.h"
#include "host/state/quota.h"
#include "host/state/record.h"

int volume_format(int fd, uint64_t size, struct error *err)
{
    if (ftruncate(fd, (off_t)size))
        return error_errno(err, "cannot size it");
    /* An ordinary user's PATH often leaves out the directory that holds it. */
    struct process_plan plan = {
        .path = access("/sbin/mkfs.ext4", X_OK) == 0 ? "/sbin/mkfs.ext4" : "mkfs.ext4",
        .argv = (char *[]){"mkfs.ext4", "-qF", "-m0", "-Eroot_owner=0:0", "/proc/self/fd/3", NULL},
        .fds = (int[]){-1, -1, -1, fd},
        .fd_count = 4,
    };
    int status = 0;
    pid_t pid = process_spawn(&plan, err);
    if (pid < 0)
        return error_wrap(err, "e2fsprogs is needed");
    if (waitpid(pid, &status, 0) < 0 || status != 0)
        return error_set(err, "mkfs.ext4 failed; is the disk full?");
    return 0;
}

bool volume_exists(const struct store *store, const char *name)
{
    AUTO_FREE char *path = store_path(store, STORE_VOLUMES, name);
    return lstat(path, &(struct stat){0}) == 0 || errno != ENOENT;
}

int volume_make(const struct store *store, const char *name, uint64_t size, struct error *err)
{
    AUTO_RESERVATION struct reservation room = RESERVATION_NONE;
    AUTO_CLOSE int directory = store_directory(store, STORE_VOLUMES, err);
    AUTO_CLOSE int draft = directory < 0 ? -1 : file_draft(directory, err);
    if (draft < 0 || quota_reserve_anew(&room, store, size, err) ||
        volume_format(draft, size, err) ||
        (file_publish(draft, directory, name, false, err) && errno != EEXIST))
        return error_wrap(err, "cannot make volume '%s'", name);
    return 0;
}

/* Whether the volume is that layer, with at most empty ones over it. */
static bool is_at(const struct layers *layers, const struct disk_entry *entry)
{
    char head[LAYER_ID_SIZE];
    struct error ignored;
    AUTO_CHAIN struct layer_chain chain = {0};
    if (head_read(layers->volumes, entry->volume, head, &ignored))
        return false;
    if (strcmp(head, entry->layer) == 0)
        return true;
    if (!*head || chain_open(&chain, layers, head, O_RDONLY, &ignored))
        return false;
    for (const struct layer *layer = chain_top(&chain); *layer->parent && layer_is_empty(layer);
         layer--) {
        if (strcmp(layer->parent, entry->layer) == 0)
            return true;
    }
    return false;
}

bool volumes_held_by(const struct layers *layers, const json_t *record)
{
    struct disk_list disks = record_disks(record);
    for (const struct disk_entry *entry = disks.items; entry < disks.items + disks.count; entry++) {
        if (*entry->volume && *entry->layer && !is_at(layers, entry))
            return false;
    }
    return record_has_memory(record) && disk_list_has_volumes(&disks);
}

bool volumes_follow_record(const struct store *store, const json_t *record)
{
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    struct disk_list disks = record_disks(record);
    return disk_list_has_volumes(&disks) && layers_lock(&layers, store, &(struct error){0}) == 0 &&
           volumes_held_by(&layers, record);
}

bool volumes_match_memory(const struct store *store, const json_t *record)
{
    struct disk_list disks = record_disks(record);
    if (record_has_crashed(record) && disk_list_has_volumes(&disks))
        return volumes_follow_record(store, record);
    return record_has_memory(record);
}

struct holder_search {
    const struct layers *layers;
    const char *volume;
    const char *except; /* NULL to find only stubs */
    struct error *err;
};

static int refuse_if_holder(void *context, const char *id, const json_t *record)
{
    const struct holder_search *search = context;
    if ((search->except ? strcmp(id, search->except) != 0 : record_is_stub(record)) &&
        record_has_volume(record, search->volume) && volumes_held_by(search->layers, record))
        return error_set(search->err, "volume '%s' is held by the suspended session '%s'",
                         search->volume, id);
    return 0;
}

int volume_check_not_away(const struct layers *layers, const char *name, struct error *err)
{
    return record_each(layers->store, refuse_if_holder,
                       &(struct holder_search){layers, name, NULL, err});
}

int volume_hold(const struct layers *layers, const char *name, const char *session,
                char id[LAYER_ID_SIZE], struct error *err)
{
    if (head_read(layers->volumes, name, id, err))
        return -1;
    AUTO_CLOSE int fd = openat(layers->volumes, name, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "cannot open volume '%s'", name);
    errno = 0;
    if (flock(fd, LOCK_EX | LOCK_NB))
        return error_set(err, "volume '%s' is held by a running session", name);
    if (record_each(layers->store, refuse_if_holder,
                    &(struct holder_search){layers, name, session, err})) {
        errno = EBUSY;
        return -1;
    }
    return fd_take(&fd);
}

json_t *volume_describe(const struct store *store, const char *name, struct error *err)
{
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    AUTO_CHAIN struct layer_chain chain = {0};
    if (layers_lock(&layers, store, err) || chain_open_volume(&chain, &layers, name, O_RDONLY, err))
        return NULL;
    uint64_t on_disk = 0;
    for (size_t i = 0; i < chain.count; i++)
        on_disk += disk_bytes_of(chain.items[i].fd);
    return json_pack("{ss sI sI}", "name", name, "size", (json_int_t)chain.items[0].size,
                     "disk_bytes", (json_int_t)on_disk);
}

int volume_export(const struct store *store, const char *name, int fd, struct error *err)
{
    struct disk_entry entry = {0};
    if (name_check("volume", name, err))
        return -1;
    memccpy(entry.volume, name, '\0', sizeof(entry.volume));
    AUTO_DISK struct disk *disk = saved_disk_open(store, &entry, err);
    return disk ? disk_flatten(disk, fd, err) : -1;
}

int volume_remove(const struct store *store, const char *name, struct error *err)
{
    char id[LAYER_ID_SIZE];
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    if (name_check("volume", name, err) || layers_lock(&layers, store, err))
        return -1;
    /* One whose head is missing can still be removed. */
    AUTO_CLOSE int head = volume_hold(&layers, name, "", id, err);
    if (head < 0 && (errno != ENOENT || !volume_exists(store, name)))
        return -1;
    if (unlinkat(layers.volumes, name, 0) || fsync(layers.volumes))
        return error_errno(err, "cannot remove volume '%s'", name);
    return 0;
}
