/* Pausing a session, and waking one that is paused or idle until it serves requests. */
#include "host/supervisor/children/vm.h"
#include "host/supervisor/jobs/main_command.h"
#include "host/supervisor/life/disks.h"
#include "host/supervisor/life/operations.h"
#include "host/supervisor/life/session_guest.h"
#include "host/supervisor/life/session_vm.h"

void session_ready(struct session *session, const struct error *failure)
{
    struct error err;
    bool begins_run = session_is_first(session) && life_is_starting(session);
    if (failure || (life_row(session)->copy == COPY_CURRENT && life_outdate_copy(session, &err))) {
        session_fail(session, failure ? failure : &err);
        return;
    }
    life_end_operation(session, json_pack("{ss ss}", "id", session->id, "state", "running"), NULL);
    fork_note_start(session, NULL);
    if (begins_run && session->life.goal == GOAL_NONE)
        main_command_start(session);
}

static void on_running(void *context, UNUSED const struct message *reply,
                       const struct error *failure)
{
    struct session *session = context;
    fd_close(&session->origin.diff);
    if (failure)
        session_fail(session, failure);
}

void session_run_paused(struct session *session)
{
    session_expect_guest(session);
    vm_request(session->vm, &(struct message){.type = VMM_RESUME}, on_running);
}

static json_t *describe_paused(const struct session *session)
{
    return json_pack("{ss ss}", "id", session->id, "state", "paused");
}

static void on_paused(void *context, UNUSED const struct message *reply,
                      const struct error *failure)
{
    struct session *session = context;
    life_end_operation(session, describe_paused(session), failure);
}

void session_pause(struct session *session)
{
    life_move(session, LIFE_PAUSE);
    vm_request(session->vm, &(struct message){.type = VMM_PAUSE}, on_paused);
}

void method_pause(struct request *request)
{
    struct session *session = request->session;
    struct error err;
    if (session->state == SESSION_PAUSED) {
        request_reply(request, describe_paused(session));
    } else if (session_record(session, "pause", NULL, &err)) {
        request_fail(request, &err);
    } else {
        session->life.request = request;
        session_pause(session);
    }
}

/* It kept its connections and its clocks ran on, so the guest needs no waking. */
static void on_unpaused(void *context, UNUSED const struct message *reply,
                        const struct error *failure)
{
    struct session *session = context;
    session_ready(session, failure);
}

static void refuse_wake(struct session *session, const struct error *failure)
{
    requests_fail_waiting(session, failure);
    stop_note_failure(session, failure);
}

/* A wake can fail for a passing shortage on the host, so the session goes back to being idle. */
static void on_woken(void *context, UNUSED const struct message *reply, const struct error *failure)
{
    struct session *session = context;
    if (!failure) {
        fd_close(&session->origin.diff);
    } else if (session->life.goal == GOAL_DESTROY) {
        session_fail(session, failure);
    } else {
        session_log(session, "cannot wake: %s", failure->text);
        life_move(session, LIFE_FAILED);
        session->draft = fd_take(&session->origin.diff);
        session_drop_vm(session);
        refuse_wake(session, failure);
    }
}

/* A wake that is only to destroy the session goes ahead unrecorded: that may free a full disk. */
static int record_wake(struct session *session, struct error *err)
{
    return session_record(session, "wake", NULL, err) && session->life.goal != GOAL_DESTROY ? -1
                                                                                            : 0;
}

static void wake_idle(struct session *session)
{
    struct error err;
    uint64_t slept_ns = idle_leave(session);
    life_move(session, LIFE_WAKE);
    session->origin.diff = fd_take(&session->draft);
    if (record_wake(session, &err) == 0) {
        session_expect_guest(session);
        session->vm = session_vm_launch(session, &session->origin, disks_set(session->disks),
                                        slept_ns, false, on_woken, &err);
    }
    if (!session->vm)
        on_woken(session, NULL, &err);
}

static void unpause(struct session *session)
{
    struct error err;
    if (record_wake(session, &err)) {
        refuse_wake(session, &err);
        return;
    }
    life_move(session, LIFE_WAKE);
    if (session->guest)
        vm_request(session->vm, &(struct message){.type = VMM_RESUME}, on_unpaused);
    else
        session_run_paused(session);
}

void session_wake(struct session *session)
{
    (session->state == SESSION_IDLE ? wake_idle : unpause)(session);
}
