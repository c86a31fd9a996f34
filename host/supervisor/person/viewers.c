/* One address serves a whole tree, so the page carries on when a fork outlives its parent. */
#include <string.h>

#include "base/alloc.h"
#include "host/supervisor/person/state.h"
#include "host/supervisor/web/port.h"
#include "host/watch/messages.h"

#define MAX_VIEWERS 8
#define VIEWER_MEMORY (2 * WATCH_MAX_RESULT)

struct viewer {
    struct tree *tree;
    struct rpc_server *server;
    json_t *name; /* for the audit log */
};

static struct session *audited_session(void *tree)
{
    return tree_oldest(tree);
}

static void on_call(void *context, struct rpc_call *call)
{
    const struct viewer *viewer = context;
    const char *id = json_text_at(call->params, "session", NULL);
    struct session *session = id ? tree_find(viewer->tree, id) : tree_oldest(viewer->tree);
    if (strcmp(call->method, "takeover") == 0)
        json_object_set(call->params, "person", viewer->name);
    if (session)
        request_from_watch(session, call);
    else
        rpc_fail(call, RPC_BAD_PARAMS, "that session has ended");
}

static void on_left(UNUSED void *tree, void *data)
{
    struct viewer *viewer = data;
    rpc_server_free(viewer->server);
    json_decref(viewer->name);
    free(viewer);
}

static void on_admitted(void *owner, struct web_client *client)
{
    struct tree *tree = owner;
    struct error err;
    int ours = -1;
    AUTO_CLOSE int theirs = -1;
    int failed = web_port_clients(tree->watch_port) > MAX_VIEWERS
                     ? error_set(&err, "%d windows can watch a fork tree at once", MAX_VIEWERS)
                     : socket_pair(SOCK_STREAM | SOCK_NONBLOCK, &ours, &theirs, &err);
    if (failed) {
        web_client_answer(client, -1, err.text, NULL);
        return;
    }
    struct viewer *viewer = NEW(struct viewer);
    *viewer = (struct viewer){tree, rpc_serve_stream(tree->loop, ours, on_call, viewer),
                              json_sprintf("watch page at %s", web_client_address(client))};
    rpc_distrust(viewer->server, VIEWER_MEMORY);
    if (!web_client_answer(client, theirs, NULL, viewer))
        on_left(tree, viewer);
}

static const struct web_kind kind = {
    .name = "watch",
    .helper = "carrel-watch",
    .scheme = "http",
    .before_token = "/",
    .after_token = "/",
    .audited_session = audited_session,
    .admitted = on_admitted,
    .left = on_left,
};

void viewers_open(struct request *request)
{
    struct session *session = request->session;
    struct tree *tree = session->tree;
    struct error err;
    AUTO_FREE char *chosen = alloc_format("#%s", session->id);
    if (!web_port_check(request))
        return;
    if (web_port_open(&tree->watch_port, &kind, tree, request, &err))
        request_fail(request, &err);
    else
        request_reply(request,
                      web_port_url(tree->watch_port, session_is_first(session) ? "" : chosen));
}

void viewers_close(struct request *request)
{
    web_port_close(&request->session->tree->watch_port);
    request_reply(request, json_object());
}

void viewers_end(struct tree *tree)
{
    web_port_free(&tree->watch_port);
}

void viewers_inspect(const struct session *session, json_t *out)
{
    if (session->tree->watch_port)
        json_object_set_new(out, "watch", web_port_inspect(session->tree->watch_port));
}
