/* A merge copies a layer's blocks into its parent, and then renames the parent over the layer. The
 * layer hides those blocks from everything that still reads both files, so no disk changes at any
 * step, and nothing that names the layer has to be rewritten. */
#include "host/state/disks/tidy.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "host/state/disks/heads.h"
#include "host/state/disks/usage.h"

struct round {
    const struct store *store;
    const struct layers *layers; /* while it is locked */
    struct layer_usage usage;
    struct buffer removed; /* descriptors: freeing a file is slow, and happens when it is closed */
    size_t merged;
    struct buffer *report;
    struct error *err;
};

static bool has_one_user(const struct round *round, const char *id)
{
    return json_integer_at(round->usage.users, id, 0) == 1 &&
           !json_object_get(round->usage.pinned, id);
}

/* Another name may be another tenant's, which must never see the file change. */
static bool has_one_name(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_nlink == 1;
}

static bool is_named(const struct layers *layers, const char *id, int fd)
{
    struct stat named;
    struct stat held;
    return !fstatat(layers->directory, id, &named, 0) && !fstat(fd, &held) &&
           named.st_ino == held.st_ino;
}

static void remove_unused(struct round *round)
{
    const char *id;
    const json_t *unused;
    json_object_foreach(round->usage.parents, id, unused) {
        if (json_object_get(round->usage.users, id))
            continue;
        int fd = openat(round->layers->directory, id, O_PATH | O_CLOEXEC);
        buffer_append(&round->removed, &fd, sizeof(fd));
        if (unlinkat(round->layers->directory, id, 0) == 0)
            buffer_format(round->report, "the disk layer %s\n", id);
    }
}

static int settle_volume(void *context, const char *name)
{
    const struct round *round = context;
    const struct layers *layers = round->layers;
    char id[LAYER_ID_SIZE];
    AUTO_CHAIN struct layer_chain chain = {0};
    if (head_read(layers->volumes, name, id, round->err))
        return -1;
    if (!*id || json_object_get(round->usage.pinned, id))
        return 0;
    /* One that has lost a file says so when it is used, and must not hold up the others. */
    if (chain_open(&chain, layers, id, O_RDWR, round->err))
        return errno == ENOENT ? 0 : error_wrap(round->err, "volume '%s'", name);
    if (chain_recover(&chain, round->err))
        return error_wrap(round->err, "volume '%s'", name);
    if (chain.count == 1 && has_one_user(round, id) && has_one_name(chain.items[0].fd) &&
        (renameat(layers->directory, id, layers->volumes, name) || fsync(layers->volumes)))
        return error_errno(round->err, "cannot write volume '%s'", name);
    return 0;
}

static int merge_down(struct round *round, const char *id, const char *parent_id)
{
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    AUTO_CHAIN struct layer_chain chain = {0};
    if (layers_lock(&layers, round->store, round->err))
        return -1;
    if (chain_open(&chain, &layers, id, O_RDWR, round->err))
        return errno == ENOENT ? 0 : -1;
    layers_unlock(&layers);
    struct layer *layer = chain_top(&chain);
    if (strcmp(layer->parent, parent_id) != 0 || !has_one_name(layer[-1].fd))
        return 0;
    if (chain_commit(&chain, round->err))
        return -1;
    if (layer_copy_down(layer, &layer[-1]) || fdatasync(layer[-1].fd))
        return error_errno(round->err, "cannot merge the disk layer %s", id);
    if (layers_lock(&layers, round->store, round->err))
        return -1;
    /* A reader may have pinned it since, and a pin does not follow the name. */
    if (fd_try_lock(layer->fd) || !is_named(&layers, id, layer->fd) ||
        !is_named(&layers, parent_id, layer[-1].fd))
        return 0;
    if (renameat(layers.directory, parent_id, layers.directory, id) || fsync(layers.directory))
        return error_errno(round->err, "cannot merge the disk layer %s", id);
    buffer_format(round->report, "the disk layer %s, by a merge\n", parent_id);
    round->merged++;
    return 0;
}

static bool can_merge(const struct round *round, const char *id)
{
    return json_object_get(round->usage.users, id) && !json_object_get(round->usage.pinned, id) &&
           has_one_user(round, json_text_at(round->usage.parents, id, ""));
}

/* Each run of such layers goes from its bottom up, so that no block is copied twice. */
static int merge_all(struct round *round)
{
    AUTO_JSON json_t *children = json_object();
    const char *id;
    const json_t *parent;
    json_object_foreach(round->usage.parents, id, parent) {
        if (can_merge(round, id))
            json_object_set_new(children, json_string_value(parent), json_string(id));
    }
    const json_t *unused;
    json_object_foreach(children, id, unused) {
        const char *lower = can_merge(round, id) ? "" : id;
        for (const char *upper; (upper = json_text_at(children, lower, NULL)); lower = upper) {
            if (merge_down(round, upper, lower))
                return -1;
        }
    }
    return 0;
}

static int survey(struct round *round)
{
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    if (layers_lock(&layers, round->store, round->err) ||
        layer_usage_read(&round->usage, &layers, round->err))
        return -1;
    round->layers = &layers;
    remove_unused(round);
    int result = store_each(round->store, STORE_VOLUMES, settle_volume, round);
    round->layers = NULL;
    return result;
}

/* Returns how many layers it merged. */
static ssize_t go_round(const struct store *store, struct buffer *report, struct error *err)
{
    struct round round = {.store = store, .report = report, .err = err};
    int result = survey(&round);
    for (size_t i = 0; i < round.removed.length / sizeof(int); i++)
        fd_close((int *)round.removed.data + i);
    buffer_free(&round.removed);
    result = result ? result : merge_all(&round);
    layer_usage_free(&round.usage);
    return result ? -1 : (ssize_t)round.merged;
}

int layers_tidy(const struct store *store, struct buffer *report, struct error *err)
{
    AUTO_BUFFER struct buffer unread = {0};
    AUTO_FREE char *path = store_path(store, STORE_LAYERS, NULL);
    if (access(path, F_OK))
        return 0;
    fd_raise_limit();
    /* Two at once could merge into a layer that the other is merging away. */
    AUTO_CLOSE int turn = store_directory(store, STORE_VOLUMES, err);
    if (turn < 0 || TEMP_FAILURE_RETRY(flock(turn, LOCK_EX)))
        return error_errno(err, "cannot lock the tenant's volumes");
    report = report ? report : &unread;
    ssize_t merged = go_round(store, report, err);
    /* The second round finds the volumes that the first has left with one file. */
    if (merged < 0 || (merged > 0 && go_round(store, report, err) < 0))
        return error_wrap(err, "cannot tidy the disks");
    return merged > 0;
}

void layers_tidy_up(const struct store *store)
{
    struct error err;
    if (layers_tidy(store, NULL, &err) < 0)
        log_line("%s", err.text);
}
