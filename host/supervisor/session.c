#include "host/supervisor/session.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "host/state/claim.h"
#include "host/state/lineage.h"
#include "host/supervisor/children/vm.h"
#include "host/supervisor/disk_use.h"
#include "host/supervisor/events.h"
#include "host/supervisor/life/disks.h"
#include "host/supervisor/life/operations.h"
#include "host/supervisor/module.h"

#define MAX_CONTROL_CLIENTS 512
#define MAX_AGENT_CLIENTS 64
#define MAX_AGENT_MEMORY (64 * MIB)
#define DEFAULT_AUDIT_LIMIT GIB

struct audit_use {
    uint64_t bytes;
    size_t users;
};

static void release_audit_use(struct session *session)
{
    if (--session->audit_use->users == 0)
        free(session->audit_use);
}

void session_share_audit_limit(struct session *session, const struct session *owner)
{
    release_audit_use(session);
    session->audit_use = owner->audit_use;
    session->audit_use->users++;
}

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
    audit_share_count(session->audit, &session->audit_use->bytes);
    return 0;
}

/* Events that a guest or a planner can cause without end are refused once the log is full. The rest
 * are still recorded, so that the operator can inspect the session and save it. */
static bool is_rationed(const char *event, const json_t *details)
{
    static const char *const rationed[] = {"ask",
                                           "budget.charge",
                                           "credential.used",
                                           "egress.allowed",
                                           "egress.request",
                                           "page",
                                           "vsock.allowed",
                                           NULL};
    return text_list_has(rationed, event) || json_true_at(details, "by_agent");
}

/* A log counts as full when its tenant has no disk left. Returns the name of the limit. */
static const char *limit_audit(struct session *session)
{
    uint64_t given = session->tree->spec.limits.audit_log;
    uint64_t limit = given ? given : DEFAULT_AUDIT_LIMIT;
    bool has_disk = disk_use_has_room(session->tree);
    audit_set_limit(session->audit, has_disk ? limit : 0);
    return has_disk ? "limits.audit_log" : "the disk of the tenant's ceiling";
}

static int check_audit_room(struct session *session, const char *event, const json_t *details,
                            struct error *err)
{
    const char *limit = limit_audit(session);
    if (!audit_is_full(session->audit) || !is_rationed(event, details))
        return 0;
    audit_denial(session->audit, "audit.full", NULL);
    return error_set(err, "the audit log of '%s' has reached %s", session->id, limit);
}

int session_record(struct session *session, const char *event, json_t *details, struct error *err)
{
    AUTO_JSON json_t *owned = details;
    if (open_audit(session, err) || check_audit_room(session, event, owned, err) ||
        audit_record(session->audit, event, json_incref(owned), err))
        return -1;
    events_emit(session->tree, session, event, owned);
    return 0;
}

void session_record_denial(struct session *session, const char *event, json_t *details)
{
    struct error ignored;
    if (open_audit(session, &ignored)) {
        json_decref(details);
        return;
    }
    limit_audit(session);
    audit_denial(session->audit, event, details);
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
    while (session && session->live_ancestor != ancestor)
        session = session->live_ancestor;
    return session != NULL;
}

bool session_is_first(const struct session *session)
{
    return session->number == 1;
}

int session_network(const struct session *session)
{
    return session->vm ? vm_network(session->vm) : -1;
}

static void leave_tree(struct session *session)
{
    struct tree *tree = session->tree;
    struct session *other;
    struct request *request;
    TAILQ_REMOVE(&tree->sessions, session, link);
    tree->session_count--;
    if (volumes_follow(session))
        tree->disks->leader = NULL;
    tidier_schedule(tree);
    TAILQ_FOREACH(other, &tree->sessions, link) {
        if (other->live_ancestor == session)
            other->live_ancestor = session->live_ancestor;
        TAILQ_FOREACH(request, &other->requests, link) {
            if (request->caller == session)
                request->caller = NULL;
        }
    }
}

void session_free(struct session *session)
{
    if (session->control)
        EACH_MODULE(destroy, session);
    leave_tree(session);
    audit_close(session->audit);
    release_audit_use(session);
    origin_close(&session->origin);
    fd_close(&session->draft);
    reservation_end(&session->room);
    claim_release(&session->tree->store, session->id, session->directory);
    /* A stop request is answered only now, when the name and the memory are free. */
    while (!TAILQ_EMPTY(&session->requests))
        stop_answer(TAILQ_FIRST(&session->requests));
    rpc_server_free(session->control);
    rpc_server_free(session->agent);
    life_free(session);
    buffer_free(&session->log);
    json_decref(session->ancestors);
    free(session->suspension);
    free(session);
}

static struct rpc_server *listen_at(struct session *session, const char *name, size_t clients,
                                    void (*handle)(void *, struct rpc_call *), struct error *err)
{
    AUTO_FREE char *path = store_session_path(&session->tree->store, session->id, name);
    return rpc_listen(session->tree->loop, path, clients, handle, session, err);
}

int session_open(struct session *session, struct session *parent, struct error *err)
{
    if (claim_join_tree(session->directory, session->tree->id, err) ||
        !(session->control =
              listen_at(session, CONTROL_SOCKET, MAX_CONTROL_CLIENTS, request_from_control, err)) ||
        !(session->agent =
              listen_at(session, AGENT_SOCKET, MAX_AGENT_CLIENTS, request_from_agent, err)))
        return -1;
    rpc_keep_spare(session->control);
    rpc_distrust(session->agent, MAX_AGENT_MEMORY);
    for (const struct module *const *module = modules; *module; module++) {
        if ((*module)->create && (*module)->create(session, parent, err))
            return -1;
    }
    return 0;
}

struct session *session_new(struct tree *tree, const char *id, int directory,
                            struct session *parent)
{
    struct session *session = NEW(struct session);
    *session = (struct session){.tree = tree,
                                .number = ++tree->sessions_made,
                                .directory = directory,
                                .origin = ORIGIN_NONE,
                                .live_ancestor = parent,
                                .created_ns = clock_real_ns(),
                                .audit_use = NEW(struct audit_use),
                                .draft = -1,
                                .room = RESERVATION_NONE};
    session->audit_use->users = 1;
    snprintf(session->id, sizeof(session->id), "%s", id);
    snprintf(session->parent_id, sizeof(session->parent_id), "%s", parent ? parent->id : "");
    session->ancestors = parent ? lineage_of_fork(parent->id, parent->ancestors) : json_array();
    TAILQ_INIT(&session->requests);
    TAILQ_INSERT_TAIL(&tree->sessions, session, link);
    tree->session_count++;
    life_begin(session, parent ? STEP_STARTING : STEP_FETCHING);
    return session;
}
