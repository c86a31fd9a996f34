/* A running session's named snapshots: making one, and going back to one. */
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "host/spec/spec_login.h"
#include "host/state/snapshots.h"
#include "host/supervisor/children/guest.h"
#include "host/supervisor/children/vm.h"
#include "host/supervisor/jobs/job.h"
#include "host/supervisor/life/disks.h"
#include "host/supervisor/life/operations.h"
#include "host/supervisor/life/recorder.h"
#include "host/supervisor/life/session_guest.h"
#include "host/supervisor/life/session_vm.h"
#include "host/supervisor/module.h"
#include "host/supervisor/tenancy.h"

#define WARM_UP_MS 5000

static const char *const waits[] = {"browser", NULL};

const struct field snapshot_params[] = {
    {.key = "name", .kind = FIELD_TEXT, .required = true},
    {.key = "flat", .kind = FIELD_BOOL},
    {.key = "wait", .kind = FIELD_CHOICE, .choices = waits},
    {0},
};

const struct field rollback_params[] = {
    {.key = "snapshot", .kind = FIELD_TEXT, .required = true},
    {0},
};

static int check_new_snapshot(const struct session *session, const char *name, struct error *err)
{
    if (name_check("snapshot", name, err))
        return -1;
    if (snapshots_name_taken(&session->tree->store, name))
        return error_set(err, "the name '%s' is in use by a snapshot", name);
    if (strchr(session->origin.image_name, '/'))
        return error_set(err, "a snapshot needs an image with a name, and this one is a path");
    return 0;
}

static bool is_template(const struct session *session, const json_t *params)
{
    return json_true_at(params, "flat") || session->origin.template <0;
}

static void publish(struct session *session, const struct error *failure)
{
    const char *name = json_text_at(session->life.request->params, "name", "");
    AUTO_CLOSE int draft = fd_take(&session->draft);
    AUTO_CLOSE int directory = -1;
    struct snapshot written;
    struct error err;
    if (failure)
        err = *failure;
    if (failure || snapshot_open(&written, draft, &err) ||
        (directory = store_directory(&session->tree->store, STORE_SNAPSHOTS, &err)) < 0 ||
        file_publish(draft, directory, name, false, &err)) {
        error_wrap(&err, "cannot make snapshot '%s'", name);
        life_end_operation(session, NULL, &err);
        return;
    }
    const char *kind = written.header.kind == SNAPSHOT_TEMPLATE ? "template" : "diff";
    life_end_operation(session, json_pack("{ss ss}", "name", name, "kind", kind), NULL);
}

static void on_written(void *context, UNUSED const struct message *reply,
                       const struct error *failure)
{
    struct session *session = context;
    struct error err;
    if (failure || disks_commit(session, &err))
        publish(session, failure ? failure : &err);
    else
        recorder_start(session, publish);
}

/* Other requests may have changed the session meanwhile, so this one is queued again. */
static void on_browser_ready(void *context, UNUSED const json_t *result, const char *failure)
{
    struct request *request = context;
    if (failure) {
        request_refuse(request, RPC_FAILED, "the browser did not start: %s", failure);
        return;
    }
    request->waiting = true;
    timer_start(request->session->proceed, 0);
}

static void save(struct session *session)
{
    struct error err;
    const json_t *params = session->life.request->params;
    const char *name = json_text_at(params, "name", "");
    struct vmm_snapshot how = {.flat = is_template(session, params), .durable = true};
    AUTO_CLOSE int directory = store_directory(&session->tree->store, STORE_SNAPSHOTS, &err);
    if (directory < 0 ||
        session_record(session, "snapshot", json_pack("{ss}", "name", name), &err) ||
        session_vm_snapshot(session, directory, how, on_written, &err))
        life_end_operation(session, NULL, &err);
}

static void on_warmed_up(void *session, UNUSED const struct error *failure)
{
    save(session);
}

/* The guest's answer also shows that it has forgotten the job. One that has failed to run it may be
 * stuck, and only makes a slower template. */
static void on_first_command(void *context, const struct job_result *result)
{
    struct session *session = context;
    if (session->state == SESSION_ENDING)
        return;
    if (result->failure)
        save(session);
    else
        guest_link_warm_up(session->guest, on_warmed_up);
}

/* A first command reads the image's loader and shell into the page cache, and fills the kernel's
 * pools. Done before a template is made, that is shared by all its sessions. */
static bool start_warming_up(struct session *session)
{
    if (session->state != SESSION_RUNNING || session_guest_is_older(session))
        return false;
    AUTO_JSON json_t *arguments = json_pack("[s]", "true");
    struct job_plan plan = {.arguments = arguments,
                            .most_captured = KIB,
                            .deadline_ms = WARM_UP_MS,
                            .done = on_first_command,
                            .context = session};
    return job_start(session, &plan, &(struct error){0});
}

void method_snapshot(struct request *request)
{
    struct session *session = request->session;
    const char *name = json_text_at(request->params, "name", "");
    struct error err;
    if (check_new_snapshot(session, name, &err)) {
        request_fail(request, &err);
        return;
    }
    if (json_object_del(request->params, "wait") == 0) {
        modules_warm_up(session, on_browser_ready, request);
        return;
    }
    life_begin_operation(request, LIFE_SNAPSHOT);
    if (!is_template(session, request->params) || !start_warming_up(session))
        save(session);
}

/* The VM that will replace the session's. The old one keeps running until this one is restored. */
struct rollback {
    struct origin origin;
    struct disks *disks;
    struct vm *vm;
};

void rollback_cancel(struct session *session)
{
    if (!session->rollback)
        return;
    session_vm_destroy(session, session->rollback->vm);
    origin_close(&session->rollback->origin);
    disks_free(session->rollback->disks);
    tidier_schedule(session->tree);
    free(session->rollback);
    session->rollback = NULL;
}

static void refuse_rollback(struct session *session, const struct error *failure)
{
    struct error err = *failure;
    error_wrap(&err, "cannot roll back");
    rollback_cancel(session);
    life_end_operation(session, NULL, &err);
}

static int take_volumes_back(struct session *session, struct error *err)
{
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    if (!volumes_follow(session))
        return 0;
    return layers_lock(&layers, &session->tree->store, err)
               ? -1
               : volumes_move(session, session->rollback->disks, &layers, err);
}

static void on_restored(void *context, UNUSED const struct message *reply,
                        const struct error *failure)
{
    struct session *session = context;
    struct error err;
    const char *name = json_text_at(session->life.request->params, "snapshot", "");
    if (failure || session_record(session, "rollback", json_pack("{ss}", "name", name), &err) ||
        take_volumes_back(session, &err)) {
        refuse_rollback(session, failure ? failure : &err);
        return;
    }
    life_move(session, LIFE_DONE);
    session_drop_vm(session);
    error_set(&err, "session '%s' was rolled back", session->id);
    jobs_end(session, session->main_job, &err);
    if (session->state == SESSION_ENDING)
        return;

    origin_close(&session->origin);
    session->origin = session->rollback->origin;
    session->vm = session->rollback->vm;
    vm_set_standby(session->vm, false);
    struct disks *former = session->disks;
    session->disks = session->rollback->disks;
    *session->rollback = (struct rollback){.origin = ORIGIN_NONE, .disks = former};
    rollback_cancel(session);
    session_run_paused(session);
}

void method_rollback(struct request *request)
{
    struct session *session = request->session;
    const char *name = json_text_at(request->params, "snapshot", "");
    struct rollback *rollback = session->rollback = NEW(struct rollback);
    struct error err;
    rollback->origin = ORIGIN_NONE;
    life_begin_operation(request, LIFE_ROLLBACK);
    if (origin_of_snapshot(&rollback->origin, &session->tree->store, name, &err) ||
        origin_check_baseline(&rollback->origin, session->tree->spec.cpu_baseline, &err) ||
        origin_check_login(&rollback->origin, &session->tree->store,
                           spec_login(&session->tree->spec), &err) ||
        tenancy_admit_machine(session->tree, &rollback->origin, &err) ||
        disks_for_rollback(session, &rollback->origin, &rollback->disks, &err) ||
        !(rollback->vm = session_vm_launch(session, &rollback->origin, disks_set(rollback->disks),
                                           0, true, on_restored, &err)))
        refuse_rollback(session, &err);
    else
        vm_set_standby(rollback->vm, true);
}
