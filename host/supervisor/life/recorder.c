#include "host/supervisor/life/recorder.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "host/supervisor/children/guest.h"
#include "host/supervisor/children/vm.h"
#include "host/supervisor/jobs/job_command.h"
#include "host/supervisor/life/disks.h"
#include "host/supervisor/life/session_vm.h"
#include "host/supervisor/module.h"

#define DEADLINE_MS 5000 /* for each stage */
#define JOB_ID UINT32_MAX

/* Its callbacks get the session, which stays until the VM has been reaped. */
struct recorder {
    step_done *done;
    off_t draft_size;
    struct vm *vm;
    struct disk_set disks;
    struct guest_link *guest;
    struct buffer console;          /* never shown */
    const struct module *exerciser; /* or NULL */
    struct exercise exercise;
    struct timer *deadline;
    bool restored;
    enum {
        CHANGING_STAGE, /* the VMM is working on a request */
        WAKING,
        RUNNING_JOB,
        EXERCISING,
    } stage;
};

static void destroy_vm(struct session *session)
{
    struct recorder *recorder = session->recorder;
    timer_stop(recorder->deadline);
    channel_free(recorder->exercise.channel);
    guest_link_free(recorder->guest);
    session_vm_destroy(session, recorder->vm);
    recorder->exercise.channel = NULL;
    recorder->guest = NULL;
    recorder->vm = NULL;
}

void recorder_cancel(struct session *session)
{
    struct recorder *recorder = session->recorder;
    if (!recorder)
        return;
    destroy_vm(session);
    timer_free(recorder->deadline);
    disk_set_close(&recorder->disks);
    buffer_free(&recorder->console);
    free(recorder);
    session->recorder = NULL;
}

/* Only once the VMM has gone, and can no longer write to the draft. */
static void conclude(struct session *session)
{
    step_done *done = session->recorder->done;
    struct snapshot draft;
    struct error err;
    /* The header is written last, so a working set that is half there can be cut off again. */
    bool lacks_set = snapshot_open(&draft, session->draft, &err) || !draft.header.working_set_count;
    if (lacks_set && ftruncate(session->draft, session->recorder->draft_size))
        session_log(session, "cannot remove a template's unfinished working set");
    recorder_cancel(session);
    done(session, NULL);
}

static void on_reaped(void *context)
{
    struct session *session = context;
    session_vm_reaped(session);
    if (session->recorder)
        conclude(session);
}

/* After success and failure alike. */
static void finish(struct session *session)
{
    bool is_running = vm_pid(session->recorder->vm);
    destroy_vm(session);
    if (!is_running)
        conclude(session);
}

static void on_lost(void *session, UNUSED const struct error *why)
{
    finish(session);
}

/* Sends a VMM_MARK or a VMM_RECORD, whose last descriptor is the pagemap. */
static void end_stage(struct session *session, struct message request, vm_done *next)
{
    struct recorder *recorder = session->recorder;
    AUTO_CLOSE int pagemap = vm_open_pagemap(recorder->vm, &(struct error){0});
    request.fds[request.fd_count++] = pagemap;
    recorder->stage = CHANGING_STAGE;
    timer_start(recorder->deadline, clock_scaled(DEADLINE_MS));
    if (pagemap < 0)
        finish(session);
    else
        vm_request(recorder->vm, &request, next);
}

static void on_recorded(void *session, UNUSED const struct message *reply,
                        UNUSED const struct error *failure)
{
    finish(session);
}

static void record(struct session *session)
{
    end_stage(session, (struct message){.type = VMM_RECORD, .fds = {session->draft}, .fd_count = 1},
              on_recorded);
}

static void on_exercised(struct session *session)
{
    if (session->recorder->stage == EXERCISING)
        record(session);
}

static void run_exercise(void *context, UNUSED const struct message *reply,
                         const struct error *failure)
{
    struct session *session = context;
    struct recorder *recorder = session->recorder;
    recorder->stage = EXERCISING;
    recorder->exercise =
        (struct exercise){.session = session, .vm = recorder->vm, .done = on_exercised};
    if (failure)
        finish(session);
    else if (recorder->exerciser->exercise(&recorder->exercise, &(struct error){0}))
        record(session);
}

static void on_guest_message(void *context, const struct message *message)
{
    struct session *session = context;
    bool job_is_over = message->type == GUEST_EXITED || message->type == GUEST_NOT_RUN;
    if (session->recorder->stage != RUNNING_JOB || !job_is_over)
        return;
    session->recorder->exerciser = module_with_exercise(session);
    if (session->recorder->exerciser)
        end_stage(session, (struct message){.type = VMM_MARK}, run_exercise);
    else
        record(session);
}

static void run_job(void *context, UNUSED const struct message *reply, const struct error *failure)
{
    struct session *session = context;
    AUTO_JSON json_t *arguments = json_pack("[s]", "true");
    AUTO_JSON json_t *environment = json_pack("{ss}", "PATH", "/usr/bin:/bin");
    struct guest_command command = {
        .arguments = arguments, .environment = environment, .user = "", .directory = "/"};
    AUTO_BUFFER struct buffer data = {0};
    int type = guest_command_encode(&command, &data, &(struct error){0});
    session->recorder->stage = RUNNING_JOB;
    if (failure)
        finish(session);
    else
        guest_link_send(session->recorder->guest, (uint16_t)type, JOB_ID, data.data, data.length);
}

/* The VMM and the guest report on different channels, so either may be first. */
static void end_waking_when_both_are_ready(struct session *session)
{
    if (session->recorder->restored && guest_link_is_awake(session->recorder->guest))
        end_stage(session, (struct message){.type = VMM_MARK}, run_job);
}

static void on_awake(void *session, UNUSED const uint32_t *jobs, UNUSED size_t count)
{
    end_waking_when_both_are_ready(session);
}

static void on_restored(void *context, UNUSED const struct message *reply,
                        const struct error *failure)
{
    struct session *session = context;
    session->recorder->restored = true;
    if (failure)
        finish(session);
    else
        end_waking_when_both_are_ready(session);
}

static int on_connection(void *context, uint32_t port)
{
    const struct session *session = context;
    struct guest_link *guest = session->recorder->guest;
    return guest_link_expects(guest, port) ? guest_link_accept(guest, session->id) : -1;
}

/* However far an exercise got, the pages that it touched are worth having. */
static void on_deadline(void *context)
{
    struct session *session = context;
    (session->recorder->stage == EXERCISING ? record : finish)(session);
}

static int copy_disks(struct disk_set *copies, const struct disk_set *own, struct error *err)
{
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    struct disk_list frozen = disk_set_frozen(own);
    copies->store = own->store;
    int result = layers_lock(&layers, own->store, err);
    for (size_t i = 0; result == 0 && i < frozen.count; i++)
        result = !disk_set_add_copy(copies, &layers, &frozen.items[i], err);
    return result;
}

static int launch(struct session *session, struct error *err)
{
    static const struct vm_ops vm_ops = {
        .accept = on_connection, .lost = on_lost, .reaped = on_reaped};
    static const struct guest_link_ops guest_ops = {
        .awake = on_awake, .message = on_guest_message, .lost = on_lost};
    struct recorder *recorder = session->recorder;
    struct tree *tree = session->tree;
    struct origin origin = {.image = session->origin.image, .template = session->draft, .diff = -1};
    recorder->vm = vm_new(tree_vm_host(tree), &vm_ops, session, &recorder->console);
    recorder->guest = guest_link_new(tree->loop, &guest_ops, session);
    recorder->deadline = timer_new(tree->loop, on_deadline, session);
    timer_start(recorder->deadline, clock_scaled(DEADLINE_MS));
    struct vm_plan plan = {
        .origin = &origin, .disks = session->disks ? &recorder->disks : NULL, .records = true};
    if (plan.disks && copy_disks(plan.disks, &session->disks->set, err))
        return -1;
    return vm_launch(recorder->vm, &plan, on_restored, err);
}

void recorder_start(struct session *session, step_done *done)
{
    struct snapshot draft;
    struct stat status;
    struct error err;
    if (snapshot_open(&draft, session->draft, &err) == 0 &&
        draft.header.kind == SNAPSHOT_TEMPLATE && fstat(session->draft, &status) == 0) {
        session->recorder = NEW(struct recorder);
        *session->recorder =
            (struct recorder){.done = done, .draft_size = status.st_size, .stage = WAKING};
        if (launch(session, &err) == 0)
            return;
        recorder_cancel(session);
    }
    done(session, NULL);
}
