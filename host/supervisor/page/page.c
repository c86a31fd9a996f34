/* The methods page.* and reveal. Both sockets get the same outcomes, so an operator who runs
 * `carrel page` sees just what a planner would. Only their selectors are treated differently. */
#include "host/supervisor/page/page.h"

#include <math.h>

#include "base/alloc.h"
#include "host/spec/egress/credentials.h"
#include "host/supervisor/ask/budget.h"
#include "host/supervisor/page/code_fill.h"
#include "host/supervisor/page/outcome.h"
#include "host/supervisor/page/params.h"
#include "host/supervisor/page/regions.h"
#include "host/supervisor/page/tools.h"
#include "host/supervisor/page/typed.h"
#include "host/supervisor/person/person.h"
#include "host/supervisor/rpc/request.h"

struct page_tree {
    int64_t first_handle;
    struct wording first_wording;
};

static const struct page_verb *verb_of(const struct request *request)
{
    return page_verb_find(request->method->name);
}

static bool is_sealed(const struct session *session)
{
    return session->tree->spec.disclosure == DISCLOSURE_SEALED;
}

/* The verb has its own record, from before it began. An action has happened whether or not this one
 * can be written. */
static void record_outcome(const struct request *request, const json_t *outcome,
                           const struct page_reply *reply)
{
    struct session *session = request->session;
    struct error err;
    json_t *details = json_pack("{ss sO* sO}", "verb", page_verb_name(verb_of(request)), "handle",
                                json_object_get(request->params, "handle"), "outcome",
                                json_object_get(outcome, "status"));
    json_object_update_new(details, outcome_target(link_wording(session->page), reply));
    if (session_record(session, "page.outcome", details, &err))
        session_log(session, "%s", err.text);
}

static json_t *paid_outcome(const struct request *request, const struct page_reply *reply)
{
    struct session *session = request->session;
    double bits = 0;
    AUTO_JSON json_t *outcome = outcome_write(
        session->tree->spec.disclosure, link_wording(session->page), verb_of(request)->outcome,
        json_integer_at(request->params, "part", 1), reply, &bits);
    if (!outcome) {
        session_log(session, "the browser's driver sent a malformed result");
        return outcome_bare(PAGE_UNAVAILABLE);
    }
    if (is_sealed(session) && bits > 0 && !budget_charge(request, bits))
        return outcome_bare(PAGE_OVER_BUDGET);
    return json_incref(outcome);
}

static void on_outcome(void *context, struct page_reply *reply)
{
    json_t *outcome = paid_outcome(context, reply);
    record_outcome(context, outcome, reply);
    person_note_outcome(context, outcome);
    request_reply(context, outcome);
}

void page_answer(struct request *request, enum page_status status)
{
    on_outcome(request, &(struct page_reply){.status = status});
}

/* Returns whether the verb may go ahead. If not, the request has been answered. */
static bool admit(struct request *request, bool charged)
{
    struct error err;
    if (charged && !budget_charge(request, log2(PAGE_VERB_STATUSES))) {
        request_reply(request, outcome_bare(PAGE_OVER_BUDGET));
        return false;
    }
    json_t *details = params_for_audit(verb_of(request), request->params);
    json_object_set_new(details, "by", json_string(request->from_agent ? "agent" : "operator"));
    if (session_record(request->session, "page", details, &err)) {
        request_fail(request, &err);
        return false;
    }
    return true;
}

bool page_admit(struct request *request)
{
    struct error err;
    if (params_check(verb_of(request), request->params, &err) == 0)
        return admit(request, is_sealed(request->session));
    request_refuse(request, RPC_BAD_PARAMS, "%s", err.text);
    return false;
}

static void withdraw(void *context)
{
    const struct request *request = context;
    link_withdraw(request->session->page, request);
}

/* Noted before the guest is asked, since a verb that times out may still have had its effect. */
static void note_typed(const struct request *request)
{
    json_t **typed = &link_wording(request->session->page)->typed;
    const char *url = json_text_at(request->params, "url", NULL);
    const char *text =
        json_text_at(request->params, verb_of(request)->sends_file ? "name" : "text", NULL);
    if (url)
        typed_add_url(typed, url);
    if (text)
        typed_add(typed, text);
    typed_add_key(typed, json_text_at(request->params, "key", ""));
    size_t index;
    const json_t *name;
    json_array_foreach(json_object_get(request->params, "names"), index, name)
        typed_add(typed, json_string_value(name));
}

static void send_order(struct session *session, const struct page_order *order)
{
    const struct credential *credential = credential_find(
        &session->tree->spec.egress, json_text_at(order->request, "credential", ""));
    if (credential && credential->source.form == SECRET_TOTP)
        code_fill_submit(session, credential, order);
    else
        link_submit(session->page, order);
}

static void submit(struct request *request, bool charged,
                   void (*done)(void *context, struct page_reply *reply))
{
    struct session *session = request->session;
    struct page_order order;
    struct error err;
    if (params_make_order(&session->tree->spec, verb_of(request), request->params, &order, &err)) {
        request_refuse(request, RPC_BAD_PARAMS, "%s", err.text);
    } else if (admit(request, charged)) {
        note_typed(request);
        order.done = done;
        order.asker = order.context = request;
        request_on_hang_up(request, withdraw, request);
        send_order(session, &order);
    } else {
        page_order_free(&order);
    }
}

void page_run_verb(struct request *request)
{
    struct error err;
    const char *selector = json_text_at(request->params, "selector", NULL);
    if (selector && page_check_selector(request, selector, &err))
        request_refuse(request, RPC_BAD_PARAMS, "%s", err.text);
    else
        submit(request, is_sealed(request->session) || (selector && page_hides_from(request)),
               on_outcome);
}

static void on_warm(void *context, struct page_reply *reply)
{
    if (reply->status == PAGE_OK)
        request_reply(context, outcome_bare(PAGE_OK));
    else
        request_refuse(context, RPC_FAILED, "the browser did not start (%s); %s",
                       page_status_names[reply->status], link_start_advice(reply->status));
}

void page_run_warm(struct request *request)
{
    submit(request, false, on_warm);
}

static void on_revealed(void *context, enum page_status status, struct region *regions,
                        UNUSED size_t count)
{
    json_t *outcome = outcome_bare(!status && regions->too_long ? PAGE_TOO_LONG : status);
    if (!status && !regions->too_long)
        json_object_set_new(outcome, "text",
                            json_from_bytes(regions->text.data, regions->text.length));
    request_reply(context, outcome);
}

static void run_reveal(struct request *request)
{
    json_int_t handle = json_integer_at(request->params, "handle", 0);
    struct error err;
    if (session_record(request->session, "reveal", json_pack("{sI}", "handle", handle), &err))
        request_fail(request, &err);
    else
        page_fetch_regions(request->session, &(struct region_query){.handle = handle}, on_revealed,
                           request);
}

static const struct field reveal_params[] = {
    {.key = "handle", .kind = FIELD_INTEGER, .required = true, .min = 1, .max = PAGE_MAX_HANDLE},
    {0},
};

static const struct method methods[] = {
    {"reveal", METHOD_CONTROL | METHOD_GUEST, reveal_params, run_reveal},
    {0},
};

static const struct method *find_method(const char *name)
{
    const struct page_verb *verb = page_verb_find(name);
    return verb ? &verb->method : NULL;
}

static void add_tools(json_t *about)
{
    json_object_set_new(about, "page_tools", page_tools(about));
}

/* A rollback, or a restart of carrel-page, resets the guest's count of handles. So the count is
 * kept here too, and a handle that a planner holds never comes to name something else. */
static int start_tree(struct tree *tree, const json_t *record, struct error *err)
{
    static const struct page_spec no_rules = {0};
    const json_t *kept = json_object_get(record, "page");
    json_t *typed = json_object_get(kept, "typed");
    int64_t saved = json_integer_at(kept, "next_handle", 1);
    tree->page = NEW(struct page_tree);
    tree->page->first_handle = MIN(MAX(saved, 1), PAGE_MAX_HANDLE);
    /* One that is woken only to be destroyed shows no page, and its files may have gone. */
    struct page_policy *policy =
        policy_new(tree->plan->destroy ? &no_rules : &tree->spec.pages, &tree->store, err);
    tree->page->first_wording = (struct wording){
        .policy = policy, .typed = json_is_object(typed) ? json_incref(typed) : NULL};
    return policy ? 0 : -1;
}

static void end_tree(struct tree *tree)
{
    if (!tree->page)
        return;
    policy_free(tree->page->first_wording.policy);
    json_decref(tree->page->first_wording.typed);
    free(tree->page);
}

static void save(struct session *session, json_t *record)
{
    json_int_t next_handle = link_next_handle(session->page);
    json_object_set_new(record, "page",
                        json_pack("{sIsO*}", "next_handle", next_handle, "typed",
                                  link_wording(session->page)->typed));
}

static int create(struct session *session, struct session *parent, UNUSED struct error *err)
{
    const struct page_tree *tree = session->tree->page;
    session->page =
        parent ? link_new(session, link_next_handle(parent->page), *link_wording(parent->page))
               : link_new(session, tree->first_handle, tree->first_wording);
    return 0;
}

static void destroy(struct session *session)
{
    link_free(session->page);
    session->page = NULL;
}

static void lose_guest(struct session *session)
{
    if (session->page)
        link_abandon(session->page);
}

const struct module page_module = {
    .methods = methods,
    .find_method = find_method,
    .about = add_tools,
    .tree_start = start_tree,
    .tree_end = end_tree,
    .create = create,
    .destroy = destroy,
    .save = save,
    .guest_lost = lose_guest,
};
