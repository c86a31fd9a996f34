/* The last move of a session's life. */
#include "base/alloc.h"
#include "host/supervisor/jobs/job.h"
#include "host/supervisor/life/disks.h"
#include "host/supervisor/life/operations.h"
#include "host/supervisor/life/recorder.h"
#include "host/supervisor/life/session_vm.h"
#include "host/supervisor/life/store_sync.h"

/* Ending cannot be refused, so a record that cannot be written is only reported. */
static void record_end(struct session *session, const char *reason, const struct error *failure)
{
    struct error err;
    if (!session->audit)
        return;
    json_t *details =
        json_pack("{ss ss*}", "reason", reason, "cause", failure ? failure->text : NULL);
    if ((session_record(session, "end", details, &err) ||
         (session->life.step == STEP_SUSPENDED && audit_sync(session->audit, &err))) &&
        !failure)
        session_log(session, "%s", err.text);
}

void session_note_failure(struct session *session, const struct error *failure)
{
    if (session->life.failure)
        return;
    session->life.failure = NEW(struct error);
    *session->life.failure = *failure;
}

void session_end(struct session *session, enum life_event event, const char *reason,
                 const struct error *failure)
{
    if (session->state == SESSION_ENDING)
        return;
    life_move(session, event);
    struct error why;
    error_set(&why, "session '%s' was %s", session->id,
              session->life.step == STEP_SUSPENDED ? "suspended" : "stopped");
    if (failure) {
        why = *failure;
        session_note_failure(session, &why);
    }

    store_sync_cancel_fetch(session);
    fork_cancel(session, &why);
    rollback_cancel(session);
    recorder_cancel(session);
    session_drop_vm(session);
    disks_end(session);
    jobs_end(session, NULL, &why);
    life_end_operation(session, NULL, &why);
    requests_fail_waiting(session, &why);
    fork_note_start(session, &why);
    record_end(session, reason, failure);
}

void session_fail(struct session *session, const struct error *why)
{
    if (session->state == SESSION_ENDING)
        return;
    if (session_is_first(session))
        session->tree->status = STATUS_FAILED;
    if (session_is_first(session) && life_is_starting(session))
        tree_log(session->tree, "%s", why->text);
    else if (!session->batch)
        session_log(session, "%s", why->text);
    session_end(session, session->life.goal == GOAL_DESTROY ? LIFE_DESTROY : LIFE_CRASH, "failure",
                why);
}
