/* A JSON-RPC 2.0 server on a Unix socket: one message a line, batches included.
 *
 * Calls on one connection run concurrently, and each is answered when it is done. A client that has
 * too many outstanding, or does not read its answers, is no longer read from until it catches up.
 */
#pragma once

#include "base/json.h"

#define RPC_MAX_LINE (8 * MIB)
#define RPC_MAX_PENDING 256 /* calls on one connection, and so in one batch */
#define RPC_MAX_FDS 3

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_METHOD = -32601,
    RPC_BAD_PARAMS = -32602,
    RPC_FAILED = -32000,
};

struct rpc_server;

struct rpc_call {
    const char *method;
    json_t *params;       /* always an object */
    int fds[RPC_MAX_FDS]; /* sent with the line; closed with the call unless taken */
    size_t fd_count;
    uint64_t client;   /* the same for calls on one connection */
    bool wants_answer; /* else it is a notification */
    bool client_gone;
    /* May be set by the handler: called if the client goes away first. Still answer the call. */
    void (*abandoned)(void *context);
    void *context;
};

/* `handle` owns the call until it answers it, exactly once, then or later. */
struct rpc_server *rpc_listen(struct loop *loop, const char *path, size_t max_clients,
                              void (*handle)(void *context, struct rpc_call *call), void *context,
                              struct error *err);
/* The same with no listener, for one client on the non-blocking stream `fd`, which it takes. */
struct rpc_server *rpc_serve_stream(struct loop *loop, int fd,
                                    void (*handle)(void *context, struct rpc_call *call),
                                    void *context);
/* For clients that may be hostile: they can send no descriptors, and when their lines, calls and
 * unread answers together take over `max_bytes` of memory, the one with the most is cut off. */
void rpc_distrust(struct rpc_server *server, size_t max_bytes);
/* Sets a descriptor aside, so that one client can connect when the process has no other. */
void rpc_keep_spare(struct rpc_server *server);
/* Gives answers a moment to leave. Calls still outstanding stay valid. Accepts NULL. */
void rpc_server_free(struct rpc_server *server);

/* Keeps the call's answer back until each hold is released. The call stays valid until then. A
 * release with a `failure` has that sent in place of the answer. */
void rpc_hold(struct rpc_call *call);
void rpc_release(struct rpc_call *call, const char *failure);

/* Each frees the call. `result` is released. */
void rpc_reply(struct rpc_call *call, json_t *result);
void rpc_fail(struct rpc_call *call, enum rpc_code code, const char *message);
