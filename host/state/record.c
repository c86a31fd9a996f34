#include "host/state/record.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/directory.h"
#include "base/file.h"

/* In place of a memory file's name. */
#define STORED "stored"
#define NO_MEMORY "none"

#define MAX_RECORD_SIZE (32 * MIB)

json_t *record_spec(const json_t *record)
{
    return json_object_get(record, "spec");
}

struct spec_volumes record_volumes(const json_t *record)
{
    return spec_volumes_from(record_spec(record));
}

/* Carrel 0.1.0 wrote no list: its disks were its volumes, as they are. */
struct disk_list record_disks(const json_t *record)
{
    struct disk_list disks;
    struct spec_volumes volumes = record_volumes(record);
    if (disk_list_read(&disks, record, &(struct error){0}) || disks.count > 0)
        return disks;
    for (; disks.count < volumes.count; disks.count++) {
        struct disk_entry *entry = &disks.items[disks.count];
        snprintf(entry->path, sizeof(entry->path), "%s", volumes.items[disks.count].path);
        snprintf(entry->volume, sizeof(entry->volume), "%s", volumes.items[disks.count].name);
    }
    return disks;
}

bool record_has_volume(const json_t *record, const char *name)
{
    struct disk_list disks = record_disks(record);
    for (size_t i = 0; i < disks.count; i++) {
        if (strcmp(disks.items[i].volume, name) == 0)
            return true;
    }
    return false;
}

void record_forget_layers(json_t *record)
{
    struct disk_list disks = record_disks(record);
    for (size_t i = 0; i < disks.count; i++)
        *disks.items[i].layer = '\0';
    disk_list_write(&disks, record);
}

static int check_volume_names(const json_t *record, struct error *err)
{
    struct spec_volumes volumes = record_volumes(record);
    for (size_t i = 0; i < volumes.count; i++) {
        if (name_check("volume", volumes.items[i].name, err))
            return -1;
    }
    return 0;
}

/* It may come from the store, and each of these names becomes a path. */
int record_check(const json_t *record, const char *source, struct error *err)
{
    errno = EINVAL;
    if (json_integer_at(record, "format", 0) > RECORD_FORMAT)
        return error_set(err, "'%s' was written by a newer Carrel", source);
    if (name_check("file", json_text_at(record, "memory", ""), err) ||
        name_check("tree", json_text_at(record, "tree", ""), err) ||
        !json_is_object(record_spec(record)) || check_volume_names(record, err) ||
        disk_list_read(&(struct disk_list){0}, record, err))
        return error_set(err, "'%s' is damaged", source);
    return 0;
}

static json_t *load_at(int directory, const char *path, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(directory, path, MAX_RECORD_SIZE, &text, err))
        return NULL;
    AUTO_JSON json_t *record = json_parse(text.data, text.length, err);
    return record_check(record, path, err) ? NULL : json_incref(record);
}

bool record_exists(int directory)
{
    return faccessat(directory, RECORD_FILE, F_OK, 0) == 0 || errno != ENOENT;
}

struct sweep {
    int directory;
    bool live, suspended;
    const char *memory; /* NULL if the record cannot be read: then every memory file stays */
    size_t removed;
};

static int sweep_entry(void *context, const char *name)
{
    struct sweep *sweep = context;
    bool is_memory = strncmp(name, "memory-", strlen("memory-")) == 0;
    bool of_record = strcmp(name, RECORD_FILE) == 0 || strcmp(name, TREE_LINK) == 0 ||
                     (is_memory && (!sweep->memory || strcmp(name, sweep->memory) == 0));
    struct error ignored;
    if (!(sweep->suspended && of_record) && (is_memory || !sweep->live))
        sweep->removed += tree_remove(sweep->directory, name, &ignored) == 0;
    return 0;
}

size_t record_sweep(int directory, bool live)
{
    int saved = errno;
    struct error ignored;
    struct sweep sweep = {
        .directory = directory, .live = live, .suspended = record_exists(directory)};
    AUTO_JSON json_t *record = sweep.suspended ? load_at(directory, RECORD_FILE, &ignored) : NULL;
    sweep.memory = json_text_at(record, "memory", NULL);
    directory_each(directory, ".", sweep_entry, &sweep);
    errno = saved;
    return sweep.removed;
}

json_t *record_load(const struct store *store, const char *id, struct error *err)
{
    AUTO_FREE char *path = store_session_path(store, id, RECORD_FILE);
    json_t *record = load_at(AT_FDCWD, path, err);
    if (!record && errno == ENOENT)
        error_set(err, "there is no suspended session '%s'; see `carrel ls`", id);
    return record;
}

/* The session's directory may be new, so its entry in the parent directory has to be flushed
 * too. */
static int sync_parent(int directory, struct error *err)
{
    AUTO_CLOSE int parent = openat(directory, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return parent < 0 || fsync(parent) ? error_errno(err, "cannot write the session") : 0;
}

int record_write(int directory, const json_t *record, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    json_append(&text, record);
    int result = file_write(directory, RECORD_FILE, text.data, text.length, err);
    record_sweep(directory, true);
    return result;
}

int record_save(int directory, json_t *record, int memory, struct error *err)
{
    char random[NAME_SIZE];
    if (name_random(random, err) || sync_parent(directory, err))
        return -1;
    json_object_set_new(record, "format", json_integer(RECORD_FORMAT));
    json_object_set_new(record, "memory", json_sprintf("memory-%s", random));
    if (file_publish(memory, directory, json_text_at(record, "memory", ""), false, err))
        return -1;
    return record_write(directory, record, err);
}

bool record_is_stub(const json_t *record)
{
    return strcmp(json_text_at(record, "memory", ""), STORED) == 0;
}

int record_make_stub(int directory, json_t *record, struct error *err)
{
    json_object_set_new(record, "memory", json_string(STORED));
    json_object_del(json_object_get(record, "origin"), "template"); /* and so its pin */
    record_forget_layers(record);
    return record_write(directory, record, err);
}

int record_mark_running(int directory, json_t *record, struct error *err)
{
    json_object_set_new(record, "running", json_object());
    if (json_object_get(record, "memory"))
        return record_write(directory, record, err);
    json_object_set_new(record, "format", json_integer(RECORD_FORMAT));
    json_object_set_new(record, "memory", json_string(NO_MEMORY));
    return sync_parent(directory, err) ? -1 : record_write(directory, record, err);
}

bool record_has_crashed(const json_t *record)
{
    return json_object_get(record, "running") != NULL;
}

bool record_has_memory(const json_t *record)
{
    return strcmp(json_text_at(record, "memory", ""), NO_MEMORY) != 0;
}

bool record_has_jobs(const json_t *record)
{
    return json_object_get(record, "main") || json_true_at(record, "has_jobs");
}

int record_remove(int directory, struct error *err)
{
    if (unlinkat(directory, RECORD_FILE, 0) ? errno != ENOENT : fsync(directory) != 0)
        return error_errno(err, "cannot remove the suspended session");
    record_sweep(directory, true);
    return 0;
}

struct record_walk {
    const struct store *store;
    int (*visit)(void *context, const char *id, const json_t *record);
    void *context;
};

static int visit_record(void *context, const char *id)
{
    const struct record_walk *walk = context;
    struct error ignored;
    AUTO_JSON json_t *record = record_load(walk->store, id, &ignored);
    return record ? walk->visit(walk->context, id, record) : 0;
}

int record_each(const struct store *store,
                int (*visit)(void *context, const char *id, const json_t *record), void *context)
{
    return store_each(store, STORE_SESSIONS, visit_record,
                      &(struct record_walk){store, visit, context});
}
