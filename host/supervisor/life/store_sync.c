#include "host/supervisor/life/store_sync.h"

#include <sys/mman.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "host/state/disks/tidy.h"
#include "host/state/record.h"
#include "host/supervisor/life/operations.h"
#include "host/supervisor/remote/lease.h"
#include "host/supervisor/remote/templates.h"

#define HURRY_MS 3000

/* In memory that is shared with the child. */
struct outcome {
    struct error failure;
    bool may_hold_lease;
};

struct store_sync {
    struct session *session;
    struct outcome *outcome;
    struct child *child; /* until it has exited */
    step_done *done;     /* of the child's work */
    struct timer *deadline;
    bool settling;
};

static struct lease lease_of(const struct session *session)
{
    return (struct lease){&session->tree->store, &session->tree->spec.store, session->id,
                          session->directory};
}

static void on_child_exit(void *context, int status)
{
    struct store_sync *sync = context;
    struct error failure = sync->outcome->failure;
    child_release(sync->child);
    sync->child = NULL;
    timer_start(sync->session->proceed, 0);
    if (sync->done)
        sync->done(sync->session, status ? &failure : NULL);
}

static void on_deadline(void *context)
{
    struct store_sync *sync = context;
    if (!sync->child)
        return;
    child_kill(sync->child);
    error_set(&sync->outcome->failure, "it does not answer");
}

static struct store_sync *store_sync_of(struct session *session)
{
    if (!session->store_sync) {
        struct store_sync *sync = session->store_sync = NEW(struct store_sync);
        sync->session = session;
        sync->deadline = timer_new(session->tree->loop, on_deadline, sync);
    }
    return session->store_sync;
}

static void run_in_child(struct session *session, int (*work)(void *sync), step_done *done)
{
    struct store_sync *sync = store_sync_of(session);
    struct error err;
    void *shared = sync->outcome ? sync->outcome
                                 : mmap(NULL, sizeof(struct outcome), PROT_READ | PROT_WRITE,
                                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) {
        error_errno(&err, "cannot start the transfer");
    } else {
        sync->outcome = shared;
        sync->done = done;
        error_set(&sync->outcome->failure, "the transfer was killed");
        sync->child = child_fork(&session->tree->children, work, session->directory, on_child_exit,
                                 sync, &err);
    }
    if (!sync->child)
        done(session, &err);
}

static bool needs_lease(const struct tree *tree)
{
    return tree->plan->resume || (tree->spec.name && tree->spec.suspend_on_exit);
}

static bool lacks_template(const struct session *session)
{
    const struct tree *tree = session->tree;
    struct snapshot cached;
    if (!tree->spec.from || record_exists(session->directory))
        return false;
    return origin_open_snapshot(&cached, &tree->store, tree->spec.from, &(struct error){0}) ||
           close(cached.fd);
}

static int fetch(void *context)
{
    const struct store_sync *sync = context;
    const struct session *session = sync->session;
    const struct tree *tree = session->tree;
    struct lease lease = lease_of(session);
    struct error *err = &sync->outcome->failure;
    unsigned flags = (tree->plan->resume ? 0 : LEASE_MAY_BE_NEW) |
                     (tree->plan->take_over ? LEASE_FORCE : 0) |
                     (tree->plan->destroy ? LEASE_ONLY_OWN : 0);
    sync->outcome->may_hold_lease = needs_lease(tree);
    if (needs_lease(tree) && lease_take(&lease, &tree->spec, flags, err)) {
        sync->outcome->may_hold_lease = false;
        return 1;
    }
    AUTO_BUCKET struct bucket bucket = BUCKET_NONE;
    return lacks_template(session) && (bucket_open(&bucket, &tree->store, lease.settings, err) ||
                                       template_fetch_named(&bucket, tree->spec.from, err));
}

void store_sync_fetch(struct session *session, step_done *done)
{
    if (session->tree->spec.store.document &&
        (needs_lease(session->tree) || lacks_template(session)))
        run_in_child(session, fetch, done);
    else
        done(session, NULL);
}

void store_sync_cancel_fetch(struct session *session)
{
    struct store_sync *sync = session->store_sync;
    if (!sync || !sync->child)
        return;
    sync->done = NULL;
    child_kill(sync->child);
}

void store_sync_hurry(struct session *session)
{
    struct store_sync *sync = session->store_sync;
    if (sync && !timer_running(sync->deadline))
        timer_start(sync->deadline, clock_scaled(HURRY_MS));
}

static int settle(void *context)
{
    const struct store_sync *sync = context;
    struct lease lease = lease_of(sync->session);
    bool removed = life_row(sync->session)->copy == COPY_REMOVED;
    /* A disk that is down to one file is sent with no copy. */
    if (!removed && sync->session->tree->disks)
        layers_tidy(lease.store, NULL, &(struct error){0});
    return (removed ? lease_remove : lease_give_back)(&lease, &sync->outcome->failure) != 0;
}

/* The record is removed last: until then it says which version of the session this host had, and
 * where a second try has to look. */
static void on_settled(struct session *session, const struct error *failure)
{
    struct tree *tree = session->tree;
    enum life_copy copy = life_row(session)->copy;
    struct error err;
    if (failure) {
        err = *failure;
        error_wrap(&err,
                   copy == COPY_REPLACED  ? "'%s' is suspended on this host alone"
                   : copy == COPY_REMOVED ? "'%s' is still in the store, so destroy it again"
                                          : "this host may still hold the store's lease on '%s'",
                   session->id);
    } else if (copy != COPY_REMOVED || record_remove(session->directory, &err) == 0) {
        return;
    }
    tree_log(tree, "%s", err.text);
    if (copy != COPY_CURRENT || tree->status == 0)
        tree->status = STATUS_FAILED;
    session_note_failure(session, &err);
}

/* After a crash this host goes on holding the lease, so that no other host mistakes the old copy
 * for the newest. */
static bool has_work_in_store(const struct session *session)
{
    const struct store_sync *sync = session->store_sync;
    enum life_copy copy = life_row(session)->copy;
    if (!session->tree->spec.store.document || copy == COPY_OUTDATED)
        return false;
    if (copy == COPY_REPLACED)
        return true;
    if (!sync->outcome || !sync->outcome->may_hold_lease)
        return false;
    AUTO_JSON json_t *record = record_load(&session->tree->store, session->id, &(struct error){0});
    return copy == COPY_REMOVED || !record_has_crashed(record);
}

bool store_sync_settle(struct session *session)
{
    struct store_sync *sync = store_sync_of(session);
    if (!sync->child && !sync->settling) {
        sync->settling = true;
        if (has_work_in_store(session))
            run_in_child(session, settle, on_settled);
        else
            on_settled(session, NULL);
    }
    if (sync->child)
        return false;
    if (sync->outcome)
        munmap(sync->outcome, sizeof(struct outcome));
    timer_free(sync->deadline);
    free(sync);
    session->store_sync = NULL;
    return true;
}
