#include "host/supervisor/life/session_vm.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/units.h"
#include "host/state/verified.h"
#include "host/supervisor/children/guest.h"
#include "host/supervisor/children/vm.h"
#include "host/supervisor/disk_use.h"
#include "host/supervisor/life/disks.h"
#include "host/supervisor/life/integrity.h"
#include "host/supervisor/life/session_guest.h"
#include "host/supervisor/module.h"
#include "host/supervisor/notes.h"
#include "host/supervisor/tenancy.h"

/* A VM that has no process yet, because its files are being verified. */
struct pending_launch {
    struct vm *vm;
    struct vm_plan plan;
    vm_done *done;
    struct integrity_check *check;
};

static struct child *start_process(void *tree, child_exited *exited, void *context, int *channel,
                                   struct error *err)
{
    return tree_start_helper(tree, "carrel-vmm", exited, context, channel, err);
}

static void describe_exit(void *context, int status, struct error *how)
{
    const struct tree *tree = context;
    notes_explain_end(tree->notes, "carrel-vmm", status, how);
    tenancy_explain_end(tree, status, how);
}

struct vm_host tree_vm_host(struct tree *tree)
{
    return (struct vm_host){.loop = tree->loop,
                            .children = &tree->children,
                            .kvm = tree->kvm,
                            .start_process = start_process,
                            .describe_exit = describe_exit,
                            .context = tree};
}

static int on_connection(void *session, uint32_t port)
{
    return session_accept(session, port);
}

static void on_lost(void *session, const struct error *why)
{
    session_fail(session, why);
}

/* The name of the process is not reported, since a page can choose it. */
static void on_out_of_memory(void *context, bool again)
{
    struct session *session = context;
    if (!again)
        session_log(session, CONSOLE_OUT_OF_MEMORY "; its `memory` is %s",
                    units_show_size(session->origin.memory_size).text);
    session_record_denial(session, "guest.out_of_memory",
                          json_pack("{sI}", "memory", (json_int_t)session->origin.memory_size));
}

/* A session that fails to start takes its log with it. */
static void on_printed(void *context, const char *text, size_t length)
{
    const struct session *session = context;
    if (session->tree->spec.early_console && life_is_starting(session))
        notes_show_console(session->tree->notes, text, length);
}

void session_vm_reaped(void *context)
{
    struct session *session = context;
    session->dying_vms--;
    timer_start(session->proceed, 0);
}

static struct vm *new_vm(struct session *session)
{
    static const struct vm_ops ops = {.accept = on_connection,
                                      .lost = on_lost,
                                      .console = {on_out_of_memory, on_printed},
                                      .reaped = session_vm_reaped};
    return vm_new(tree_vm_host(session->tree), &ops, session, &session->log);
}

static integrity_done on_verified;

/* Launches the VM, or starts to verify one of its files and leaves it in session->launch. */
static int launch_once_verified(struct session *session, struct pending_launch launch,
                                struct error *err)
{
    struct tree *tree = session->tree;
    const struct origin *origin = launch.plan.origin;
    unsigned flags = life_is_starting(session) ? 0 : VERIFY_QUIETLY;
    if (integrity_require(tree, origin, flags, on_verified, session, &launch.check, err))
        return -1;
    if (launch.check) {
        session->launch = NEW(struct pending_launch);
        *session->launch = launch;
        return 0;
    }
    if (tenancy_admit_memory(tree, disk_bytes_of(origin->diff), err))
        return -1;
    return vm_launch(launch.vm, &launch.plan, launch.done, err);
}

static void forget_launch(struct session *session)
{
    free(session->launch);
    session->launch = NULL;
}

static void on_verified(void *context, const struct error *failure)
{
    struct session *session = context;
    struct pending_launch launch = *session->launch;
    struct error err;
    forget_launch(session);
    if (failure || launch_once_verified(session, launch, &err))
        launch.done(session, NULL, failure ? failure : &err);
    else if (launch.vm == session->vm)
        guest_link_restart_deadline(session->guest);
}

struct vm *session_vm_launch(struct session *session, const struct origin *origin,
                             struct disk_set *disks, uint64_t advance_ns, bool paused,
                             vm_done *done, struct error *err)
{
    const struct tree *tree = session->tree;
    struct pending_launch launch = {.vm = new_vm(session),
                                    .plan = {.origin = origin,
                                             .kernel = tree->spec.kernel,
                                             .early_console = tree->spec.early_console,
                                             .disks = disks,
                                             .advance_ns = advance_ns,
                                             .paused = paused},
                                    .done = done};
    if (launch_once_verified(session, launch, err) == 0)
        return launch.vm;
    session_vm_destroy(session, launch.vm);
    return NULL;
}

struct vm *session_vm_clone(struct session *session, struct channel *fork_server,
                            struct vmm_clone clone, vm_done *done, struct error *err)
{
    struct vm *vm = new_vm(session);
    if (vm_clone(vm, fork_server, clone, disks_set(session->disks), done, err) == 0)
        return vm;
    session_vm_destroy(session, vm);
    return NULL;
}

bool session_vm_is_verifying(const struct session *session)
{
    return session->launch && session->launch->vm == session->vm;
}

int session_vm_snapshot(struct session *session, int directory, struct vmm_snapshot how,
                        vm_done *done, struct error *err)
{
    AUTO_CLOSE int pagemap = vm_open_pagemap(session->vm, err);
    if (pagemap < 0)
        return -1;
    fd_close(&session->draft);
    if (disk_use_reserve(session, how, err) || (session->draft = file_draft(directory, err)) < 0)
        return -1;

    AUTO_BUFFER struct buffer data = {0};
    AUTO_JSON json_t *note = origin_note(&session->origin, how.flat);
    json_object_set_new(note, "session", json_string(session->id));
    if (session->disks) {
        struct disk_list disks = disk_set_tops(&session->disks->set);
        disk_list_drop_volumes(&disks);
        disk_list_write(&disks, note);
    }
    buffer_append(&data, &how, sizeof(how));
    json_append(&data, note);
    struct message message = {.type = VMM_SNAPSHOT,
                              .data = data.data,
                              .length = data.length,
                              .fds = {session->draft, pagemap},
                              .fd_count = 2};
    if (how.durable)
        return disks_freeze_for(session, &message, done, err);
    vm_request(session->vm, &message, done);
    return 0;
}

void session_vm_destroy(struct session *session, struct vm *vm)
{
    if (session->launch && session->launch->vm == vm) {
        integrity_cancel(session->launch->check);
        forget_launch(session);
    }
    if (vm_destroy(vm))
        session->dying_vms++;
}

void session_drop_vm(struct session *session)
{
    if (session->control)
        EACH_MODULE(guest_lost, session);
    session_close_guest(session);
    session_vm_destroy(session, session->vm);
    session->vm = NULL;
    session->uses_vsock_map = false;
}
