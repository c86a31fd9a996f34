/* Suspending: the session becomes a record and a diff in its own directory, and ends. */
#include "base/alloc.h"
#include "base/clock.h"
#include "host/state/record.h"
#include "host/supervisor/children/vm.h"
#include "host/supervisor/jobs/job.h"
#include "host/supervisor/life/disks.h"
#include "host/supervisor/life/flush.h"
#include "host/supervisor/life/operations.h"
#include "host/supervisor/life/session_vm.h"
#include "host/supervisor/module.h"

/* The state of the latest attempt. */
struct suspension {
    bool flushed;
    struct error failure;
};

static void give_up(struct session *session, const struct error *failure)
{
    fd_close(&session->draft);
    life_move(session, LIFE_FAILED);
    stop_note_failure(session, failure);
}

json_t *session_describe_record(const struct session *session)
{
    const struct tree *tree = session->tree;
    return json_pack("{ss sO sO? so sb ss sO si sI}", "tree", tree->id, "spec", tree->spec.document,
                     "from", tree->first_from, "origin", origin_note(&session->origin, false),
                     "read_only", session->read_only, "parent", session->parent_id, "ancestors",
                     session->ancestors, "cpus", (int)session->origin.cpus, "memory_size",
                     (json_int_t)session->origin.memory_size);
}

static json_t *make_record(struct session *session)
{
    json_t *record = session_describe_record(session);
    json_object_update_new(record, json_pack("{sI so* sb sb}", "suspended",
                                             (json_int_t)(clock_real_ns() / NS_PER_SECOND), "main",
                                             session->main_job ? job_save(session->main_job) : NULL,
                                             "has_jobs", !LIST_EMPTY(&session->jobs), "flushed",
                                             session->suspension->flushed));
    if (session->main_job && session->tree->command)
        json_object_set(record, "command", session->tree->command);
    volumes_write_record(session, record);
    EACH_MODULE(save, session, record);
    return record;
}

/* The record says how much output has been delivered, so none may be delivered after this. */
static int commit(struct session *session, struct error *err)
{
    struct snapshot written;
    AUTO_JSON json_t *record = make_record(session);
    if (session->life.goal == GOAL_DESTROY)
        return error_set(err, "it is being destroyed");
    return snapshot_open(&written, session->draft, err) || disks_commit(session, err) ||
                   record_save(session->directory, record, session->draft, err)
               ? -1
               : 0;
}

/* record_save() can fail in the flush, after the new record has replaced the old. */
static bool is_saved_after_all(const struct session *session)
{
    AUTO_JSON json_t *record = record_load(&session->tree->store, session->id, &(struct error){0});
    return record && !record_has_crashed(record);
}

static void on_running_again(void *context, UNUSED const struct message *reply,
                             const struct error *failure)
{
    struct session *session = context;
    if (failure)
        session_fail(session, failure);
    else
        give_up(session, &session->suspension->failure);
}

static void on_saved(void *context, UNUSED const struct message *reply, const struct error *failure)
{
    struct session *session = context;
    struct error *err = &session->suspension->failure;
    if (failure) {
        give_up(session, failure);
    } else if (commit(session, err) == 0) {
        volumes_rest_at_record(session);
        session_end(session, LIFE_DONE, "suspended", NULL);
    } else if (is_saved_after_all(session) && life_outdate_copy(session, &(struct error){0})) {
        /* The saved copy cannot be marked as outdated, so the guest must not run past it. */
        session->tree->status = STATUS_FAILED;
        session_log(session, "%s", err->text);
        session_end(session, LIFE_DONE, "suspended", err);
    } else {
        vm_request(session->vm, &(struct message){.type = VMM_RESUME}, on_running_again);
    }
}

static void save(struct session *session, bool flushed)
{
    struct error err;
    struct vmm_snapshot how = {.stay_paused = true, .durable = true};
    session->suspension->flushed = flushed;
    if (session_record(session, "suspend", NULL, &err) ||
        session_vm_snapshot(session, session->directory, how, on_saved, &err))
        give_up(session, &err);
}

static void flush(struct session *session, const struct error *failure)
{
    if (failure)
        give_up(session, failure);
    else if (volumes_follow(session))
        flush_volumes(session, save);
    else
        save(session, true);
}

void suspend_begin(struct session *session)
{
    if (!session->suspension)
        session->suspension = NEW(struct suspension);
    life_move(session, LIFE_SUSPEND);
    modules_run(session, HOOK_BEFORE_SLEEP, flush);
}
