/* rpc/ serves a session's two sockets: control.sock for the operator, agent.sock for the planner.
 * rpc.c speaks JSON-RPC and knows no session. request.c finds a call's method and session, checks
 * that the socket may reach both, and holds the call until the session can serve it.
 *
 * It may use the rest of the core, and finds a module's methods through module.h. All that arrives
 * on agent.sock is hostile, and no error that goes there may hold text from a guest. */
#pragma once

#include "base/fields.h"
#include "host/supervisor/rpc/rpc.h"
#include "host/supervisor/session.h"

enum method_flag {
    METHOD_CONTROL = 1 << 0, /* served on control.sock */
    METHOD_AGENT = 1 << 1,   /* served on agent.sock */
    METHOD_GUEST = 1 << 2,   /* waits until the session is running, and wakes it */
    METHOD_VM = 1 << 3,      /* the same, but a paused VM will do */
    METHOD_JOB = 1 << 4,     /* only waits for a job, so it does not keep the session from idling */
    METHOD_AGENT_FORKS = 1 << 5, /* on agent.sock where the spec sets agent_forks */
    METHOD_STOPS = 1 << 6,       /* answered when the session has gone, or cannot be suspended */
    METHOD_WATCH = 1 << 7,       /* served to the watch page */
};

struct method {
    const char *name;
    unsigned flags;
    const struct field *params; /* checked before anything else; NULL leaves that to `run` */
    /* Must answer the request exactly once, now or later. */
    void (*run)(struct request *request);
};

extern const struct field no_params[];

/* Gets the result of a request that the supervisor made itself, or else a failure. */
typedef void request_answered(void *context, const json_t *result, const char *failure);

struct request {
    struct session *session; /* valid until the modules' `destroy`, by when it must be answered */
    const struct method *method;
    json_t *params;
    bool from_agent;
    struct session *caller; /* whose socket it came on; NULL if that has ended */
    struct rpc_call *call;  /* NULL if the supervisor itself asked */

    /* private */
    bool waiting;
    request_answered *answered;
    void *context;
    TAILQ_ENTRY(request) link;
};

/* Each of these answers and frees the request. `result` is released. */
void request_reply(struct request *request, json_t *result);
/* For a message that holds nothing from a guest, a page or a model. */
void request_refuse(struct request *request, enum rpc_code code, const char *format, ...)
    PRINTF(3, 4);
/* For any other cause: the operator gets it, and an agent gets fixed words while it is logged. */
void request_fail(struct request *request, const struct error *why);

/* Has `cancel` called if the caller's connection closes first, which must answer the request or see
 * to it that it is answered. An operator's notification is left to run: nobody waits for that. */
void request_on_hang_up(struct request *request, void (*cancel)(void *context), void *context);

/* Calls a control method from inside the supervisor, releasing `params` (or NULL). `answered` gets
 * a result or a failure, perhaps before this returns. */
void request_internally(struct session *session, const char *method, json_t *params,
                        request_answered *answered, void *context);

/* Takes a call of the watch page's, which reaches only methods with METHOD_WATCH. */
void request_from_watch(struct session *session, struct rpc_call *call);
/* A module may no longer hold some of the tree's requests. */
void requests_release(struct tree *tree);

/* For the core. */
void request_from_control(void *session, struct rpc_call *call);
void request_from_agent(void *session, struct rpc_call *call);
/* Starts the requests that were waiting, as far as the session's state allows. */
void requests_proceed(struct session *session);
void requests_fail_waiting(struct session *session, const struct error *why);
