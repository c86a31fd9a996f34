#include "host/supervisor/remote/lease.h"

#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "host/state/disks/volume.h"
#include "host/state/record.h"
#include "host/supervisor/remote/bundle.h"
#include "host/supervisor/remote/lease_object.h"
#include "host/supervisor/remote/share.h"

static int begin(const struct lease *lease, struct bucket *bucket, struct lease_object *object,
                 struct error *err)
{
    return bucket_open(bucket, lease->store, lease->settings, err) || bucket_probe(bucket, err)
               ? -1
               : lease_object_read(object, bucket, lease->id, err);
}

/* Leaves *record NULL unless this host has the session's memory. */
static int load_local(const struct lease *lease, json_t **record, struct error *err)
{
    if (!record_exists(lease->directory))
        return 0;
    AUTO_JSON json_t *found = record_load(lease->store, lease->id, err);
    *record = record_is_stub(found) ? NULL : json_incref(found);
    return found ? 0 : -1;
}

/* A copy that came from the store has a new memory file, and remembers the name that it had. */
static const char *generation_of(const json_t *record)
{
    return json_text_at(record, "generation", json_text_at(record, "memory", ""));
}

/* Whether a local copy is the store's own, or follows from it. */
static bool continues(const json_t *record, const struct lease_object *object)
{
    return lease_object_is_ours(object) || strcmp(generation_of(record), object->generation) == 0 ||
           (!*object->holder && !*object->generation);
}

static int refuse_conflict(const struct lease *lease, struct error *err)
{
    return error_set(err,
                     "another host has run '%s' since this host's copy was made; that copy is "
                     "kept until `carrel stop --destroy %s`",
                     lease->id, lease->id);
}

static int let_go(struct bucket *bucket, struct lease_object *object, struct error *err)
{
    return lease_object_is_ours(object)
               ? lease_object_write(object, bucket, object->generation, false, err)
               : 0;
}

/* Whether no other host has run the session since this host's `record`, which may be NULL. */
static bool is_latest(struct bucket *bucket, const json_t *record,
                      const struct lease_object *object)
{
    if (lease_object_is_another_hosts(object) || !*object->generation)
        return !lease_object_is_another_hosts(object);
    if (!record_is_stub(record))
        return record ? continues(record, object) : lease_object_is_ours(object);
    /* Carrel 0.1.0 wrote no generation into a stub. */
    return json_object_get(record, "generation")
               ? strcmp(generation_of(record), object->generation) == 0
               : bundle_is_of(bucket, object->id, object->generation, record);
}

static int check_may_take(const struct lease *lease, struct bucket *bucket,
                          const struct lease_object *object, const json_t *local, unsigned flags,
                          struct error *err)
{
    const char *id = lease->id;
    AUTO_JSON json_t *record = record_load(lease->store, id, &(struct error){0});
    if (lease_object_is_another_hosts(object) && !(flags & LEASE_FORCE))
        return error_set(err,
                         "session '%s' is held by the host '%s', where it is running or has "
                         "crashed; if that host is gone, --take-over resumes what it last stored",
                         id, object->holder_name);
    if (local && !continues(local, object))
        return refuse_conflict(lease, err);
    if ((flags & LEASE_ONLY_OWN) && !is_latest(bucket, record, object))
        return error_set(err, "another host has run '%s' since this one", id);
    /* Even a session that was destroyed leaves its lease object. */
    if (record_is_stub(record) && !*object->version)
        return error_set(err,
                         "this host stored session '%s', but %s has no trace of it; check that "
                         "URL, or give the session up with `carrel stop --destroy %s`",
                         id, lease->settings->url, id);
    return 0;
}

int lease_take(const struct lease *lease, const struct spec *spec, unsigned flags,
               struct error *err)
{
    AUTO_BUCKET struct bucket bucket = BUCKET_NONE;
    AUTO_JSON json_t *local = NULL;
    struct lease_object object;
    if (load_local(lease, &local, err) || begin(lease, &bucket, &object, err) ||
        check_may_take(lease, &bucket, &object, local, flags, err))
        return -1;
    if (!local && !*object.generation) {
        if (record_remove(lease->directory, err))
            return -1;
        if (!(flags & LEASE_MAY_BE_NEW))
            return error_set(err, "there is no suspended session '%s', here or in the store",
                             lease->id);
    }
    struct lease_object before = object;
    if (lease_object_write(&object, &bucket, object.generation, true, err))
        return -1;
    if (lease_object_is_another_hosts(&before))
        log_line("taking '%s' over from the host '%s': what it did there since it was last stored "
                 "is lost, and may be done again",
                 lease->id, before.holder_name);
    if (local || !*object.generation ||
        bundle_fetch(&bucket, lease->id, lease->directory, object.generation, spec, err) == 0)
        return 0;
    struct error ignored; /* it then stays ours, and this host can try again */
    let_go(&bucket, &object, &ignored);
    return error_wrap(err, "cannot fetch '%s'", lease->id);
}

/* Points the lease at `generation`, or at none, releases it, and removes the other generations: the
 * one before, and what failed uploads left. They are listed first, because the next holder may add
 * its own at once. One that cannot be removed now is removed the next time. */
static int release(struct bucket *bucket, struct lease_object *object, const char *generation,
                   struct error *err)
{
    struct error ignored;
    AUTO_FREE char *folder = alloc_format("sessions/%s/", object->id);
    AUTO_JSON json_t *listed = bucket_folders(bucket, folder, &ignored);
    AUTO_JSON json_t *others = json_pack("{sb}", object->generation, true);
    json_object_update(others, listed);
    json_object_del(others, generation);
    if (lease_object_write(object, bucket, generation, false, err))
        return -1;
    const char *other;
    const json_t *unused;
    json_object_foreach(others, other, unused) {
        AUTO_FREE char *prefix = bundle_prefix(object->id, other);
        if (name_check("generation", other, &ignored) ||
            bucket_purge(bucket, prefix, err) == STORE_OK)
            continue;
        log_line("an old copy of '%s' stays in the store: %s", object->id, err->text);
        break;
    }
    return 0;
}

static int upload(const struct lease *lease, struct bucket *bucket, struct lease_object *object,
                  json_t *local, struct error *err)
{
    if (share_take(lease->store, lease->id, lease->directory, local, err) ||
        bundle_send(bucket, lease->id, lease->directory, local, err))
        return -1;
    json_object_set(local, "generation", json_object_get(local, "memory"));
    return release(bucket, object, generation_of(local), err);
}

/* A fork may have been promoted since the session was saved. */
static void drop_lost_volumes(const struct store *store, json_t *record)
{
    struct disk_list disks = record_disks(record);
    if (!volumes_follow_record(store, record))
        disk_list_drop_volumes(&disks);
    disk_list_write(&disks, record);
}

int lease_give_back(const struct lease *lease, struct error *err)
{
    AUTO_BUCKET struct bucket bucket = BUCKET_NONE;
    AUTO_JSON json_t *local = NULL;
    struct lease_object object;
    if (load_local(lease, &local, err))
        return -1;
    if (json_object_get(local, "running"))
        return error_set(err,
                         "session '%s' crashed on this host, so its copy is out of date; `carrel "
                         "resume %s --recover` and suspend it first",
                         lease->id, lease->id);
    if (begin(lease, &bucket, &object, err))
        return -1;
    if (local && !continues(local, &object))
        return refuse_conflict(lease, err);

    drop_lost_volumes(lease->store, local);
    /* A copy fetched earlier is uploaded again only if the store has lost it. */
    bool is_new = local && strcmp(generation_of(local), object.generation) != 0;
    if (is_new ? upload(lease, &bucket, &object, local, err) : let_go(&bucket, &object, err))
        return -1;
    if (!local)
        return 0;
    json_object_set_new(local, "generation", json_string(generation_of(local)));
    return record_make_stub(lease->directory, local, err);
}

/* The lease object stays, empty, because not every store has a conditional delete. */
int lease_remove(const struct lease *lease, struct error *err)
{
    AUTO_BUCKET struct bucket bucket = BUCKET_NONE;
    AUTO_JSON json_t *record = record_load(lease->store, lease->id, &(struct error){0});
    struct lease_object object;
    if (begin(lease, &bucket, &object, err))
        return -1;
    if (is_latest(&bucket, record, &object))
        return release(&bucket, &object, "", err);
    log_line(
        "the store keeps '%s': another host has run it since, so only this host's copy is removed",
        lease->id);
    return let_go(&bucket, &object, err);
}
