/* Each question goes: check, pay, record, fetch the text, ask the model, record, answer. All the
 * questions of a call, and all the regions of a label, are under way together.
 *
 * Once it has been paid for, whatever happens to a question is one of its answers. An error would
 * be one more outcome for a guest to choose, and one that nobody paid for. */
#include "host/supervisor/ask/call.h"

#include <math.h>

#include "base/alloc.h"
#include "host/supervisor/ask/budget.h"
#include "host/supervisor/ask/model_request.h"
#include "host/supervisor/ask/question.h"

struct slot {
    struct item *item;
    int64_t handle;
    struct answer answer;
};

struct item {
    struct ask_call *call;
    struct question question;
    json_int_t number;
    struct slot whole;  /* the answer; for `each`, how the listing of regions went */
    struct slot *slots; /* for `each` */
    size_t slot_count;
    bool partial;
};

struct ask_call {
    LIST_ENTRY(ask_call) link;
    struct request *request; /* NULL once answered */
    bool batch;
    size_t fetches, model_requests; /* under way; it is freed only after its last fetch */
    struct item *items;
    size_t count;
};

static void ask_call_free(struct ask_call *call)
{
    for (size_t i = 0; i < call->count; i++) {
        question_free(&call->items[i].question);
        free(call->items[i].slots);
    }
    free(call->items);
    free(call);
}

static struct session *session_of(const struct item *item)
{
    return item->call->request->session;
}

static bool is_sealed(const struct item *item)
{
    return session_of(item)->tree->spec.disclosure == DISCLOSURE_SEALED;
}

/* For how many regions have a label, and whether those are all. Any view that is not sealed already
 * shows that. */
static double first_cost(const struct item *item)
{
    if (!item->question.about.label)
        return answer_cost_bits(&item->question.schema);
    return is_sealed(item) ? log2(2 * PAGE_MAX_REGIONS + ANSWER_FAILURES) : 0;
}

static int record(const struct item *item, const char *event, json_t *details)
{
    struct error err;
    json_object_set_new(details, "ask", json_integer(item->number));
    if (session_record(session_of(item), event, details, &err) == 0)
        return 0;
    session_log(session_of(item), "%s", err.text);
    return -1;
}

/* An answer that cannot be recorded is not given. */
static void settle(struct slot *slot, struct answer answer)
{
    struct item *item = slot->item;
    json_t *details = answer_to_json(&item->question.schema, answer);
    if (slot != &item->whole) {
        json_object_set_new(details, "index", json_integer(slot - item->slots));
        json_object_set_new(details, "bits",
                            budget_show_cost(answer_cost_bits(&item->question.schema)));
    }
    if (record(item, "answer", details) == 0)
        slot->answer = answer;
}

static void refuse_unpaid(struct slot *slot, double bits)
{
    slot->answer.status = ANSWER_OVER_BUDGET;
    session_record_denial(session_of(slot->item), "budget.exceeded",
                          json_pack("{ss so}", "for", "ask", "bits", budget_show_cost(bits)));
}

static json_t *item_result(const struct item *item)
{
    const struct schema *schema = &item->question.schema;
    if (!item->slots)
        return answer_to_json(schema, item->whole.answer);
    json_t *answers = json_array();
    json_t *handles = is_sealed(item) ? NULL : json_array(); /* the guest chose them */
    for (size_t i = 0; i < item->slot_count; i++) {
        json_array_append_new(answers, answer_to_json(schema, item->slots[i].answer));
        if (handles)
            json_array_append_new(handles, json_integer(item->slots[i].handle));
    }
    return json_pack("{ss so so*}", "status", item->partial ? "partial" : "ok", "answers", answers,
                     "regions", handles);
}

static void reply(struct ask_call *call)
{
    json_t *results = json_array();
    for (size_t i = 0; i < call->count; i++)
        json_array_append_new(results, item_result(&call->items[i]));
    AUTO_JSON json_t *all = json_pack("{so}", "answers", results);
    json_t *result = json_incref(call->batch ? all : json_array_get(results, 0));

    struct request *request = call->request;
    LIST_REMOVE(call, link);
    call->request = NULL;
    if (call->fetches == 0)
        ask_call_free(call);
    request_reply(request, result);
}

static void reply_if_done(struct ask_call *call)
{
    if (call->fetches == 0 && call->model_requests == 0)
        reply(call);
}

static void on_answer(void *context, struct answer answer)
{
    struct slot *slot = context;
    settle(slot, answer);
    slot->item->call->model_requests--;
    reply_if_done(slot->item->call);
}

static void send_to_model(struct slot *slot, struct region *region)
{
    struct item *item = slot->item;
    if (region->too_long) {
        settle(slot, (struct answer){.status = ANSWER_TOO_LONG});
        return;
    }
    item->call->model_requests++;
    model_request_start(&(struct model_request_plan){.session = session_of(item),
                                                     .group = item->call,
                                                     .schema = &item->question.schema,
                                                     .header = &item->question.header,
                                                     .text = region->text,
                                                     .done = on_answer,
                                                     .context = slot});
    region->text = (struct buffer){0};
}

static void send_each(struct item *item, struct region *regions, size_t count)
{
    AUTO_FREE double *costs = alloc_zeroed(count, sizeof(*costs));
    AUTO_FREE bool *paid = alloc_zeroed(count, sizeof(*paid));
    for (size_t i = 0; i < count; i++)
        costs[i] = answer_cost_bits(&item->question.schema);
    if (budget_debit(item->call->request, costs, paid, count))
        return;

    item->slots = alloc_zeroed(count, sizeof(*item->slots));
    item->slot_count = count;
    item->partial = regions->has_unseen;
    for (size_t i = 0; i < count; i++) {
        item->slots[i] = (struct slot){item, regions[i].handle, {.status = ANSWER_UNAVAILABLE}};
        if (paid[i])
            send_to_model(&item->slots[i], &regions[i]);
        else
            refuse_unpaid(&item->slots[i], costs[i]);
    }
}

static enum answer_status status_for(enum page_status status)
{
    switch (status) {
    case PAGE_STALE:
        return ANSWER_STALE;
    case PAGE_NO_MATCH:
        return ANSWER_NO_MATCH;
    case PAGE_AMBIGUOUS:
        return ANSWER_AMBIGUOUS;
    case PAGE_TOO_LONG:
        return ANSWER_TOO_LONG;
    default:
        return ANSWER_UNAVAILABLE;
    }
}

static void fetched(void *context, enum page_status status, struct region *regions, size_t count)
{
    struct item *item = context;
    struct ask_call *call = item->call;
    call->fetches--;
    if (!call->request) {
        if (call->fetches == 0)
            ask_call_free(call);
        return;
    }
    if (status != PAGE_OK)
        settle(&item->whole, (struct answer){.status = status_for(status)});
    else if (item->question.about.label)
        send_each(item, regions, count);
    else
        send_to_model(&item->whole, regions);
    reply_if_done(call);
}

static void fetch(struct item *item, double bits)
{
    struct session *session = session_of(item);
    json_t *details = question_describe(&item->question);
    json_object_set_new(details, "bits", budget_show_cost(bits));
    item->number = ++session->ask->asked;
    if (record(item, "ask", details))
        return;
    item->call->fetches++;
    item->question.about.asker = item->call;
    page_fetch_regions(session, &item->question.about, fetched, item);
}

/* One debit serves the whole batch. */
static void pay_and_fetch(struct ask_call *call)
{
    double costs[ASK_MAX_BATCH];
    bool paid[ASK_MAX_BATCH];
    for (size_t i = 0; i < call->count; i++)
        costs[i] = first_cost(&call->items[i]);
    if (budget_debit(call->request, costs, paid, call->count))
        return;
    for (size_t i = 0; i < call->count; i++) {
        if (paid[i])
            fetch(&call->items[i], costs[i]);
        else
            refuse_unpaid(&call->items[i].whole, costs[i]);
    }
}

static int read_questions(struct ask_call *call, json_t *params, struct error *err)
{
    static const struct field batch_fields[] = {{.key = "batch", .kind = FIELD_LIST}, {0}};
    const json_t *batch = json_object_get(params, "batch");
    size_t count = batch ? json_array_size(batch) : 1;
    if (batch && fields_check(params, "", batch_fields, err))
        return -1;
    if (count < 1 || count > ASK_MAX_BATCH)
        return error_set(err, "batch: must have 1 to %d questions", ASK_MAX_BATCH);

    call->batch = batch != NULL;
    call->items = alloc_zeroed(count, sizeof(*call->items));
    for (size_t i = 0; i < count; i++) {
        struct item *item = &call->items[call->count++];
        item->call = call;
        item->whole = (struct slot){.item = item, .answer.status = ANSWER_UNAVAILABLE};
        if (question_read(&item->question, batch ? json_array_get(batch, i) : params,
                          &session_of(item)->tree->spec, err) ||
            (item->question.about.selector &&
             page_check_selector(call->request, item->question.about.selector, err)))
            return batch ? error_wrap(err, "batch[%zu]", i) : -1;
    }
    return 0;
}

/* What has been paid stays paid. */
static void cancel(void *context)
{
    struct ask_call *call = context;
    struct session *session = call->request->session;
    call->fetches++; /* so that the last one to be withdrawn does not reply */
    page_withdraw_fetches(session, call);
    call->fetches--;
    model_requests_cancel(session->tree, call);
    reply(call);
}

void ask_call_run(struct request *request)
{
    struct error err;
    struct ask_call *call = NEW(struct ask_call);
    call->request = request;
    if (read_questions(call, request->params, &err)) {
        ask_call_free(call);
        request_refuse(request, RPC_BAD_PARAMS, "%s", err.text);
        return;
    }
    LIST_INSERT_HEAD(&request->session->ask->calls, call, link);
    request_on_hang_up(request, cancel, call);
    pay_and_fetch(call);
    reply_if_done(call);
}

void ask_calls_end(struct session *session)
{
    for (struct ask_call *call = LIST_FIRST(&session->ask->calls), *next; call; call = next) {
        next = LIST_NEXT(call, link);
        model_requests_cancel(session->tree, call);
        reply(call);
    }
}
