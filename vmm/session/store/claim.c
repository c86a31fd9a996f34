#include "vmm/session/store/claim.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"

#define TREE_LINK "tree"
#define STORED "stored" /* in place of a memory file's name */
#define MAX_RECORD_SIZE (32 * MIB)

int record_check(const json_t *record, const char *source, struct error *err)
{
    errno = EINVAL;
    if (json_integer_at(record, "format", 0) > RECORD_FORMAT)
        return error_set(err, "'%s' was written by a newer Carrel", source);
    if (name_check("file", json_text_at(record, "memory", ""), err) ||
        name_check("tree", json_text_at(record, "tree", ""), err) ||
        !json_is_object(json_object_get(record, "spec")))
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

/* While the session is `live`, only memory files can be rubbish. Returns how many files went. */
static size_t sweep_directory(int directory, bool live)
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

static bool is_still_there(int sessions, const char *id, int directory)
{
    struct stat named;
    struct stat held;
    return !fstatat(sessions, id, &named, 0) && !fstat(directory, &held) &&
           named.st_ino == held.st_ino;
}

static void unmake(int sessions, const char *id)
{
    int saved = errno;
    unlinkat(sessions, id, AT_REMOVEDIR);
    errno = saved;
}

/* The last holder may remove the directory between our opening it and our locking it. */
static int lock_directory(int sessions, const char *id, bool *made)
{
    for (;;) {
        *made = mkdirat(sessions, id, 0700) == 0;
        if (!*made && errno != EEXIST)
            return -1;
        AUTO_CLOSE int fd = openat(sessions, id, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0 && *made)
            unmake(sessions, id);
        if (fd < 0 ? errno != ENOENT : flock(fd, LOCK_EX | LOCK_NB) != 0)
            return -1;
        if (fd >= 0 && is_still_there(sessions, id, fd))
            return fd_take(&fd);
    }
}

int claim_take(const struct store *store, const char *id, struct error *err)
{
    AUTO_CLOSE int sessions = store_directory(store, STORE_SESSIONS, err);
    if (sessions < 0)
        return -1;
    /* Waits out a collection, whose brief hold on a name would look like a session's. */
    flock(sessions, LOCK_SH);
    bool made;
    int directory = lock_directory(sessions, id, &made);
    if (directory < 0 && errno == EWOULDBLOCK)
        return error_set(err, "the name '%s' is in use by a running session", id);
    if (directory < 0)
        return error_errno(err, "cannot make the directory of session '%s'", id);
    if (!made)
        sweep_directory(directory, false);
    return directory;
}

int claim_join_tree(int directory, const char *tree_id, struct error *err)
{
    char now[NAME_SIZE] = {0};
    if (readlinkat(directory, TREE_LINK, now, sizeof(now) - 1) > 0 && strcmp(now, tree_id) != 0)
        unlinkat(directory, TREE_LINK, 0);
    if (symlinkat(tree_id, directory, TREE_LINK) && errno != EEXIST)
        return error_errno(err, "cannot write to the session's directory");
    return 0;
}

void claim_release(const struct store *store, const char *id, int directory)
{
    AUTO_FREE char *path = store_path(store, STORE_SESSIONS, id);
    /* By name first, since listing the directory takes a descriptor, and there may be none. */
    unlinkat(directory, CONTROL_SOCKET, 0);
    unlinkat(directory, AGENT_SOCKET, 0);
    if (!record_exists(directory))
        unlinkat(directory, TREE_LINK, 0);
    sweep_directory(directory, false);
    rmdir(path);
    /* A helper that is being started holds a copy of the descriptor for a moment. */
    flock(directory, LOCK_UN);
    close(directory);
}

json_t *record_load(const struct store *store, const char *id, struct error *err)
{
    AUTO_FREE char *directory = store_path(store, STORE_SESSIONS, id);
    AUTO_FREE char *path = alloc_format("%s/" RECORD_FILE, directory);
    json_t *record = load_at(AT_FDCWD, path, err);
    if (!record && errno == ENOENT)
        error_set(err, "there is no suspended session '%s'; see `carrel ls`", id);
    return record;
}

/* The session's directory may be new, and is only as lasting as its entry in the one above. */
static int sync_parent(int directory, struct error *err)
{
    AUTO_CLOSE int parent = openat(directory, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return parent < 0 || fsync(parent) ? error_errno(err, "cannot write the session") : 0;
}

static int write_record(int directory, const json_t *record, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    json_append(&text, record);
    int result = file_write(directory, RECORD_FILE, text.data, text.length, err);
    sweep_directory(directory, true);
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
    return write_record(directory, record, err);
}

bool record_is_stub(const json_t *record)
{
    return strcmp(json_text_at(record, "memory", ""), STORED) == 0;
}

int record_make_stub(int directory, json_t *record, struct error *err)
{
    json_object_set_new(record, "memory", json_string(STORED));
    json_object_del(json_object_get(record, "origin"), "template"); /* and so its pin */
    return write_record(directory, record, err);
}

int record_remove(int directory, struct error *err)
{
    if (unlinkat(directory, RECORD_FILE, 0) ? errno != ENOENT : fsync(directory) != 0)
        return error_errno(err, "cannot remove the suspended session");
    sweep_directory(directory, true);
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

struct tree_search {
    const struct store *store;
    json_t *trees;
};

static int note_tree(void *context, const char *id)
{
    const struct tree_search *search = context;
    AUTO_FREE char *directory = store_path(search->store, STORE_SESSIONS, id);
    AUTO_FREE char *path = alloc_format("%s/" TREE_LINK, directory);
    char target[NAME_SIZE] = {0};
    if (readlink(path, target, sizeof(target) - 1) > 0)
        json_object_set_new(search->trees, target, json_true());
    return 0;
}

/* The trees that a running or suspended session belongs to, as keys. Exclude claims first. */
static json_t *trees_in_use(const struct store *store)
{
    struct tree_search search = {store, json_object()};
    store_each(store, STORE_SESSIONS, note_tree, &search);
    return search.trees;
}

static bool sweep_unused_ledger(const struct store *store, const json_t *in_use,
                                const char *tree_id)
{
    AUTO_FREE char *path = store_path(store, STORE_LEDGERS, tree_id);
    return !json_object_get(in_use, tree_id) && unlink(path) == 0;
}

int claims_exclude(const struct store *store)
{
    AUTO_FREE char *path = store_path(store, STORE_SESSIONS, NULL);
    AUTO_CLOSE int sessions = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return sessions < 0 || flock(sessions, LOCK_EX) ? -1 : fd_take(&sessions);
}

struct census {
    int sessions;
    size_t held;
};

static int count_if_held(void *context, const char *id)
{
    struct census *census = context;
    AUTO_CLOSE int directory = openat(census->sessions, id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    census->held += directory >= 0 && flock(directory, LOCK_EX | LOCK_NB);
    return 0;
}

size_t claims_count(int excluded)
{
    struct census census = {excluded, 0};
    directory_each(excluded, ".", count_if_held, &census);
    return census.held;
}

bool ledger_sweep(const struct store *store, const char *tree_id)
{
    AUTO_FREE char *path = store_path(store, STORE_LEDGERS, tree_id);
    if (access(path, F_OK))
        return false;
    /* Or a fork could appear behind the search while its parent goes ahead of it. */
    AUTO_CLOSE int sessions = claims_exclude(store);
    AUTO_JSON json_t *in_use = sessions < 0 ? NULL : trees_in_use(store);
    return in_use && sweep_unused_ledger(store, in_use, tree_id);
}

struct collection {
    const struct store *store;
    int sessions;
    struct buffer *report;
    const json_t *trees_in_use;
};

static int collect_session(void *context, const char *id)
{
    const struct collection *collection = context;
    AUTO_CLOSE int directory =
        openat(collection->sessions, id, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0 || flock(directory, LOCK_EX | LOCK_NB))
        return 0;
    size_t removed = sweep_directory(directory, false);
    if (unlinkat(collection->sessions, id, AT_REMOVEDIR) == 0 || removed > 0)
        buffer_format(collection->report, "what session %s left\n", id);
    return 0;
}

static int collect_ledger(void *context, const char *tree_id)
{
    const struct collection *collection = context;
    if (sweep_unused_ledger(collection->store, collection->trees_in_use, tree_id))
        buffer_format(collection->report, "the budget of fork tree %s\n", tree_id);
    return 0;
}

int store_collect(const struct store *store, struct buffer *report, struct error *err)
{
    AUTO_CLOSE int sessions = claims_exclude(store);
    if (sessions < 0)
        return errno == ENOENT ? 0 : error_errno(err, "cannot open the sessions' directory");
    struct collection collection = {store, sessions, report, NULL};
    store_each(store, STORE_SESSIONS, collect_session, &collection);
    AUTO_JSON json_t *in_use = trees_in_use(store);
    collection.trees_in_use = in_use;
    return store_each(store, STORE_LEDGERS, collect_ledger, &collection);
}
