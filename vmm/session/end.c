/* The ways in which a session ends. */
#include <string.h>

#include "base/alloc.h"
#include "vmm/session/core.h"
#include "vmm/session/rehearsal.h"
#include "vmm/session/store/record.h"

/* Ending cannot be refused, so a record that cannot be written is only reported. */
static void record_end(struct session *session, const char *reason, const struct error *failure)
{
    struct error err;
    if (!session->audit)
        return;
    json_t *details =
        json_pack("{ss ss*}", "reason", reason, "cause", failure ? failure->text : NULL);
    if ((session_record(session, "end", details, &err) ||
         (session->suspended && audit_sync(session->audit, &err))) &&
        !failure)
        session_log(session, "%s", err.text);
}

void session_end(struct session *session, const char *reason, const struct error *failure)
{
    if (session->state == SESSION_ENDING)
        return;
    session->state = SESSION_ENDING;
    struct error why;
    if (failure) {
        why = *failure;
        session->failure = NEW(struct error);
        *session->failure = why;
    } else {
        error_set(&why, "session '%s' was %s", session->id,
                  session->suspended ? "suspended" : "stopped");
    }

    fork_cancel(session, &why);
    rollback_cancel(session);
    rehearsal_cancel(session);
    session_drop_vm(session);
    jobs_end(session, NULL, &why);
    if (!session->suspended)
        session_end_operation(session, NULL, &why);
    requests_fail_waiting(session, &why);
    fork_note_birth(session, &why);
    record_end(session, reason, failure);

    /* What it was resumed from is its last good state, so only a deliberate end removes that. */
    struct error err;
    if (!failure && !session->suspended && session->was_ready &&
        record_remove(session->directory, &err))
        session_log(session, "%s", err.text);
    timer_start(session->proceed, 0);
}

void session_fail(struct session *session, const struct error *why)
{
    if (session->state == SESSION_ENDING)
        return;
    if (session_is_first(session))
        session->tree->status = STATUS_FAILED;
    if (session_is_first(session) && !session->was_ready)
        tree_log(session->tree, "%s", why->text);
    else if (!session->birth)
        session_log(session, "%s", why->text);
    session_end(session, "failure", why);
}

static void on_exit_answered(void *context, UNUSED const json_t *result, const char *failure)
{
    struct error err;
    if (!failure)
        return;
    error_set(&err, "%s", failure);
    session_fail(context, &err);
}

void session_exit(struct session *session, const char *reason, bool keep)
{
    if (session->exit_reason || session->state == SESSION_ENDING)
        return;
    session->exit_reason = reason;
    bool has_state = session->was_ready || session->state == SESSION_PAUSED;
    if (has_state && (keep || session->tree->volume_count > 0))
        request_internally(session, keep ? "suspend" : "shut_down", NULL, on_exit_answered,
                           session);
    else
        session_end(session, reason, NULL);
}

static void on_shut_down(struct session *session, const struct error *failure)
{
    session_end_operation(session, json_object(), failure);
    session_end(session, session->exit_reason, NULL);
}

void method_shut_down(struct request *request)
{
    session_begin_operation(request);
    guest_shut_down(request->session, on_shut_down);
}
