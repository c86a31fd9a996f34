#include "host/supervisor/page/code_fill.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "host/spec/egress/rules.h"
#include "host/supervisor/network/codes.h"

/* To wait for a code while other sessions take them, unless the verb has a timeout. */
#define MOST_PERIODS 4

struct code_fill {
    struct session *session;
    const struct credential *credential;
    struct page_order order;
    uint64_t began_ns;
    struct issued_code issued;
};

static void finish(struct code_fill *fill, struct page_reply *reply)
{
    fill->order.done(fill->order.context, reply);
    page_order_free(&fill->order);
    free(fill);
}

/* The rule that the gateway has for a secret. */
static bool may_have_code(const struct egress *egress, const struct credential *credential,
                          const char *text)
{
    struct web_origin origin;
    struct route route;
    struct authority server;
    if (!web_origin_parse(text, &origin) || strcmp(origin.host, credential->host) != 0 ||
        (credential->port && credential->port != origin.port) ||
        !egress_route(egress, origin.host, origin.port, &route))
        return false;
    return origin.secure || (route.connect_to && authority_split(route.connect_to, &server) &&
                             host_is_loopback(server.host));
}

static enum page_status add_code(void *context, json_t *request, uint64_t *wait_ms)
{
    struct code_fill *fill = context;
    struct issued_code *issued = &fill->issued;
    struct error err;
    if (code_issue(fill->session->tree, fill->credential, issued, &err)) {
        session_log(fill->session, "%s", err.text);
        return PAGE_UNAVAILABLE;
    }
    if ((*wait_ms = issued->wait_ms)) {
        uint64_t waited_ms = (clock_monotonic_ns() - fill->began_ns) / NS_PER_MS;
        uint64_t most_ms =
            fill->order.timeout_ms ? fill->order.timeout_ms : MOST_PERIODS * issued->period_ms;
        return waited_ms + *wait_ms > most_ms ? PAGE_TIMEOUT : PAGE_OK;
    }
    link_wording(fill->session->page)->code = issued->code;
    json_object_set_new(request, "text", json_string(issued->code.text));
    return PAGE_OK;
}

static bool left_page_untouched(enum page_status status)
{
    return status == PAGE_NO_MATCH || status == PAGE_AMBIGUOUS || status == PAGE_HIDDEN ||
           status == PAGE_OBSCURED || status == PAGE_DISABLED || status == PAGE_WRONG_ELEMENT ||
           status == PAGE_WRONG_ORIGIN;
}

static void on_filled(void *context, struct page_reply *reply)
{
    struct code_fill *fill = context;
    if (fill->issued.code.text[0] && left_page_untouched(reply->status))
        code_return(fill->session->tree, fill->credential, &fill->issued);
    finish(fill, reply);
}

static void on_found(void *context, struct page_reply *reply)
{
    struct code_fill *fill = context;
    struct session *session = fill->session;
    const char *origin = json_text_at(json_object_get(reply->result, "target"), "origin", "");
    if (!reply->status && !may_have_code(&session->tree->spec.egress, fill->credential, origin))
        reply->status = PAGE_WRONG_ORIGIN;
    /* It could not send the code, and would use up the turn of a session that can. */
    if (!reply->status && session->read_only)
        reply->status = PAGE_BLOCKED_WRITE;
    if (reply->status) {
        finish(fill, reply);
        return;
    }
    struct page_order order = fill->order;
    json_incref(order.request);
    json_object_update_new(order.request, json_pack("{sssb}", "origin", origin, "isCode", true));
    order.goes_first = true;
    order.complete = add_code;
    order.done = on_filled;
    order.context = fill;
    fill->began_ns = clock_monotonic_ns();
    link_submit(session->page, &order);
}

void code_fill_submit(struct session *session, const struct credential *credential,
                      const struct page_order *order)
{
    struct code_fill *fill = NEW(struct code_fill);
    *fill = (struct code_fill){.session = session, .credential = credential, .order = *order};
    struct page_order search = *order;
    search.request = json_copy(order->request);
    json_object_set_new(search.request, "verb", json_string("find"));
    search.is_action = false;
    search.done = on_found;
    search.context = fill;
    link_submit(session->page, &search);
}
