#include "host/state/collect.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/directory.h"
#include "base/file.h"
#include "host/audit/prune.h"
#include "host/state/claim.h"
#include "host/state/disks/tidy.h"
#include "host/state/images.h"
#include "host/state/shared_builds.h"

struct tree_search {
    const struct store *store;
    json_t *trees;
};

static int note_tree(void *context, const char *id)
{
    const struct tree_search *search = context;
    AUTO_FREE char *path = store_session_path(search->store, id, TREE_LINK);
    char target[NAME_SIZE] = {0};
    if (readlink(path, target, sizeof(target) - 1) > 0)
        json_object_set_new(search->trees, target, json_true());
    return 0;
}

/* A session that takes its share of a budget changes its record first, and then its link. */
static int note_recorded_tree(void *trees, UNUSED const char *id, const json_t *record)
{
    return json_object_set_new(trees, json_text_at(record, "tree", ""), json_true());
}

/* The trees that a running or suspended session belongs to, as keys; or NULL. `sessions` is from
 * claims_exclude(). */
static json_t *trees_in_use(const struct store *store, int sessions, struct error *err)
{
    AUTO_JSON json_t *trees = json_object();
    if (directory_each_or_fail(sessions, ".", note_tree, &(struct tree_search){store, trees}, err))
        return NULL;
    return json_incref(trees);
}

static bool sweep_unused_ledger(const struct store *store, const json_t *in_use,
                                const char *tree_id)
{
    AUTO_FREE char *path = store_path(store, STORE_LEDGERS, tree_id);
    return !json_object_get(in_use, tree_id) && unlink(path) == 0;
}

bool ledger_sweep(const struct store *store, const char *tree_id)
{
    AUTO_FREE char *path = store_path(store, STORE_LEDGERS, tree_id);
    if (access(path, F_OK))
        return false;
    /* Otherwise the search could miss both a new fork and its parent, if that ends meanwhile. */
    AUTO_CLOSE int sessions = claims_exclude(store);
    AUTO_JSON json_t *in_use =
        sessions < 0 ? NULL : trees_in_use(store, sessions, &(struct error){0});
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
    size_t removed = record_sweep(directory, false);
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

struct draft_sweep {
    int directory;
    struct buffer *report;
};

static int collect_draft(void *context, const char *name)
{
    const struct draft_sweep *sweep = context;
    if (strstr(name, FILE_DRAFT_PREFIX) != name)
        return 0;
    AUTO_CLOSE int fd = openat(sweep->directory, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && fd_try_lock(fd) == 0 && unlinkat(sweep->directory, name, 0) == 0)
        buffer_format(sweep->report, "an unfinished file\n");
    return 0;
}

static void collect_drafts(const struct store *store, const char *kind, struct buffer *report)
{
    AUTO_FREE char *path = store_path(store, kind, NULL);
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    directory_each(directory, ".", collect_draft, &(struct draft_sweep){directory, report});
}

static int collect_sessions(const struct store *store, struct buffer *report, struct error *err)
{
    AUTO_CLOSE int sessions = claims_exclude(store);
    if (sessions < 0)
        return errno == ENOENT ? 0 : error_errno(err, "cannot open the sessions' directory");
    struct collection collection = {store, sessions, report, NULL};
    store_each(store, STORE_SESSIONS, collect_session, &collection);
    AUTO_JSON json_t *in_use = trees_in_use(store, sessions, err);
    if (!in_use)
        return -1;
    record_each(store, note_recorded_tree, in_use);
    collection.trees_in_use = in_use;
    return store_each(store, STORE_LEDGERS, collect_ledger, &collection);
}

int store_collect(const struct store *store, struct buffer *report, struct error *err)
{
    collect_drafts(store, STORE_SNAPSHOTS, report);
    collect_drafts(store, STORE_VOLUMES, report);
    images_collect(store, report);
    shared_builds_collect(store, report);
    return collect_sessions(store, report, err) || layers_tidy(store, report, err) < 0 ? -1 : 0;
}

struct pruning {
    const struct store *store;
    int logs;
    uint64_t until_ns;
    struct buffer *report;
};

/* A session that is running or suspended has a directory, and will add to its log. */
static int prune_log(void *context, const char *file)
{
    const struct pruning *pruning = context;
    const char *suffix = strrchr(file, '.');
    if (!suffix || strcmp(suffix, ".jsonl") != 0)
        return 0;
    AUTO_FREE char *id = alloc_format("%.*s", (int)(suffix - file), file);
    AUTO_FREE char *session = store_path(pruning->store, STORE_SESSIONS, id);
    AUTO_CLOSE int no_claims = claims_exclude(pruning->store);
    if (access(session, F_OK) && errno == ENOENT &&
        audit_prune(pruning->logs, id, pruning->until_ns))
        buffer_format(pruning->report, "the audit log of %s\n", id);
    return 0;
}

int store_prune_logs(const struct store *store, uint64_t age_ms, struct buffer *report,
                     struct error *err)
{
    uint64_t now = clock_real_ns();
    AUTO_FREE char *path = store_path(store, STORE_AUDIT, NULL);
    AUTO_CLOSE int logs = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (logs < 0)
        return errno == ENOENT ? 0 : error_errno(err, "cannot open '%s'", path);
    struct pruning pruning = {store, logs, now - MIN(age_ms, now / NS_PER_MS) * NS_PER_MS, report};
    return audit_note_pruning(logs, pruning.until_ns, err)
               ? -1
               : directory_each(logs, ".", prune_log, &pruning);
}
