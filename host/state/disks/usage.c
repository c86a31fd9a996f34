#include "host/state/disks/usage.h"

#include <fcntl.h>

#include "base/file.h"
#include "host/state/disks/heads.h"
#include "host/state/origin.h"
#include "host/state/record.h"

struct search {
    struct layer_usage *usage;
    const struct layers *layers;
    struct error *err;
    int (*visit)(void *search, const char *name);
};

static int note_file(void *context, const char *id)
{
    const struct search *search = context;
    struct layer layer;
    AUTO_CLOSE int fd = openat(search->layers->directory, id, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_errno(search->err, "cannot open the disk file '" STORE_LAYERS "/%s'", id);
    if (fd_try_lock(fd))
        json_object_set_new(search->usage->pinned, id, json_true());
    return json_object_set_new(search->usage->parents, id,
                               layer_open(&layer, fd, search->err) ? json_null()
                                                                   : json_string(layer.parent));
}

static int add_user(const struct search *search, const char *id)
{
    const struct layer_usage *usage = search->usage;
    for (int64_t known = 0; *id && known == 0; id = json_text_at(usage->parents, id, "")) {
        if (json_is_null(json_object_get(usage->parents, id)))
            return error_set(search->err, "the disk file '" STORE_LAYERS "/%s' is damaged", id);
        known = json_integer_at(usage->users, id, 0);
        json_object_set_new(usage->users, id, json_integer(known + 1));
    }
    return 0;
}

static int add_users(const struct search *search, const json_t *owner)
{
    struct disk_list disks;
    int result = disk_list_read(&disks, owner, search->err);
    for (size_t i = 0; result == 0 && i < disks.count; i++)
        result = add_user(search, disks.items[i].layer);
    return result;
}

static int note_volume(void *context, const char *name)
{
    const struct search *search = context;
    char id[LAYER_ID_SIZE];
    return head_read(search->layers->volumes, name, id, search->err) ? -1 : add_user(search, id);
}

static int note_record(void *context, const char *id)
{
    const struct search *search = context;
    AUTO_JSON json_t *record = record_load(search->layers->store, id, search->err);
    if (!record)
        return errno == ENOENT ? 0 : -1;
    return add_users(search, record);
}

static int note_snapshot(void *context, const char *name)
{
    const struct search *search = context;
    struct snapshot snapshot;
    AUTO_FREE char *path = store_path(search->layers->store, STORE_SNAPSHOTS, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return errno == ENOENT ? 0 : error_errno(search->err, "cannot open snapshot '%s'", name);
    AUTO_JSON json_t *note =
        snapshot_open(&snapshot, fd, search->err) ? NULL : origin_read_note(&snapshot, search->err);
    return !note || add_users(search, note) ? error_wrap(search->err, "snapshot '%s'", name) : 0;
}

static int visit_if_named(void *context, const char *name)
{
    struct search *search = context;
    return name_check("file", name, &(struct error){0}) ? 0 : search->visit(search, name);
}

static int each_of(struct search *search, const char *kind, int (*visit)(void *, const char *))
{
    AUTO_FREE char *path = store_path(search->layers->store, kind, NULL);
    search->visit = visit;
    if (access(path, F_OK) && errno == ENOENT)
        return 0;
    return directory_each_or_fail(AT_FDCWD, path, visit_if_named, search, search->err);
}

/* Pins come first: a session names a file in its record or a snapshot before it drops its pin. */
int layer_usage_read(struct layer_usage *usage, const struct layers *layers, struct error *err)
{
    struct search search = {.usage = usage, .layers = layers, .err = err};
    *usage = (struct layer_usage){json_object(), json_object(), json_object()};
    if (each_of(&search, STORE_LAYERS, note_file))
        return -1;
    if (json_object_size(usage->parents) == 0)
        return 0;
    const char *id;
    const json_t *unused;
    json_object_foreach(usage->pinned, id, unused) {
        if (add_user(&search, id))
            return -1;
    }
    return each_of(&search, STORE_VOLUMES, note_volume) ||
                   each_of(&search, STORE_SESSIONS, note_record) ||
                   each_of(&search, STORE_SNAPSHOTS, note_snapshot)
               ? -1
               : 0;
}

void layer_usage_free(struct layer_usage *usage)
{
    json_decref(usage->parents);
    json_decref(usage->pinned);
    json_decref(usage->users);
}
