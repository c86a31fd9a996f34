/* How a module (ask/, page/, network/, cdp/, person/) adds methods to a session and follows its
 * life. The core reaches a module only through these hooks. module_list.c is the one list of
 * modules. */
#pragma once

#include "host/supervisor/rpc/request.h"

/* A module's work in the throw-away VM of the working-set recorder (life/recorder.h). */
struct exercise {
    struct session *session;
    struct vm *vm;
    struct channel *channel; /* the module's, to that guest; the recorder frees it */
    /* Call when the work is over, however it went. A second call does no harm. */
    void (*done)(struct session *session);
};

/* Every member is optional. An asynchronous hook calls `done` exactly once, at once or later,
 * unless `guest_lost` or `destroy` comes first: then it must not. */
struct module {
    const struct method *methods; /* ends with a NULL name; see request.h */
    /* For methods that are rows of a table of the module's own. NULL if it has none by that name.
     */
    const struct method *(*find_method)(const char *name);

    /* Before the first session. `record` is what it was suspended with, or NULL. */
    int (*tree_start)(struct tree *tree, const json_t *record, struct error *err);
    /* After the last, even if tree_start failed or was not reached. */
    void (*tree_end)(struct tree *tree);

    /* `parent` is NULL for the first. `destroy` follows even if this failed or never ran. */
    int (*create)(struct session *session, struct session *parent, struct error *err);
    void (*destroy)(struct session *session);

    /* Before the tree's first VM is made. A failure stops the start, and leaves a suspended session
     * as it was. */
    void (*before_start)(struct session *session, step_done *done);
    /* Each time the guest has confirmed a wake (boot, restore, fork, idle, rollback), before any
     * request is served. Jobs and session_connect() work. A failure ends the session. */
    void (*prepare)(struct session *session, step_done *done);
    /* Before the VM is saved to idle or suspend. If this or the saving fails, the guest runs on,
     * and `prepare` is not called again. */
    void (*before_sleep)(struct session *session, step_done *done);
    /* Adds to the record of a session that is being suspended, under a key of its own. */
    void (*save)(struct session *session, json_t *record);
    /* The VM is going (idle, suspend, rollback, end; `state` says IDLE, STARTING or ENDING), and
     * every stream to it. Answer or fail the requests that waited on it. It may be called twice in
     * a row. */
    void (*guest_lost)(struct session *session);

    /* Whether something is going on, apart from requests, that idling would break. */
    bool (*is_active)(const struct session *session);
    /* Whether the request has to wait. Call requests_release() when that may have changed. */
    bool (*holds)(const struct request *request);
    /* `read_only` has just been lifted. */
    void (*promoted)(struct session *session);
    /* Last before `count` forks are made, so it may charge for them. The error goes to the caller
     * as it is, and that may be an agent. */
    int (*admit_fork)(const struct request *request, size_t count, struct error *err);
    /* Adds to the result of `about`, which a planner reads. */
    void (*about)(json_t *about);
    /* Adds to what `inspect` shows the operator. */
    void (*inspect)(const struct session *session, json_t *out);

    /* For making a template. Of these, only the first module that has the hook is used. */

    /* Starts the browser, for a snapshot that asks to wait for it. */
    void (*warm_up)(struct session *session, request_answered *answered, void *context);
    /* Whether the guest has something whose pages belong in the working set's last stage. */
    bool (*has_exercise)(const struct session *session);
    /* Makes a throw-away copy of the guest touch those pages. */
    int (*exercise)(struct exercise *exercise, struct error *err);
};

/* The rest is for the core. */

extern const struct module *const modules[]; /* ends with NULL */

/* Calls a hook that needs no answer, on each module that has it. */
#define EACH_MODULE(hook, ...)                                      \
    for (const struct module *const *each = modules; *each; each++) \
        if ((*each)->hook)                                          \
    (*each)->hook(__VA_ARGS__)

/* Runs an asynchronous hook of each module in turn. `then` gets the first failure, or none. */
void modules_run(struct session *session, enum module_hook hook, step_done *then);
bool modules_hold(const struct request *request);
int modules_admit_fork(const struct request *request, size_t count, struct error *err);
void modules_warm_up(struct session *session, request_answered *answered, void *context);
/* NULL if none has one for this guest. */
const struct module *module_with_exercise(const struct session *session);
