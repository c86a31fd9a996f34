#include "host/supervisor/remote/bundle.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "host/broker/ledger.h"
#include "host/spec/edit.h"
#include "host/state/claim.h"
#include "host/state/disks/saved.h"
#include "host/supervisor/life/resume.h"
#include "host/supervisor/remote/templates.h"

#define MAX_FILE (1024 * GIB)

struct transfer {
    struct bucket *bucket;
    const char *id;
    const char *prefix;
    struct error *err;
};

char *bundle_prefix(const char *id, const char *generation)
{
    return alloc_format("sessions/%s/%s/", id, generation);
}

/* Sends KIND/NAME of the tenant's directory, and adds it to `files` if it is there. */
static int send_file(const struct transfer *transfer, const char *kind, const char *name,
                     json_t *files)
{
    AUTO_FREE char *path = store_path(transfer->bucket->store, kind, name);
    AUTO_FREE char *object = alloc_format("%s%s/%s", transfer->prefix, kind, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : error_errno(transfer->err, "cannot read '%s'", path);
    json_array_append_new(files, json_pack("{ss ss}", "kind", kind, "name", name));
    return bucket_put(transfer->bucket, object, fd, NULL, transfer->err) == STORE_OK ? 0 : -1;
}

static char *disk_object(const char *prefix, const struct disk_list *disks, size_t index)
{
    const char *volume = disks->items[index].volume;
    return *volume ? alloc_format("%s" STORE_VOLUMES "/%s", prefix, volume)
                   : alloc_format("%sdisks/%zu", prefix, index);
}

static int send_disks(const struct transfer *transfer, const json_t *record, json_t *files)
{
    struct disk_list disks = record_disks(record);
    for (size_t i = 0; i < disks.count; i++) {
        const struct disk_entry *entry = &disks.items[i];
        AUTO_FREE char *object = disk_object(transfer->prefix, &disks, i);
        AUTO_CLOSE int fd = saved_disk_open_flat(transfer->bucket->store, entry, transfer->err);
        if (fd < 0 || bucket_put(transfer->bucket, object, fd, NULL, transfer->err) != STORE_OK)
            return -1;
        if (*entry->volume)
            json_array_append_new(
                files, json_pack("{ss ss}", "kind", STORE_VOLUMES, "name", entry->volume));
    }
    return 0;
}

int bundle_send(struct bucket *bucket, const char *id, int directory, const json_t *record,
                struct error *err)
{
    const char *generation = json_text_at(record, "memory", "");
    const char *template = json_text_at(json_object_get(record, "origin"), "template", NULL);
    char template_id[TEMPLATE_ID_SIZE] = "";
    AUTO_FREE char *prefix = bundle_prefix(id, generation);
    AUTO_FREE char *log = alloc_format("%s.jsonl", id);
    AUTO_JSON json_t *files = json_array();
    struct transfer transfer = {bucket, id, prefix, err};
    if ((template && template_upload(bucket, template, CLASH_KEEP, template_id, err)) ||
        send_file(&transfer, STORE_LEDGERS, json_text_at(record, "tree", ""), files) ||
        send_file(&transfer, STORE_AUDIT, log, files) || send_disks(&transfer, record, files))
        return -1;
    AUTO_FREE char *memory_object = alloc_format("%smemory", prefix);
    AUTO_FREE char *manifest_object = alloc_format("%smanifest", prefix);
    AUTO_JSON json_t *manifest =
        json_pack("{sO ss sO}", "record", record, "template", template_id, "files", files);
    AUTO_CLOSE int memory = openat(directory, generation, O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return error_errno(err, "cannot read its memory");
    return bucket_put(bucket, memory_object, memory, NULL, err) == STORE_OK &&
                   bucket_put_json(bucket, manifest_object, manifest, NULL, err) == STORE_OK
               ? 0
               : -1;
}

static bool begins_with(int fd, int start)
{
    char one[16 * KIB];
    char other[sizeof(one)];
    ssize_t got;
    for (off_t at = 0; (got = pread(start, one, sizeof(one), at)) > 0; at += got) {
        if (fd_read_at(fd, other, (size_t)got, (uint64_t)at) ||
            memcmp(one, other, (size_t)got) != 0)
            return false;
    }
    return got == 0;
}

/* No audit record may be lost, so a local log that has diverged from the stored one is renamed. */
static int place_audit_log(int draft, int directory, const char *name, struct error *err)
{
    char suffix[NAME_SIZE];
    AUTO_CLOSE int local = openat(directory, name, O_RDONLY | O_CLOEXEC);
    if (local >= 0 && begins_with(local, draft))
        return 0;
    if (local >= 0 && !begins_with(draft, local)) {
        AUTO_FREE char *aside =
            name_random(suffix, err) ? NULL : alloc_format("%s.%s", name, suffix);
        if (!aside || renameat(directory, name, directory, aside))
            return error_errno(err, "cannot set '%s' aside", name);
    }
    return file_publish(draft, directory, name, true, err);
}

/* The ledger that has spent more is kept, so that a move between hosts refunds nothing. */
static int place_ledger(const struct transfer *transfer, int draft, int directory, const char *name)
{
    AUTO_CLOSE int local = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (ledger_spent_in(local) > ledger_spent_in(draft))
        return 0;
    return file_publish(draft, directory, name, true, transfer->err);
}

/* A volume of that name is this session's only if this host's record of the session says so. */
static int place_volume(const struct transfer *transfer, int draft, int directory, const char *name)
{
    struct error ignored;
    AUTO_JSON json_t *record = record_load(transfer->bucket->store, transfer->id, &ignored);
    bool ours = record_has_volume(record, name);
    AUTO_CLOSE int local = openat(directory, name, O_RDONLY | O_CLOEXEC);
    if (local >= 0 && !ours && !(begins_with(local, draft) && begins_with(draft, local)))
        return error_set(transfer->err, "this host has another volume named '%s'", name);
    return file_publish(draft, directory, name, true, transfer->err);
}

static bool is_file_of(const char *id, const json_t *record, const json_t *file)
{
    const char *kind = json_text_at(file, "kind", "");
    const char *name = json_text_at(file, "name", "");
    AUTO_FREE char *log = alloc_format("%s.jsonl", id);
    if (strcmp(kind, STORE_AUDIT) == 0)
        return strcmp(name, log) == 0;
    if (strcmp(kind, STORE_LEDGERS) == 0)
        return strcmp(name, json_text_at(record, "tree", "")) == 0;
    return strcmp(kind, STORE_VOLUMES) == 0 && record_has_volume(record, name);
}

static int check_files(const char *id, const json_t *record, const json_t *files, struct error *err)
{
    for (size_t i = 0; i < json_array_size(files); i++) {
        if (!is_file_of(id, record, json_array_get(files, i)))
            return error_set(err, "its manifest names a file that is not the session's");
    }
    /* Without a volume from the store, the guest would get this host's volume of that name. */
    struct disk_list disks = record_disks(record);
    for (size_t i = 0; i < disks.count; i++) {
        const char *name = disks.items[i].volume;
        AUTO_JSON json_t *file = json_pack("{ss ss}", "kind", STORE_VOLUMES, "name", name);
        if (*name && !json_list_has(files, file))
            return error_set(err, "its manifest lacks the volume '%s'", name);
    }
    return 0;
}

static int check_image(const json_t *record, const struct spec *spec, struct error *err)
{
    const char *image = json_text_at(json_object_get(record, "origin"), "image", "");
    if (strchr(image, '/') && (!spec->image || strcmp(image, spec->image) != 0))
        return error_set(
            err, "its image is the file '%s'; to allow that, give it as 'image' in the spec",
            image);
    return 0;
}

static void replace_spec(json_t *record, const struct spec *spec)
{
    json_t *first_from = resume_first_from(record); /* which may be known only from its spec */
    json_object_set(record, "from", first_from ? first_from : json_null());
    json_object_set_new(record, "spec",
                        spec_for_saved_machine(spec->document, record_spec(record)));
}

static int fetch_file(const struct transfer *transfer, const json_t *file)
{
    const char *kind = json_text_at(file, "kind", "");
    const char *name = json_text_at(file, "name", "");
    bool is_log = strcmp(kind, STORE_AUDIT) == 0;
    bool is_ledger = strcmp(kind, STORE_LEDGERS) == 0;
    AUTO_FREE char *object = alloc_format("%s%s/%s", transfer->prefix, kind, name);
    AUTO_CLOSE int directory = store_directory(transfer->bucket->store, kind, transfer->err);
    AUTO_CLOSE int draft = directory < 0 ? -1 : file_draft(directory, transfer->err);
    if (draft < 0 ||
        bucket_get(transfer->bucket, object, draft, MAX_FILE, transfer->err) != STORE_OK)
        return -1;
    return is_log      ? place_audit_log(draft, directory, name, transfer->err)
           : is_ledger ? place_ledger(transfer, draft, directory, name)
                       : place_volume(transfer, draft, directory, name);
}

/* Its volumes come as files. The other disks stay pinned in `fetched` until the record is saved. */
static int fetch_disks(const struct transfer *transfer, json_t *record, struct disk_set *fetched)
{
    record_forget_layers(record);
    struct disk_list disks = record_disks(record);
    for (size_t i = 0; i < disks.count; i++) {
        if (*disks.items[i].volume)
            continue;
        AUTO_FREE char *object = disk_object(transfer->prefix, &disks, i);
        const struct open_disk *disk = disk_set_add_base(fetched, transfer->err);
        if (!disk ||
            bucket_get(transfer->bucket, object, disk->top, MAX_FILE, transfer->err) != STORE_OK)
            return -1;
        memcpy(disks.items[i].layer, disk->entry.layer, LAYER_ID_SIZE);
    }
    disk_list_write(&disks, record);
    return disk_set_commit(fetched, transfer->err);
}

static int fetch_template(struct bucket *bucket, const char *id, json_t *origin, struct error *err)
{
    char name[NAME_SIZE];
    snprintf(name, sizeof(name), "%s", json_text_at(origin, "template", ""));
    if (*id && template_fetch(bucket, id, name, err))
        return -1;
    return *id ? json_object_set_new(origin, "template", json_string(name)) : 0;
}

int bundle_fetch(struct bucket *bucket, const char *id, int directory, const char *generation,
                 const struct spec *spec, struct error *err)
{
    AUTO_FREE char *prefix = bundle_prefix(id, generation);
    AUTO_FREE char *memory_object = alloc_format("%smemory", prefix);
    AUTO_FREE char *manifest_object = alloc_format("%smanifest", prefix);
    AUTO_JSON json_t *manifest = NULL;
    AUTO_CLOSE int memory = file_draft(directory, err);
    if (memory < 0 || bucket_get_json(bucket, manifest_object, &manifest, err) != STORE_OK)
        return -1;
    json_t *record = json_object_get(manifest, "record");
    const json_t *files = json_object_get(manifest, "files");
    if (record_check(record, manifest_object, err) || check_files(id, record, files, err) ||
        check_image(record, spec, err) ||
        bucket_get(bucket, memory_object, memory, MAX_FILE, err) != STORE_OK ||
        fetch_template(bucket, json_text_at(manifest, "template", ""),
                       json_object_get(record, "origin"), err) ||
        claim_join_tree(directory, json_text_at(record, "tree", ""), err))
        return -1;
    struct transfer transfer = {bucket, id, prefix, err};
    AUTO_DISK_SET struct disk_set fetched = {.store = bucket->store};
    if (fetch_disks(&transfer, record, &fetched))
        return -1;
    for (size_t i = 0; i < json_array_size(files); i++) {
        if (fetch_file(&transfer, json_array_get(files, i)))
            return -1;
    }
    replace_spec(record, spec);
    json_object_set_new(record, "generation", json_string(generation));
    return record_save(directory, record, memory, err);
}

bool bundle_is_of(struct bucket *bucket, const char *id, const char *generation,
                  const json_t *record)
{
    AUTO_FREE char *prefix = bundle_prefix(id, generation);
    AUTO_FREE char *object = alloc_format("%smanifest", prefix);
    AUTO_JSON json_t *manifest = NULL;
    bucket_get_json(bucket, object, &manifest, &(struct error){0});
    const json_t *stored = json_object_get(manifest, "record");
    return json_same_at(stored, record, "tree") && json_same_at(stored, record, "suspended");
}
