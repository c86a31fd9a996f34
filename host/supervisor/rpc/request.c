#include "host/supervisor/rpc/request.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "host/supervisor/life/operations.h"
#include "host/supervisor/module.h"

const struct field no_params[] = {{0}};

static void finish(struct request *request, json_t *result, enum rpc_code code, const char *failure)
{
    struct session *session = request->session;
    TAILQ_REMOVE(&session->requests, request, link);
    if (request->method->flags & (METHOD_GUEST | METHOD_VM))
        idle_note_activity(session);
    if (!request->call) {
        request->answered(request->context, result, failure);
        json_decref(result);
    } else if (failure) {
        rpc_fail(request->call, code, failure);
    } else {
        rpc_reply(request->call, result);
    }
    json_decref(request->params);
    free(request);
}

void request_reply(struct request *request, json_t *result)
{
    finish(request, result, 0, NULL);
}

void request_refuse(struct request *request, enum rpc_code code, const char *format, ...)
{
    char message[512];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    finish(request, NULL, code, message);
}

void request_fail(struct request *request, const struct error *why)
{
    if (request->from_agent && request->session->state != SESSION_ENDING)
        session_log(request->session, "%s: %s", request->method->name, why->text);
    finish(request, NULL, RPC_FAILED, request->from_agent ? "unavailable" : why->text);
}

void request_on_hang_up(struct request *request, void (*cancel)(void *context), void *context)
{
    struct rpc_call *call = request->call;
    if (call && (call->wants_answer || request->from_agent)) {
        call->abandoned = cancel;
        call->context = context;
    }
}

static void drop(void *request)
{
    request_reply(request, json_null());
}

static const struct method *find_method(const char *name, unsigned socket)
{
    for (const struct module *const *module = modules; *module; module++) {
        for (const struct method *method = (*module)->methods; method && method->name; method++) {
            if ((method->flags & socket) && strcmp(method->name, name) == 0)
                return method;
        }
        const struct method *found = (*module)->find_method ? (*module)->find_method(name) : NULL;
        if (found && (found->flags & socket))
            return found;
    }
    return NULL;
}

static void submit(struct request *request)
{
    struct session *session = request->session;
    const struct method *method = request->method;
    struct error err;
    TAILQ_INSERT_TAIL(&session->requests, request, link);
    if (method->params && fields_check(request->params, "", method->params, &err)) {
        request_refuse(request, RPC_BAD_PARAMS, "%s", err.text);
    } else if (!(method->flags & (METHOD_GUEST | METHOD_VM)) && !modules_hold(request)) {
        method->run(request);
    } else if (session->state == SESSION_ENDING) {
        error_set(&err, "session '%s' has ended", session->id);
        request_fail(request, &err);
    } else if (request->from_agent && session->tree->status == STATUS_TIMED_OUT &&
               session->tree->closing) {
        request_refuse(request, RPC_FAILED, "unavailable");
    } else {
        request->waiting = true;
        request_on_hang_up(request, drop, request);
        timer_start(session->proceed, 0);
    }
}

static struct request *first_waiting(const struct session *session)
{
    struct request *request = TAILQ_FIRST(&session->requests);
    while (request && !request->waiting)
        request = TAILQ_NEXT(request, link);
    return request;
}

static struct request *first_free_to_run(const struct session *session)
{
    struct request *request = TAILQ_FIRST(&session->requests);
    while (request && (!request->waiting || modules_hold(request)))
        request = TAILQ_NEXT(request, link);
    return request;
}

void requests_release(struct tree *tree)
{
    struct session *session;
    TAILQ_FOREACH(session, &tree->sessions, link) {
        if (first_waiting(session))
            timer_start(session->proceed, 0);
    }
}

void requests_fail_waiting(struct session *session, const struct error *why)
{
    for (struct request *request; (request = first_waiting(session));)
        request_fail(request, why);
}

void requests_proceed(struct session *session)
{
    struct request *request;
    while (!life_is_busy(session) && (request = first_free_to_run(session))) {
        if (session->state == SESSION_RUNNING ||
            (session->state == SESSION_PAUSED && (request->method->flags & METHOD_VM))) {
            request->waiting = false;
            request_on_hang_up(request, NULL, NULL);
            request->method->run(request);
        } else {
            session_wake(session);
        }
    }
}

/* An agent gains no right through a fork that the operator made or promoted. */
static bool may_reach(const struct session *caller, const struct session *target, unsigned socket)
{
    bool by_right = socket == METHOD_CONTROL ||
                    ((socket & METHOD_AGENT_FORKS) && (target->read_only || !caller->read_only));
    return target == caller || (by_right && session_descends_from(target, caller));
}

/* "session" (or "id") directs a call to one of the caller's descendants. */
static struct session *find_target(struct session *caller, json_t *params, unsigned socket)
{
    const char *key = json_object_get(params, "session") ? "session" : "id";
    const char *id = json_text_at(params, key, caller->id);
    struct session *target = tree_find(caller->tree, id);
    if (json_is_string(json_object_get(params, key)))
        json_object_del(params, key);
    return target && may_reach(caller, target, socket) ? target : NULL;
}

static void receive(struct session *caller, struct rpc_call *call, unsigned socket)
{
    const struct method *method = find_method(call->method, socket);
    bool names_target =
        json_object_get(call->params, "session") || json_object_get(call->params, "id");
    struct session *target = find_target(caller, call->params, socket);
    /* A second stop waits for the first. */
    if (!target && method && (method->flags & METHOD_STOPS) && !names_target)
        target = caller;
    if (!method) {
        rpc_fail(call, RPC_NO_METHOD, "there is no such method on this socket");
        return;
    }
    if (!target) {
        rpc_fail(call, RPC_BAD_PARAMS, "there is no such session among this one's forks");
        return;
    }
    struct request *request = NEW(struct request);
    *request = (struct request){.session = target,
                                .method = method,
                                .params = json_incref(call->params),
                                .from_agent = (socket & METHOD_AGENT) != 0,
                                .call = call,
                                .caller = caller};
    submit(request);
}

void request_from_control(void *session, struct rpc_call *call)
{
    receive(session, call, METHOD_CONTROL);
}

void request_from_watch(struct session *session, struct rpc_call *call)
{
    receive(session, call, METHOD_WATCH);
}

void request_from_agent(void *session, struct rpc_call *call)
{
    bool may_fork = ((struct session *)session)->tree->spec.agent_forks > 0;
    receive(session, call, METHOD_AGENT | (may_fork ? METHOD_AGENT_FORKS : 0));
}

void request_internally(struct session *session, const char *method, json_t *params,
                        request_answered *answered, void *context)
{
    struct request *request = NEW(struct request);
    *request = (struct request){.session = session,
                                .method = find_method(method, METHOD_CONTROL),
                                .params = params ? params : json_object(),
                                .answered = answered,
                                .context = context};
    if (request->method) {
        submit(request);
        return;
    }
    json_decref(request->params);
    free(request);
    answered(context, NULL, "there is no such method");
}
