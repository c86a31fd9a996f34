/* The call `takeover` stays unanswered while the person has control, so control ends with their
 * connection. */
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "host/supervisor/cdp/cdp.h"
#include "host/supervisor/network/network.h"
#include "host/supervisor/page/verbs.h"
#include "host/supervisor/person/state.h"

#define VERB_TIMEOUT_MS 5000
#define INPUT_MS 5000
#define MAX_PERSON_NAME 200
#define MAX_WHEEL 100000

/* From FIRST_VERB on, each is the page verb of that name. */
static const char *const input_kinds[] = {"move",   "down", "up",      "wheel",  "key",
                                          "text",   "back", "forward", "reload", "tab",
                                          "dialog", "open", NULL};
#define FIRST_VERB 6

const struct field takeover_params[] = {{.key = "person", .kind = FIELD_TEXT}, {0}};

const struct field input_params[] = {
    {.key = "kind", .kind = FIELD_CHOICE, .required = true, .choices = input_kinds},
    {.key = "x", .kind = FIELD_INTEGER, .max = PAGE_MAX_SIDE - 1},
    {.key = "y", .kind = FIELD_INTEGER, .max = PAGE_MAX_SIDE - 1},
    {.key = "button", .kind = FIELD_CHOICE, .choices = page_buttons},
    {.key = "count", .kind = FIELD_INTEGER, .min = 1, .max = 3},
    {.key = "dx", .kind = FIELD_INTEGER, .min = -MAX_WHEEL, .max = MAX_WHEEL},
    {.key = "dy", .kind = FIELD_INTEGER, .min = -MAX_WHEEL, .max = MAX_WHEEL},
    {.key = "key", .kind = FIELD_TEXT},
    {.key = "text", .kind = FIELD_TEXT},
    {.key = "url", .kind = FIELD_TEXT},
    {.key = "tab", .kind = FIELD_INTEGER, .min = 1, .max = PAGE_MAX_TABS},
    {.key = "action", .kind = FIELD_CHOICE, .choices = page_dialog_actions},
    {0},
};

static const char *person_of(const struct request *takeover)
{
    return json_text_at(takeover->params, "person", "operator");
}

const char *takeover_holder(const struct session *session)
{
    const struct request *takeover = session->person ? session->person->takeover : NULL;
    return takeover ? person_of(takeover) : NULL;
}

/* A promotion ends the winner's siblings; with "only", all of the caller's other forks. */
static bool could_end_a_takeover(const struct request *promotion)
{
    const struct session *winner = promotion->session;
    const struct session *other;
    bool only = json_true_at(promotion->params, "only");
    TAILQ_FOREACH(other, &winner->tree->sessions, link) {
        if (takeover_holder(other) && (only ? session_descends_from(other, promotion->caller)
                                            : strcmp(other->parent_id, winner->parent_id) == 0))
            return true;
    }
    return false;
}

/* A program may drive the browser through the control socket too, so its verbs wait as well. */
bool takeover_holds(const struct request *request)
{
    const char *name = request->method->name;
    if (request->from_agent && strcmp(name, "promote") == 0)
        return could_end_a_takeover(request);
    if (!takeover_holder(request->session) || request->method->run == handoff_run)
        return false;
    return page_verb_find(name) || strcmp(name, "ask") == 0 || strcmp(name, "fork") == 0 ||
           (request->from_agent && strcmp(name, "stop") == 0);
}

static void stop_waiting(struct person_session *person)
{
    timer_free(person->verb_deadline);
    person->verb_deadline = NULL;
}

/* Handing back cannot be refused, so a record that cannot be written is only reported. */
void takeover_end(struct session *session, enum page_status status)
{
    struct request *takeover = session->person->takeover;
    struct error err;
    if (!takeover)
        return;
    session->person->takeover = NULL;
    stop_waiting(session->person);
    cdp_bar_clients(session, false);
    AUTO_JSON json_t *details =
        json_pack("{ss ss}", "person", person_of(takeover), "status", page_status_names[status]);
    if (session_record(session, "takeover.end", json_incref(details), &err))
        session_log(session, "%s", err.text);
    handoffs_answer(session, status);
    request_reply(takeover, outcome_bare(status));
    requests_release(session->tree);
}

static void on_hang_up(void *session)
{
    takeover_end(session, PAGE_LEFT);
}

/* A planner must not keep the person out with a long `wait`. */
static void on_verb_deadline(void *context)
{
    struct session *session = context;
    stop_waiting(session->person);
    link_abandon(session->page);
}

static void on_browser_free(void *context, UNUSED struct page_reply *reply)
{
    const struct session *session = context;
    if (session->person)
        stop_waiting(session->person);
}

static void begin(struct request *request)
{
    struct session *session = request->session;
    session->person->takeover = request;
    request_on_hang_up(request, on_hang_up, session);
    cdp_bar_clients(session, true);
    network_hold_all_cookies(session->tree);
    session->person->verb_deadline = timer_new(session->tree->loop, on_verb_deadline, session);
    timer_start(session->person->verb_deadline, clock_scaled(VERB_TIMEOUT_MS));
    link_submit(session->page, &(struct page_order){.request = json_pack("{ss}", "verb", "ping"),
                                                    .done = on_browser_free,
                                                    .context = session});
}

void takeover_run(struct request *request)
{
    struct session *session = request->session;
    struct error err;
    if (strlen(person_of(request)) > MAX_PERSON_NAME)
        request_refuse(request, RPC_BAD_PARAMS, "person: must have at most %d bytes",
                       MAX_PERSON_NAME);
    else if (!request->call || !request->call->wants_answer)
        request_refuse(request, RPC_BAD_PARAMS, "a takeover lasts until it is answered");
    else if (takeover_holder(session))
        request_refuse(request, RPC_FAILED, "someone else has control: %s",
                       takeover_holder(session));
    else if (session_record(session, "takeover", json_pack("{ss}", "person", person_of(request)),
                            &err))
        request_fail(request, &err);
    else
        begin(request);
}

static bool check_control(struct request *request)
{
    if (takeover_holder(request->session))
        return true;
    request_refuse(request, RPC_FAILED, "nobody has control; call takeover first");
    return false;
}

void takeover_run_end(struct request *request)
{
    if (!check_control(request))
        return;
    takeover_end(request->session, PAGE_OK);
    request_reply(request, json_object());
}

static void on_input_done(void *request, struct page_reply *reply)
{
    request_reply(request, outcome_bare(reply->status));
}

void takeover_run_input(struct request *request)
{
    if (!check_control(request))
        return;
    if (strlen(json_text_at(request->params, "text", "")) > PAGE_MAX_TYPED_TEXT) {
        request_refuse(request, RPC_BAD_PARAMS, "the text is longer than %s",
                       units_show_size(PAGE_MAX_TYPED_TEXT).text);
        return;
    }
    int kind = field_choice(request->params, "kind", input_kinds);
    json_t *order = json_copy(request->params);
    json_object_update_new(
        order, json_pack("{ss sb sI}", "verb", kind < FIRST_VERB ? "input" : input_kinds[kind],
                         "by_person", true, "timeout_ms", (json_int_t)clock_scaled(INPUT_MS)));
    link_submit(request->session->page,
                &(struct page_order){.request = order, .done = on_input_done, .context = request});
}
