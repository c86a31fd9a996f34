#include "guest/page/model/traffic.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "guest/page/model/causes.h"
#include "guest/page/model/reposts.h"
#include "guest/page/model/tabs.h"

#define MAX_WATCHED_REQUESTS 1024
#define MAX_NOTED_REQUESTS 4096
#define FIRST_HTTP_ERROR 400

/* What is known of a request. A refusal may be heard of before the request itself. */
enum {
    CAUSED = 1 << 0, /* by the action */
    WRITES = 1 << 1,
    CHANGES_PAGE = 1 << 2,
    UNNEEDED = 1 << 3, /* the page lacks nothing without it */
    ANSWERED = 1 << 4, /* it was not refused as a write */
    REFUSED = 1 << 5,
    MISSED = 1 << 6, /* refused, or its host was */
    JUDGED = 1 << 7, /* the first four are known */
    LOCAL = 1 << 8,  /* to a server in the guest, and so unseen by the gateway */
};

static const char *id_of(const json_t *params)
{
    return json_text_at(params, "requestId", "");
}

static json_int_t facts_of(const struct browser *browser, const char *id)
{
    return json_integer_at(browser->traffic.facts, id, 0);
}

/* Shared and service workers belong to no tab. */
static struct tab *tab_served(const struct browser *browser, struct source from)
{
    return from.tab ? from.tab : browser->current;
}

static bool is_document_request(const struct tab *tab, const json_t *params)
{
    return tab && strcmp(tab->document_request, json_text_at(params, "requestId", "-")) == 0;
}

static void note(struct browser *browser, struct source from, const json_t *params,
                 json_int_t facts)
{
    struct traffic *traffic = &browser->traffic;
    /* A redirect is judged again, and may lead out of the guest. */
    facts |= facts_of(browser, id_of(params)) & ~(facts & JUDGED ? LOCAL : 0);
    if (json_object_size(traffic->facts) == MAX_NOTED_REQUESTS) {
        json_object_clear(traffic->facts);
        traffic->overflowed = true;
    }
    json_object_set_new(traffic->facts, id_of(params), json_integer(facts));
    struct tab *tab = tab_served(browser, from);
    if (tab && (facts & (JUDGED | MISSED | UNNEEDED)) == (JUDGED | MISSED) &&
        !is_document_request(tab, params)) {
        tab->blocked = true;
        traffic->blocked |= tab == browser->current;
    }
}

void traffic_begin_action(struct browser *browser, bool loads)
{
    struct traffic *traffic = &browser->traffic;
    json_object_clear(traffic->facts);
    *traffic = (struct traffic){
        .facts = traffic->facts, .tracing = traffic->tracing, .answering = browser->dialog.tab};
    /* A request that began earlier and is still open is a long poll, and not worth waiting for. */
    json_object_clear(browser->current->requests);
    causes_set_tracing(browser, !loads);
}

void traffic_end_action(struct browser *browser, json_t *result)
{
    const struct traffic *traffic = &browser->traffic;
    bool refused = false;
    bool local = browser->current && facts_of(browser, browser->current->document_request) & LOCAL;
    /* What a document sends as it goes is not reported. Beside a site in the guest, a refused write
     * is more likely that server's own. */
    bool wrote =
        traffic->overflowed || (traffic->left_document && !traffic->writes_by_itself && !local);
    const char *id;
    const json_t *value;
    json_object_foreach(traffic->facts, id, value) {
        json_int_t facts = json_integer_value(value);
        if (!(facts & CAUSED))
            continue;
        refused |= (facts & REFUSED) && (facts & CHANGES_PAGE);
        wrote |= facts & REFUSED || (facts & (WRITES | ANSWERED | LOCAL)) == WRITES;
    }
    json_object_update_new(result, json_pack("{sbsbsbsb}", "refused", refused, "wrote", wrote,
                                             "blocked", traffic->blocked, "local", local));
    /* The answer to a dialog carries on what this action began. */
    if (!browser->dialog.tab)
        causes_set_tracing(browser, false);
}

void traffic_note_commit(struct browser *browser, struct tab *tab)
{
    struct traffic *traffic = &browser->traffic;
    if (tab == browser->current) {
        traffic->left_document = true;
        traffic->writes_by_itself |= tab->writes_by_itself;
        traffic->blocked = false;
        causes_set_tracing(browser, false);
    }
    tab->blocked = tab->writes_by_itself = false;
    json_object_clear(tab->habits);
}

void traffic_forget_session(struct browser *browser, const char *session)
{
    for (struct tab *tab = browser->tabs; tab < browser->tabs + PAGE_MAX_TABS; tab++) {
        const char *id;
        json_t *owner;
        void *next;
        json_object_foreach_safe(tab->requests, next, id, owner) {
            if (json_is_string(owner) && strcmp(json_string_value(owner), session) == 0)
                json_object_del(tab->requests, id);
        }
    }
}

static json_int_t judge(struct browser *browser, struct source from, const json_t *params)
{
    static const char *const changes_the_page[] = {"Document", "Fetch", "XHR", "Script", NULL};
    static const char *const reads[] = {"GET", "HEAD", "OPTIONS", NULL};
    const char *type = json_text_at(params, "type", "");
    const char *method = json_text_at(json_object_get(params, "request"), "method", NULL);
    /* A preflight is made for another request. */
    const char *made_for = id_of(json_object_get(params, "initiator"));
    if (*made_for)
        return UNNEEDED | (facts_of(browser, made_for) & (CAUSED | CHANGES_PAGE));
    bool caused = !causes_is_background(browser, tab_served(browser, from), from.session, params);
    /* A WebSocket has no method, and counts as a write. */
    bool writes = page_word_index(reads, method) < 0;
    return (caused ? CAUSED : 0) | (writes ? WRITES : 0) |
           (page_word_index(changes_the_page, type) >= 0 ? CHANGES_PAGE : 0) |
           ((writes && !caused) || strcmp(type, "Ping") == 0 ? UNNEEDED : 0);
}

static bool is_local(const struct browser *browser, const json_t *params)
{
    const json_t *request = json_object_get(params, "request"); /* A WebSocket has none. */
    const char *start = strstr(json_text_at(request ? request : params, "url", ""), "://");
    if (!start)
        return false;
    start += strlen("://");
    const char *at_sign = memrchr(start, '@', strcspn(start, "/"));
    start = at_sign ? at_sign + 1 : start;
    AUTO_FREE char *host = alloc_format("%.*s", (int)strcspn(start, ":/"), start);
    size_t index;
    const json_t *pattern;
    json_array_foreach(browser->local_hosts, index, pattern) {
        if (json_is_string(pattern) && fnmatch(json_string_value(pattern), host, 0) == 0)
            return true;
    }
    return false;
}

static void note_document(struct browser *browser, struct tab *tab, const json_t *params)
{
    bool is_main = strcmp(tab->frames[0].id, json_text_at(params, "frameId", "")) == 0;
    reposts_note_request(browser, tab, is_main, params);
    if (is_main) {
        id_copy(tab->document_request, id_of(params));
        tab->navigating = true;
        tab->load = PAGE_OK;
    }
}

void on_request(struct browser *browser, struct source from, const json_t *params)
{
    struct tab *tab = tab_served(browser, from);
    if (!tab)
        return;
    if (from.tab && strcmp(json_text_at(params, "type", ""), "Document") == 0)
        note_document(browser, tab, params);
    json_int_t facts = judge(browser, from, params) | (is_local(browser, params) ? LOCAL : 0);
    note(browser, from, params, JUDGED | facts);
    if ((facts & (CAUSED | WRITES)) == WRITES) {
        tab->writes_by_itself = browser->traffic.writes_by_itself = true;
        return;
    }
    if (facts & (CHANGES_PAGE | WRITES))
        browser->last_traffic_ns = clock_monotonic_ns();
    if ((facts & CHANGES_PAGE) && !(facts & UNNEEDED) &&
        json_object_size(tab->requests) < MAX_WATCHED_REQUESTS)
        json_object_set_new(tab->requests, id_of(params), json_string(from.session));
}

/* A frame's document or a worker's script is asked for in one session, and arrives in another. */
void on_request_ended(struct browser *browser, UNUSED struct source from, const json_t *params)
{
    for (struct tab *tab = browser->tabs; tab < browser->tabs + PAGE_MAX_TABS; tab++) {
        if (json_object_del(tab->requests, id_of(params)) == 0)
            browser->last_traffic_ns = clock_monotonic_ns();
    }
}

static const char *header_of(const json_t *response, const char *wanted)
{
    const char *name;
    const json_t *value;
    json_object_foreach(json_object_get(response, "headers"), name, value) {
        if (strcasecmp(name, wanted) == 0 && json_is_string(value))
            return json_string_value(value);
    }
    return "";
}

static void note_answer(struct browser *browser, struct source from, const json_t *params,
                        const json_t *response)
{
    static const char *const faults_of_the_server[] = {"connect", "server_tls", "response", NULL};
    const char *reason = header_of(response, "Carrel-Refused");
    bool refused = *reason && page_word_index(faults_of_the_server, reason) < 0;
    note(browser, from, params, refused ? REFUSED | MISSED : ANSWERED);
}

/* These come also for an answer that the page is not allowed to read. */
void on_response_headers(struct browser *browser, struct source from, const json_t *params)
{
    note_answer(browser, from, params, params);
}

void on_response(struct browser *browser, struct source from, const json_t *params)
{
    struct tab *tab = from.tab;
    const json_t *response = json_object_get(params, "response");
    note_answer(browser, from, params, response);
    /* Such a body arrives only as the script reads it, which it may never do. */
    if (strcmp(json_text_at(params, "type", ""), "Fetch") == 0 &&
        strcasestr(header_of(response, "Cache-Control"), "no-store"))
        on_request_ended(browser, from, params);
    if (!is_document_request(tab, params))
        return;
    tab->http_status = json_integer_at(response, "status", 0);
    tab->load = tab->http_status >= FIRST_HTTP_ERROR ? PAGE_HTTP_ERROR : PAGE_OK;
}

void on_request_failed(struct browser *browser, struct source from, const json_t *params)
{
    /* How the gateway refuses a host or a port, before there is any HTTP. */
    static const char *const refusals[] = {
        "net::ERR_NAME_NOT_RESOLVED", "net::ERR_NAME_RESOLUTION_FAILED",
        "net::ERR_CONNECTION_REFUSED", "net::ERR_SSL_PROTOCOL_ERROR", NULL};
    struct tab *tab = from.tab;
    on_request_ended(browser, from, params);
    reposts_note_failure(tab, params);
    if (page_word_index(refusals, json_text_at(params, "errorText", "")) >= 0 &&
        !(facts_of(browser, id_of(params)) & LOCAL))
        note(browser, from, params, MISSED | ANSWERED);
    if (!is_document_request(tab, params))
        return;
    /* A download, or an answer with no content, leaves the old document in place. */
    if (json_true_at(params, "canceled"))
        tab->navigating = false;
    else if (tab->load == PAGE_OK)
        tab->load = PAGE_UNREACHABLE;
}
