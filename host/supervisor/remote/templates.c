#include "host/supervisor/remote/templates.h"

#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "host/state/disks/saved.h"
#include "host/state/origin.h"
#include "host/state/verified.h"

/* It is read first, because R2 and GCS take only one write a second to an object. */
static int give_name(struct bucket *bucket, const char *name, const char *id,
                     enum on_name_clash on_clash, struct error *err)
{
    AUTO_FREE char *label = alloc_format("names/%s", name);
    AUTO_JSON json_t *wanted = json_pack("{ss}", "id", id);
    AUTO_JSON json_t *found = NULL;
    enum store_outcome outcome = bucket_get_json(bucket, label, &found, err);
    if (outcome == STORE_MISSING &&
        (outcome = bucket_put_json(bucket, label, wanted, "", err)) == STORE_CONFLICT)
        outcome = bucket_get_json(bucket, label, &found, err);
    if (outcome != STORE_OK)
        return -1;
    if (!found || json_equal(found, wanted) || on_clash == CLASH_KEEP)
        return 0;
    if (on_clash == CLASH_REFUSE)
        return error_set(err,
                         "the store has another template named '%s', and hosts that fetched it "
                         "would go on using it; choose a new name, or --replace",
                         name);
    return bucket_put_json(bucket, label, wanted, NULL, err) == STORE_OK ? 0 : -1;
}

static char *disk_object(const char *id, size_t index)
{
    return alloc_format("template-disks/%s/%zu", id, index);
}

static int upload_disks(struct bucket *bucket, const struct snapshot *template, const char *name,
                        const char *id, struct error *err)
{
    struct disk_list disks;
    struct store owner = origin_snapshot_owner(bucket->store, name);
    if (origin_read_disks(template, &disks, err))
        return -1;
    for (size_t i = 0; i < disks.count; i++) {
        AUTO_FREE char *object = disk_object(id, i);
        AUTO_CLOSE int fd = saved_disk_open_flat(&owner, &disks.items[i], err);
        if (fd < 0 || bucket_put(bucket, object, fd, "", err) == STORE_FAILED)
            return -1;
    }
    return 0;
}

int template_upload(struct bucket *bucket, const char *name, enum on_name_clash on_clash,
                    char id[TEMPLATE_ID_SIZE], struct error *err)
{
    struct snapshot template;
    if (origin_open_snapshot(&template, bucket->store, name, err))
        return -1;
    AUTO_CLOSE int fd = template.fd;
    if (template.header.kind != SNAPSHOT_TEMPLATE)
        return error_set(err, "'%s' is a diff, and only a template can be stored; use --flat",
                         name);
    text_hex(id, template.header.id, SNAPSHOT_ID_SIZE);
    AUTO_FREE char *object = alloc_format("templates/%s", id);
    enum store_outcome outcome = bucket_has(bucket, object, err);
    /* A host that is drained suspends all its sessions at once, and only one need send it. */
    AUTO_CLOSE int turn =
        outcome == STORE_MISSING ? store_directory(bucket->store, STORE_SNAPSHOTS, err) : -1;
    if (turn >= 0 && flock(turn, LOCK_EX) == 0)
        outcome = bucket_has(bucket, object, err);
    /* A damaged template must not reach other hosts. The check is skipped for a session whose
     * template the store already has, so that the session can still be saved. */
    if (outcome != STORE_FAILED && (outcome == STORE_MISSING || on_clash != CLASH_KEEP) &&
        verify_template(bucket->store, fd, name, VERIFY_AFRESH, err))
        return -1;
    if (outcome == STORE_MISSING)
        outcome = upload_disks(bucket, &template, name, id, err)
                      ? STORE_FAILED
                      : bucket_put(bucket, object, fd, "", err);
    fd_close(&turn);
    return outcome == STORE_FAILED ? -1 : give_name(bucket, name, id, on_clash, err);
}

static bool is_cached(const struct store *store, const char *name, const char *id)
{
    struct error ignored;
    struct snapshot template;
    char found[TEMPLATE_ID_SIZE];
    if (origin_open_snapshot(&template, store, name, &ignored))
        return false;
    close(template.fd);
    text_hex(found, template.header.id, SNAPSHOT_ID_SIZE);
    return strcmp(found, id) == 0;
}

/* They stay pinned in `fetched` until the template has its name. */
static int fetch_disks(struct bucket *bucket, const char *id, int draft, struct disk_set *fetched,
                       struct error *err)
{
    struct snapshot template;
    struct disk_list disks;
    if (snapshot_open(&template, draft, err) || origin_read_disks(&template, &disks, err))
        return error_wrap(err, "the store's template '%s'", id);
    for (size_t i = 0; i < disks.count; i++) {
        AUTO_FREE char *object = disk_object(id, i);
        const struct open_disk *disk = disk_set_add_base(fetched, err);
        if (!disk || bucket_get(bucket, object, disk->top, LAYER_MAX_SIZE, err) != STORE_OK)
            return -1;
    }
    return saved_disks_adopt(&template, fetched, err);
}

int template_fetch(struct bucket *bucket, const char *id, char name[NAME_SIZE], struct error *err)
{
    if (name_check("template", id, err) || name_check("template", name, err))
        return -1;
    if (is_cached(bucket->store, name, id))
        return 0;
    AUTO_FREE char *path = store_path(bucket->store, STORE_SNAPSHOTS, name);
    if (access(path, F_OK) == 0)
        snprintf(name, NAME_SIZE, "%s", id);
    if (is_cached(bucket->store, name, id))
        return 0;

    AUTO_FREE char *object = alloc_format("templates/%s", id);
    AUTO_CLOSE int directory = store_directory(bucket->store, STORE_SNAPSHOTS, err);
    AUTO_CLOSE int draft = directory < 0 ? -1 : file_draft(directory, err);
    AUTO_DISK_SET struct disk_set disks = {.store = bucket->store};
    if (draft < 0 || bucket_get(bucket, object, draft, 2 * SNAPSHOT_MAX_MEMORY, err) != STORE_OK ||
        fetch_disks(bucket, id, draft, &disks, err))
        return -1;
    /* Sessions that start together all fetch it, and the first to finish serves them all. */
    return file_publish(draft, directory, name, false, err) && !is_cached(bucket->store, name, id)
               ? -1
               : 0;
}

int template_fetch_named(struct bucket *bucket, const char *name, struct error *err)
{
    char local[NAME_SIZE];
    AUTO_FREE char *label = alloc_format("names/%s", name);
    AUTO_JSON json_t *target = NULL;
    enum store_outcome outcome = bucket_get_json(bucket, label, &target, err);
    snprintf(local, sizeof(local), "%s", name);
    if (outcome == STORE_OK)
        return template_fetch(bucket, json_text_at(target, "id", ""), local, err);
    return outcome == STORE_MISSING ? 0 : -1;
}
