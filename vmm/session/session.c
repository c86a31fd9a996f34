#include "vmm/session/session.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "vmm/session/core.h"
#include "vmm/session/custody.h"
#include "vmm/session/events.h"
#include "vmm/session/store/claim.h"
#include "vmm/session/vm.h"

#define MAX_CONTROL_CLIENTS 512
#define MAX_AGENT_CLIENTS 64
#define MAX_AGENT_MEMORY (64 * MIB)
#define DEFAULT_AUDIT_LIMIT GIB

/* The log is made by its first record, so a start that is refused leaves none. */
static int open_audit(struct session *session, struct error *err)
{
    const struct store *store = &session->tree->store;
    if (session->audit)
        return 0;
    AUTO_CLOSE int directory = store_directory(store, STORE_AUDIT, err);
    session->audit = directory < 0 ? NULL : audit_open(directory, store->tenant, session->id, err);
    if (!session->audit)
        return -1;
    audit_set_limit(session->audit,
                    field_size(json_object_get(session->tree->spec.document, "limits"), "audit_log",
                               DEFAULT_AUDIT_LIMIT));
    return 0;
}

/* What a guest or a planner can bring about without end stops at the limit. All else goes on, so
 * the operator can still look into the session and save it. */
static int check_audit_room(struct session *session, const char *event, struct error *err)
{
    static const char *const rationed[] = {
        "ask",  "budget.charge", "credential.used", "egress.allowed", "egress.request",
        "page", "vsock.allowed"};
    for (size_t i = 0; audit_is_full(session->audit) && i < COUNT_OF(rationed); i++) {
        if (strcmp(event, rationed[i]) == 0) {
            audit_denial(session->audit, "audit.full", NULL);
            return error_set(err, "the audit log of '%s' has reached limits.audit_log",
                             session->id);
        }
    }
    return 0;
}

int session_record(struct session *session, const char *event, json_t *details, struct error *err)
{
    AUTO_JSON json_t *owned = details;
    if (open_audit(session, err) || check_audit_room(session, event, err) ||
        audit_record(session->audit, event, json_incref(owned), err))
        return -1;
    events_emit(session->tree, session, event, owned);
    return 0;
}

void session_record_denial(struct session *session, const char *event, json_t *details)
{
    struct error ignored;
    if (open_audit(session, &ignored) == 0)
        audit_denial(session->audit, event, details);
    else
        json_decref(details);
}

void session_log(struct session *session, const char *format, ...)
{
    char line[900];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    tree_log(session->tree, "%s: %s", session->id, line);
}

bool session_descends_from(const struct session *session, const struct session *ancestor)
{
    while (session && session->guardian != ancestor)
        session = session->guardian;
    return session != NULL;
}

bool session_is_first(const struct session *session)
{
    return session->number == 1;
}

bool session_is_kept(const struct session *session)
{
    return session->follows_on_exit && session->tree->spec.suspend_on_exit;
}

int session_network(const struct session *session)
{
    return session->vm ? vm_network(session->vm) : -1;
}

void session_begin_operation(struct request *request)
{
    request->session->busy = true;
    request->session->operation = request;
}

void session_end_operation(struct session *session, json_t *result, const struct error *failure)
{
    struct request *request = session->operation;
    session->operation = NULL;
    session->busy = false;
    timer_start(session->proceed, 0);
    if (request && failure)
        request_fail(request, failure);
    else if (request)
        request_reply(request, json_incref(result));
    json_decref(result);
}

void session_drop_vm(struct session *session)
{
    EACH_PART(guest_lost, session);
    guest_close(session);
    vm_destroy(session->vm);
    session->vm = NULL;
    session->uses_vsock_map = false;
}

/* Whoever asked for the end hears of it only now, when the name and the memory are free. */
static void answer_last_requests(struct session *session)
{
    struct request *request;
    struct error ended;
    error_set(&ended, "session '%s' has ended", session->id);
    while ((request = TAILQ_FIRST(&session->requests))) {
        const char *method = request->method->name;
        if (session->failure || (strcmp(method, "stop") != 0 && strcmp(method, "suspend") != 0))
            request_fail(request, session->failure ? session->failure : &ended);
        else
            request_reply(request, json_pack("{ss ss sb}", "id", session->id, "state",
                                             session->suspended ? "suspended" : "stopped", "last",
                                             session->tree->session_count == 0));
    }
}

static void leave_tree(struct session *session)
{
    struct tree *tree = session->tree;
    struct session *other;
    struct request *request;
    TAILQ_REMOVE(&tree->sessions, session, link);
    tree->session_count--;
    TAILQ_FOREACH(other, &tree->sessions, link) {
        if (other->guardian == session)
            other->guardian = session->guardian;
        TAILQ_FOREACH(request, &other->requests, link) {
            if (request->caller == session)
                request->caller = NULL;
        }
    }
}

static void session_free(struct session *session)
{
    EACH_PART(destroy, session);
    leave_tree(session);
    audit_close(session->audit);
    origin_close(&session->origin);
    fd_close(&session->draft);
    claim_release(&session->tree->store, session->id, session->directory);
    answer_last_requests(session);
    rpc_server_free(session->control);
    rpc_server_free(session->agent);
    idle_free(session);
    timer_free(session->proceed);
    buffer_free(&session->log);
    free(session->failure);
    free(session);
}

static void proceed(void *context)
{
    struct session *session = context;
    if (session->state == SESSION_ENDING) {
        if (session->dying_vms == 0 && !custody_settle(session))
            session_free(session);
        return;
    }
    if (session->state == SESSION_IDLE && session->busy && session->dying_vms == 0)
        idle_settle(session);
    requests_proceed(session);
}

static struct rpc_server *listen_at(struct session *session, const char *name, size_t clients,
                                    void (*handle)(void *, struct rpc_call *), struct error *err)
{
    AUTO_FREE char *path = store_session_path(&session->tree->store, session->id, name);
    return rpc_listen(session->tree->loop, path, clients, handle, session, err);
}

static int furnish(struct session *session, struct session *parent, struct error *err)
{
    if (claim_join_tree(session->directory, session->tree->id, err) ||
        !(session->control =
              listen_at(session, CONTROL_SOCKET, MAX_CONTROL_CLIENTS, request_from_control, err)) ||
        !(session->agent =
              listen_at(session, AGENT_SOCKET, MAX_AGENT_CLIENTS, request_from_agent, err)))
        return -1;
    rpc_keep_spare(session->control);
    rpc_distrust(session->agent, MAX_AGENT_MEMORY);
    for (const struct part *const *part = parts; *part; part++) {
        if ((*part)->create && (*part)->create(session, parent, err))
            return -1;
    }
    return 0;
}

struct session *session_new(struct tree *tree, const char *id, int directory,
                            struct session *parent, bool read_only, struct error *err)
{
    struct session *session = NEW(struct session);
    *session = (struct session){.tree = tree,
                                .number = ++tree->sessions_made,
                                .state = SESSION_STARTING,
                                .read_only = read_only,
                                .directory = directory,
                                .origin = ORIGIN_NONE,
                                .guardian = parent,
                                .follows_on_exit = !parent,
                                .created_ns = clock_real_ns(),
                                .busy = true,
                                .draft = -1};
    snprintf(session->id, sizeof(session->id), "%s", id);
    snprintf(session->parent_id, sizeof(session->parent_id), "%s", parent ? parent->id : "");
    session->proceed = timer_new(tree->loop, proceed, session);
    TAILQ_INIT(&session->requests);
    TAILQ_INSERT_TAIL(&tree->sessions, session, link);
    tree->session_count++;
    if (furnish(session, parent, err) == 0)
        return session;
    session_end(session, "failure", err);
    return NULL;
}
