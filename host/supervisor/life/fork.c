/* Forks and promotion.
 *
 * The new sessions are claimed and recorded first, so most refusals come before the parent is
 * paused. Its VMM then forks once, into a fork server, which makes the forks while the parent
 * carries on. A request gets all of its forks or none. */
#include <string.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "host/state/claim.h"
#include "host/supervisor/children/vm.h"
#include "host/supervisor/jobs/job.h"
#include "host/supervisor/life/disks.h"
#include "host/supervisor/life/operations.h"
#include "host/supervisor/life/session_guest.h"
#include "host/supervisor/life/session_vm.h"
#include "host/supervisor/module.h"
#include "host/supervisor/tenancy.h"

const struct field fork_params[] = {
    {.key = "count", .kind = FIELD_INTEGER, .min = 1, .max = SPEC_MAX_SESSIONS - 1},
    {.key = "read_only", .kind = FIELD_BOOL},
    {.key = "writable", .kind = FIELD_BOOL},
    {.key = "paused", .kind = FIELD_BOOL},
    {0},
};

const struct field promote_params[] = {
    {.key = "keep_siblings", .kind = FIELD_BOOL},
    {.key = "only", .kind = FIELD_BOOL},
    {0},
};

struct fork_batch {
    struct request *request;
    struct session *parent;
    struct channel *fork_server;
    bool paused, forked;
    uint64_t stall_ns;
    size_t count, wanted;
    struct session **forks;
    LIST_ENTRY(fork_batch) link;
};

static json_t *describe(const struct fork_batch *batch)
{
    json_t *ids = json_array();
    json_t *sockets = json_array();
    for (size_t i = 0; i < batch->count; i++) {
        const struct session *fork = batch->forks[i];
        AUTO_FREE char *path = store_session_path(&fork->tree->store, fork->id, AGENT_SOCKET);
        json_array_append_new(ids, json_string(fork->id));
        json_array_append_new(sockets, json_from_bytes(path, strlen(path)));
    }
    json_t *result = json_pack("{so so}", "ids", ids, "agent_sockets", sockets);
    if (!batch->request->from_agent)
        json_object_set_new(result, "stall_ns", json_integer((json_int_t)batch->stall_ns));
    return result;
}

static void conclude(struct fork_batch *batch, const struct error *failure)
{
    LIST_REMOVE(batch, link);
    channel_free(batch->fork_server);
    for (size_t i = 0; i < batch->count; i++)
        batch->forks[i]->batch = NULL;
    if (!batch->forked)
        life_end_operation(batch->parent, NULL, failure);
    if (failure) {
        struct error err = *failure;
        error_wrap(&err, "cannot fork '%s'", batch->parent->id);
        for (size_t i = 0; i < batch->count; i++)
            session_end(batch->forks[i], LIFE_CRASH, "failure", &err);
        request_fail(batch->request, &err);
    } else {
        request_reply(batch->request, describe(batch));
    }
    free(batch->forks);
    free(batch);
}

/* A paused fork can be woken, and so become ready, while its siblings are still starting. */
static bool all_have_started(const struct fork_batch *batch)
{
    for (size_t i = batch->count; i-- > 0;) {
        if (life_is_starting(batch->forks[i]))
            return false;
    }
    return true;
}

void fork_note_start(struct session *session, const struct error *failure)
{
    struct fork_batch *batch = session->batch;
    if (batch && failure && !batch->forked) {
        /* The parent's VMM has yet to answer, so the batch has to stay until it does. */
        session->batch = NULL;
        for (size_t i = 0; i < batch->count; i++) {
            if (batch->forks[i] == session)
                batch->forks[i] = batch->forks[--batch->count];
        }
    } else if (batch && (failure || all_have_started(batch))) {
        conclude(batch, failure);
    }
}

void fork_cancel(struct session *session, const struct error *why)
{
    while (!LIST_EMPTY(&session->batches))
        conclude(LIST_FIRST(&session->batches), why);
}

static void on_cloned(void *context, UNUSED const struct message *reply,
                      const struct error *failure)
{
    struct session *session = context;
    if (failure) {
        session_fail(session, failure);
    } else if (!session->guest) {
        life_move(session, LIFE_PAUSE);
        fork_note_start(session, NULL);
    }
}

static int order_clones(struct fork_batch *batch, struct error *err)
{
    if (batch->count != batch->wanted)
        return error_set(err, "a fork was stopped before it began");
    for (size_t i = 0; i < batch->count; i++) {
        struct session *fork = batch->forks[i];
        struct vmm_clone clone = {.last = i + 1 == batch->count, .paused = batch->paused};
        if (!batch->paused)
            session_expect_guest(fork);
        fork->vm = session_vm_clone(fork, batch->fork_server, clone, on_cloned, err);
        if (!fork->vm)
            return -1;
    }
    return 0;
}

static void on_forked(void *context, const struct message *reply, const struct error *failure)
{
    struct session *parent = context;
    struct fork_batch *batch = LIST_FIRST(&parent->batches);
    struct vmm_forked forked = {0};
    struct error err;
    if (reply && message_copy(reply, &forked, sizeof(forked)))
        batch->stall_ns = MIN(forked.stall_ns, INT64_MAX);
    batch->forked = true;
    life_end_operation(parent, NULL, failure);
    if (failure || order_clones(batch, &err))
        conclude(batch, failure ? failure : &err);
}

/* A fork copies whatever is under way, so one that may write could finish a checkout again. */
static bool forks_are_read_only(const struct request *request)
{
    const struct session *parent = request->session;
    if (json_true_at(request->params, "writable"))
        return false;
    return json_true_at(request->params, "read_only") || parent->read_only ||
           !parent->tree->spec.writable_forks;
}

static int add_fork(struct fork_batch *batch, struct error *err)
{
    struct session *parent = batch->parent;
    bool read_only = forks_are_read_only(batch->request);
    char id[NAME_SIZE];
    int directory = name_random(id, err) ? -1 : claim_take(&parent->tree->store, id, err);
    if (directory < 0)
        return -1;
    struct session *fork = session_new(parent->tree, id, directory, parent);
    fork->read_only = read_only;
    batch->forks[batch->count++] = fork;
    fork->batch = batch;
    fork->by_agent = batch->request->from_agent;
    if (fork->by_agent)
        session_share_audit_limit(fork, parent);
    jobs_inherit(fork, parent);
    if (session_open(fork, parent, err) || origin_copy(&fork->origin, &parent->origin, err) ||
        disks_fork(fork, parent, err) ||
        session_record(parent, AUDIT_EVENT_FORK,
                       json_pack("{ss sb sb}", "child", id, "read_only", read_only, "by_agent",
                                 fork->by_agent),
                       err))
        return -1;
    return session_record(fork, "start",
                          json_pack("{ss sb}", "parent", parent->id, "read_only", read_only), err);
}

/* A fork server sends nothing. If it dies, the channel of each clone that it owes closes. */
static void on_fork_server_message(UNUSED void *context, UNUSED struct message *message)
{
}

static void on_fork_server_closed(UNUSED void *context, UNUSED const char *why)
{
}

static int begin(struct fork_batch *batch, struct error *err)
{
    static const struct channel_ops ops = {.message = on_fork_server_message,
                                           .closed = on_fork_server_closed};
    int ours = -1;
    AUTO_CLOSE int theirs = -1;
    while (batch->count < batch->wanted) {
        if (add_fork(batch, err))
            return -1;
    }
    if (tenancy_admit_sessions(batch->parent->tree, err) ||
        socket_pair(SOCK_STREAM, &ours, &theirs, err))
        return -1;
    batch->fork_server = channel_new(batch->parent->tree->loop, ours, 0, &ops, NULL);
    struct message request = {.type = VMM_FORK, .fds = {theirs}, .fd_count = 1};
    return disks_freeze_for(batch->parent, &request, on_forked, err);
}

static int check_fork(const struct request *request, size_t count, struct error *err)
{
    const struct tree *tree = request->session->tree;
    const struct session *session;
    bool writable = json_true_at(request->params, "writable");
    size_t alive = 0;
    size_t by_agent = 0;
    TAILQ_FOREACH(session, &tree->sessions, link) {
        alive += session->state != SESSION_ENDING;
        by_agent += session->state != SESSION_ENDING && session->by_agent;
    }
    if (writable && json_true_at(request->params, "read_only"))
        return error_set(err, "a fork cannot be both read-only and writable");
    if (writable && request->from_agent &&
        (!tree->spec.writable_forks || request->session->read_only))
        return error_set(err, "an agent gets writable forks only under writable_forks, and from a "
                              "session that may write; promote the fork that should write");
    if (tree->closing)
        return error_set(err, "the fork tree is ending");
    if (alive - 1 + count > tree->spec.max_forks)
        return error_set(err, "%zu more would exceed max_forks, which is %zu", count,
                         tree->spec.max_forks);
    if (request->from_agent && by_agent + count > tree->spec.agent_forks)
        return error_set(err, "%zu more would exceed agent_forks, which is %zu", count,
                         tree->spec.agent_forks);
    return 0;
}

void method_fork(struct request *request)
{
    struct session *parent = request->session;
    size_t count = (size_t)json_integer_at(request->params, "count", 1);
    struct error err;
    if (check_fork(request, count, &err) || modules_admit_fork(request, count, &err)) {
        request_refuse(request, RPC_FAILED, "%s", err.text);
        return;
    }
    struct fork_batch *batch = NEW(struct fork_batch);
    *batch = (struct fork_batch){.request = request,
                                 .parent = parent,
                                 .paused = json_true_at(request->params, "paused"),
                                 .wanted = count,
                                 .forks = alloc_zeroed(count, sizeof(struct session *))};
    LIST_INSERT_HEAD(&parent->batches, batch, link);
    life_move(parent, LIFE_FORK);
    if (begin(batch, &err))
        conclude(batch, &err);
}

/* Whether the promotion ends `other`. An agent ends no more than it could `stop`, nor itself. */
static bool is_displaced(const struct request *promotion, const struct session *other)
{
    const struct session *winner = promotion->session;
    if (other == winner || other->state == SESSION_ENDING || other->batch ||
        json_true_at(promotion->params, "keep_siblings"))
        return false;
    if (!json_true_at(promotion->params, "only"))
        return strcmp(other->parent_id, winner->parent_id) == 0;
    return promotion->from_agent ? session_descends_from(other, promotion->caller)
                                 : other->parent_id[0] != '\0';
}

/* An agent may promote a fork only if its own session may write. */
static bool may_promote(const struct request *request)
{
    const struct session *caller = request->caller;
    return !request->from_agent || (caller && caller != request->session && !caller->read_only);
}

void method_promote(struct request *request)
{
    struct session *session = request->session;
    bool keep_siblings = json_true_at(request->params, "keep_siblings");
    bool only = json_true_at(request->params, "only");
    struct error err;
    if (keep_siblings && only) {
        request_refuse(request, RPC_BAD_PARAMS, "give keep_siblings or only, not both");
        return;
    }
    if (!session->parent_id[0] || !may_promote(request)) {
        request_refuse(request, RPC_FAILED, "%s",
                       request->from_agent
                           ? "an agent that may write can promote one of its forks, named by \"id\""
                           : "only a fork can be promoted");
        return;
    }
    if (session_record(session, "promote",
                       json_pack("{sb sb sb}", "keep_siblings", keep_siblings, "only", only,
                                 "by_agent", request->from_agent),
                       &err) ||
        volumes_promote(session, &err)) {
        request_fail(request, &err);
        return;
    }
    json_t *ended = json_array();
    struct session *other;
    TAILQ_FOREACH(other, &session->tree->sessions, link) {
        if (is_displaced(request, other)) {
            json_array_append_new(ended, json_string(other->id));
            session_stop(other, only ? "another fork promoted" : "sibling promoted");
        }
    }
    session->life.kept |= session->tree->spec.suspend_on_exit;
    if (session->read_only) {
        session->read_only = false;
        EACH_MODULE(promoted, session);
    }
    request_reply(request, json_pack("{ss so}", "id", session->id, "ended", ended));
}
