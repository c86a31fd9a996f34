/* The core's table of methods, and the ones that are too small for a file of their own. */
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "host/state/claim.h"
#include "host/supervisor/children/vm.h"
#include "host/supervisor/jobs/exec.h"
#include "host/supervisor/life/disks.h"
#include "host/supervisor/life/operations.h"
#include "host/supervisor/notes.h"
#include "host/supervisor/rpc/methods.h"

const char *session_state_name(const struct session *session)
{
    static const char *const names[] = {
        [SESSION_STARTING] = "starting", [SESSION_RUNNING] = "running", [SESSION_PAUSED] = "paused",
        [SESSION_IDLE] = "idle",         [SESSION_ENDING] = "ending",
    };
    /* It is not idle until its VMM has gone. */
    return names[session->life.step == STEP_RELEASING ? SESSION_RUNNING : session->state];
}

static json_t *socket_path(const struct session *session, const char *name)
{
    AUTO_FREE char *path = store_session_path(&session->tree->store, session->id, name);
    return json_from_bytes(path, strlen(path));
}

static void method_inspect(struct request *request)
{
    const struct session *session = request->session;
    const struct tree *tree = session->tree;
    const struct origin *origin = &session->origin;
    json_t *out = json_pack(
        "{ss ss ss ss? so so ss? ss? si sI sb ss sI si so? ss?}", "id", session->id, "tenant",
        tree->store.tenant, "state", session_state_name(session), "parent",
        session->parent_id[0] ? session->parent_id : NULL, "control_socket",
        socket_path(session, CONTROL_SOCKET), "agent_socket", socket_path(session, AGENT_SOCKET),
        "image", origin->image_name, "template",
        origin->template_name[0] ? origin->template_name : NULL, "cpus", (int)origin->cpus,
        "memory", (json_int_t)origin->memory_size, "read_only", session->read_only, "disclosure",
        disclosure_names[tree->spec.disclosure], "created",
        (json_int_t)(session->created_ns / NS_PER_SECOND), "pid", (int)getpid(), "vmm_pid",
        vm_pid(session->vm) ? json_integer(vm_pid(session->vm)) : NULL, "audit_head",
        session->audit ? audit_head(session->audit) : NULL);
    json_object_set(out, "ancestors", session->ancestors);
    json_object_set_new(out, "operation", json_pack("s?", life_row(session)->operation));
    json_object_set_new(out, "disks", disks_describe(session));
    json_object_set_new(out, "kept", json_boolean(session->life.kept));
    json_object_set_new(out, "number", json_integer(session->number));
    json_object_set_new(out, "cpu_ns", json_integer((json_int_t)vm_cpu_ns(session->vm)));
    json_object_set(out, "unenforced_limits", tree->cgroup.unenforced);
    json_object_set_new(out, "cpu_baseline", json_string(cpu_baseline_names[origin->cpu_baseline]));
    makers_show(out, origin->makers);
    EACH_MODULE(inspect, session, out);
    request_reply(request, out);
}

static void method_logs(struct request *request)
{
    const struct buffer *guest = &request->session->log;
    const struct buffer *notes = notes_text(request->session->tree->notes);
    request_reply(request,
                  json_pack("{so so}", "guest", json_from_bytes(guest->data, guest->length),
                            "carrel", json_from_bytes(notes->data, notes->length)));
}

/* METHOD_GUEST has already woken the session. */
static void method_resume(struct request *request)
{
    request_reply(request, json_pack("{ss ss}", "id", request->session->id, "state", "running"));
}

static const struct method methods[] = {
    {"inspect", METHOD_CONTROL, no_params, method_inspect},
    {"logs", METHOD_CONTROL, no_params, method_logs},
    {"exec", METHOD_CONTROL | METHOD_GUEST | METHOD_JOB, exec_params, method_exec},
    {"exec.signal", METHOD_CONTROL | METHOD_GUEST, signal_params, method_signal},
    {"exec.resize", METHOD_CONTROL | METHOD_GUEST, resize_params, method_resize},
    {"cp", METHOD_CONTROL | METHOD_GUEST, copy_params, method_copy},
    {"fork", METHOD_CONTROL | METHOD_AGENT_FORKS | METHOD_VM, fork_params, method_fork},
    {"promote", METHOD_CONTROL | METHOD_AGENT_FORKS, promote_params, method_promote},
    {"stop", METHOD_CONTROL | METHOD_AGENT_FORKS | METHOD_STOPS, stop_params, method_stop},
    {"snapshot.create", METHOD_CONTROL | METHOD_VM, snapshot_params, method_snapshot},
    {"rollback", METHOD_CONTROL | METHOD_VM, rollback_params, method_rollback},
    {"pause", METHOD_CONTROL | METHOD_VM, no_params, method_pause},
    {"suspend", METHOD_CONTROL | METHOD_GUEST | METHOD_STOPS, no_params, method_suspend},
    {"resume", METHOD_CONTROL | METHOD_GUEST, no_params, method_resume},
    {0},
};

const struct module core_module = {.methods = methods};
