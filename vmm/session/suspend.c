/* Suspending: the session becomes a record and a diff in its own directory, and ends. */
#include "base/clock.h"
#include "vmm/session/core.h"
#include "vmm/session/store/record.h"
#include "vmm/session/vm.h"

static void give_up(struct session *session, const struct error *failure)
{
    struct error err = *failure;
    error_wrap(&err, "cannot suspend '%s'", session->id);
    fd_close(&session->draft);
    session_end_operation(session, NULL, &err);
}

static json_t *make_record(struct session *session)
{
    const struct tree *tree = session->tree;
    json_t *record =
        json_pack("{ss sO so so* sb ss si sI sI}", "tree", tree->id, "spec", tree->spec.document,
                  "origin", origin_note(&session->origin, false), "main",
                  session->main_job ? job_save(session->main_job) : NULL, "read_only",
                  session->read_only, "parent", session->parent_id, "cpus",
                  (int)session->origin.cpus, "memory_size", (json_int_t)session->origin.memory_size,
                  "suspended", (json_int_t)(clock_real_ns() / NS_PER_SECOND));
    if (session->main_job && tree->command)
        json_object_set(record, "command", tree->command);
    EACH_PART(save, session, record);
    return record;
}

static void on_running_again(struct session *session, UNUSED const struct message *reply,
                             const struct error *failure)
{
    if (failure)
        session_fail(session, failure);
    else
        session_end_operation(session, NULL, NULL);
}

static void on_saved(struct session *session, UNUSED const struct message *reply,
                     const struct error *failure)
{
    if (failure) {
        give_up(session, failure);
        return;
    }
    /* The record says how much output has been delivered, so no more may be after it is made. */
    struct error err;
    struct snapshot written;
    AUTO_JSON json_t *record = make_record(session);
    if (snapshot_open(&written, session->draft, &err) == 0 &&
        record_save(session->directory, record, session->draft, &err) == 0) {
        session->suspended = true;
        session_end(session, "suspended", NULL);
        return;
    }
    give_up(session, &err);
    /* The record may be there after all, and a guest that runs on would outdate it. */
    if (session->tree->volume_count > 0)
        record_remove(session->directory, &err);
    if (session->state != SESSION_ENDING) {
        session->busy = true;
        vm_request(session->vm, &(struct message){.type = VMM_RESUME}, on_running_again);
    }
}

static void save(struct session *session, const struct error *failure)
{
    struct error err;
    struct vmm_snapshot how = {.stay_paused = true, .durable = true};
    if (failure || session_record(session, "suspend", NULL, &err) ||
        vm_snapshot(session, session->directory, how, on_saved, &err))
        give_up(session, failure ? failure : &err);
}

void method_suspend(struct request *request)
{
    session_begin_operation(request);
    parts_run(request->session, HOOK_BEFORE_SLEEP, save);
}
