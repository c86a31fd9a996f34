#include "host/supervisor/cdp/cdp.h"

#include "base/alloc.h"
#include "host/supervisor/life/operations.h"
#include "host/supervisor/page/link.h"
#include "host/supervisor/web/port.h"

#define BARRED "a person has control of the browser"

struct cdp_session {
    struct web_port *port; /* or NULL */
    bool barred;
};

/* A client on its way to a stream. */
struct admission {
    struct session *session;
    struct web_client *client;
};

/* `done` then calls take_stream(). */
static void order_stream(struct session *session, void (*done)(void *, struct page_reply *),
                         void *context)
{
    link_submit(session->page,
                &(struct page_order){.request = json_pack("{ss}", "verb", PAGE_DEVTOOLS_VERB),
                                     .done = done,
                                     .context = context});
}

static int take_stream(struct session *session, const struct page_reply *reply, struct error *err)
{
    if (reply->status == PAGE_OK)
        return link_take_connection(session->page, err);
    if (reply->status == PAGE_TOO_LONG)
        return error_set(err, "a session serves %d DevTools clients at once",
                         PAGE_MAX_DEVTOOLS_CLIENTS);
    if (reply->status == PAGE_FAILED)
        return error_set(err, "the browser refused a DevTools client");
    return error_set(err, "the browser did not start (%s); %s", page_status_names[reply->status],
                     link_start_advice(reply->status));
}

static void on_stream(void *context, struct page_reply *reply)
{
    AUTO_FREE struct admission *admission = context;
    struct error err;
    AUTO_CLOSE int stream = take_stream(admission->session, reply, &err);
    web_client_answer(admission->client, stream, stream < 0 ? err.text : NULL, NULL);
}

static void on_awake(void *context, UNUSED const json_t *result, const char *failure)
{
    struct admission *admission = context;
    if (!failure) {
        order_stream(admission->session, on_stream, admission);
        return;
    }
    web_client_answer(admission->client, -1, failure, NULL);
    free(admission);
}

static void on_admitted(void *owner, struct web_client *client)
{
    struct session *session = owner;
    if (session->cdp->barred) {
        web_client_answer(client, -1, BARRED, NULL);
        return;
    }
    struct admission *admission = NEW(struct admission);
    *admission = (struct admission){session, client};
    request_internally(session, "resume", NULL, on_awake, admission);
}

static struct session *audited_session(void *owner)
{
    struct session *session = owner;
    return session->state == SESSION_ENDING ? NULL : session;
}

static void on_left(void *owner, UNUSED void *data)
{
    if (audited_session(owner))
        idle_note_activity(owner);
}

static const struct web_kind kind = {
    .name = "cdp",
    .helper = "carrel-cdp",
    .scheme = "ws",
    .before_token = "/devtools/browser/",
    .after_token = "",
    .audited_session = audited_session,
    .admitted = on_admitted,
    .left = on_left,
};

static void on_browser_tried(void *context, struct page_reply *reply)
{
    struct request *request = context;
    struct session *session = request->session;
    struct error err;
    AUTO_CLOSE int stream = take_stream(session, reply, &err);
    if (stream < 0 || web_port_open(&session->cdp->port, &kind, session, request, &err))
        request_fail(request, &err);
    else
        request_reply(request, web_port_url(session->cdp->port, ""));
}

/* A stream is tried first, so that no URL is given for a browser that cannot serve it. */
static void run_cdp(struct request *request)
{
    struct session *session = request->session;
    if (!web_port_check(request))
        return;
    if (session->tree->spec.disclosure != DISCLOSURE_OPEN)
        request_refuse(request, RPC_FAILED,
                       "DevTools would show all that is masked, so it needs \"disclosure\": "
                       "\"open\" in the session's spec");
    else if (web_port_suits(session->cdp->port, request))
        request_reply(request, web_port_url(session->cdp->port, ""));
    else
        order_stream(session, on_browser_tried, request);
}

static void run_close(struct request *request)
{
    web_port_close(&request->session->cdp->port);
    request_reply(request, json_object());
}

void cdp_bar_clients(struct session *session, bool barred)
{
    session->cdp->barred = barred;
    if (barred)
        web_port_drop_clients(session->cdp->port);
}

static int create(struct session *session, UNUSED struct session *parent, UNUSED struct error *err)
{
    session->cdp = NEW(struct cdp_session);
    return 0;
}

static void destroy(struct session *session)
{
    if (session->cdp)
        web_port_free(&session->cdp->port);
    free(session->cdp);
    session->cdp = NULL;
}

static bool has_clients(const struct session *session)
{
    return web_port_clients(session->cdp->port) > 0;
}

static void inspect(const struct session *session, json_t *out)
{
    if (session->cdp && session->cdp->port)
        json_object_set_new(out, "cdp", web_port_inspect(session->cdp->port));
}

static const struct method methods[] = {
    {"cdp", METHOD_CONTROL | METHOD_GUEST, web_port_params, run_cdp},
    {"cdp.close", METHOD_CONTROL, no_params, run_close},
    {0},
};

const struct module cdp_module = {
    .methods = methods,
    .create = create,
    .destroy = destroy,
    .is_active = has_clients,
    .inspect = inspect,
};
