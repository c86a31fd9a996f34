/* From a guest that stands still to one that serves requests, and `pause`. */
#include "vmm/session/core.h"
#include "vmm/session/vm.h"

void session_ready(struct session *session, const struct error *failure)
{
    struct error err;
    if (failure ||
        (session_is_first(session) && !session->was_ready && main_command_start(session, &err))) {
        session_fail(session, failure ? failure : &err);
        return;
    }
    session->state = SESSION_RUNNING;
    session->was_ready = true;
    idle_restart(session);
    session_end_operation(session, json_pack("{ss ss}", "id", session->id, "state", "running"),
                          NULL);
    fork_note_birth(session, NULL);
}

static void on_running(struct session *session, UNUSED const struct message *reply,
                       const struct error *failure)
{
    fd_close(&session->origin.diff);
    if (failure)
        session_fail(session, failure);
}

void session_run_paused(struct session *session)
{
    session->state = SESSION_STARTING;
    guest_expect(session, false);
    vm_request(session->vm, &(struct message){.type = VMM_RESUME}, on_running);
}

static void on_paused(struct session *session, UNUSED const struct message *reply,
                      const struct error *failure)
{
    if (!failure)
        session->state = SESSION_PAUSED;
    session_end_operation(session, json_pack("{ss ss}", "id", session->id, "state", "paused"),
                          failure);
}

void method_pause(struct request *request)
{
    struct session *session = request->session;
    struct error err;
    session_begin_operation(request);
    if (session->state == SESSION_PAUSED)
        on_paused(session, NULL, NULL);
    else if (session_record(session, "pause", NULL, &err))
        session_end_operation(session, NULL, &err);
    else
        vm_request(session->vm, &(struct message){.type = VMM_PAUSE}, on_paused);
}

/* It kept its connections and its clocks ran on, so the guest needs no waking. */
static void on_unpaused(struct session *session, UNUSED const struct message *reply,
                        const struct error *failure)
{
    session_ready(session, failure);
}

/* A host that is short of something for now must not cost an idle session its memory. */
static void on_woken(struct session *session, UNUSED const struct message *reply,
                     const struct error *failure)
{
    if (!failure) {
        fd_close(&session->origin.diff);
        return;
    }
    session_log(session, "cannot wake: %s", failure->text);
    session->state = SESSION_IDLE;
    session->draft = fd_take(&session->origin.diff);
    session_drop_vm(session);
    timer_start(session->proceed, 0);
    requests_fail_waiting(session, failure);
}

void session_wake(struct session *session)
{
    struct error err;
    session->busy = true;
    if (session_record(session, "wake", NULL, &err)) {
        /* It stays asleep and whole, for when there is room on the disk again. */
        session->busy = false;
        requests_fail_waiting(session, &err);
    } else if (session->state == SESSION_PAUSED && session->guest) {
        vm_request(session->vm, &(struct message){.type = VMM_RESUME}, on_unpaused);
    } else if (session->state == SESSION_PAUSED) {
        session_run_paused(session);
    } else {
        session->state = SESSION_STARTING;
        session->origin.diff = fd_take(&session->draft);
        guest_expect(session, false);
        session->vm =
            vm_restore(session, &session->origin, idle_leave(session), false, on_woken, &err);
        if (!session->vm)
            on_woken(session, NULL, &err);
    }
}
