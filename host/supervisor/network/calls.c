#include "host/supervisor/network/calls.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "host/supervisor/network/state.h"

#define CALL_MS 30000

struct gateway_call {
    const struct session *session;
    uint32_t id;
    gateway_answered *answered;
    void *context;
    struct timer *deadline;
    LIST_ENTRY(gateway_call) link;
};

static void conclude(struct gateway_call *call, json_t *answer, const char *why)
{
    struct error failure;
    error_set(&failure, "%s", why);
    LIST_REMOVE(call, link);
    timer_free(call->deadline);
    call->answered(call->context, answer, answer ? NULL : &failure);
    free(call);
}

static void on_deadline(void *call)
{
    conclude(call, NULL, "carrel-gateway did not answer in time");
}

void gateway_call(struct session *session, enum gateway_message type, const json_t *params,
                  gateway_answered *answered, void *context)
{
    struct tree *tree = session->tree;
    struct error err;
    AUTO_BUFFER struct buffer text = {0};
    json_append(&text, params);
    error_set(&err, "the cookies are too large for the gateway");
    if (text.length > GATEWAY_MAX_MESSAGE || gateway_need(tree, &err)) {
        answered(context, NULL, &err);
        return;
    }
    struct gateway_call *call = NEW(struct gateway_call);
    *call = (struct gateway_call){.session = session,
                                  .id = ++tree->network->last_call,
                                  .answered = answered,
                                  .context = context,
                                  .deadline = timer_new(tree->loop, on_deadline, call)};
    LIST_INSERT_HEAD(&tree->network->calls, call, link);
    timer_start(call->deadline, clock_scaled(CALL_MS));
    gateway_send(tree, &(struct message){
                           .type = type, .id = call->id, .data = text.data, .length = text.length});
}

void calls_take_answer(struct tree *tree, const struct message *message)
{
    struct gateway_call *call = LIST_FIRST(&tree->network->calls);
    while (call && call->id != message->id)
        call = LIST_NEXT(call, link);
    AUTO_JSON json_t *answer =
        call ? json_parse(message->data, message->length, &(struct error){0}) : NULL;
    if (call)
        conclude(call, answer, "carrel-gateway sent a malformed answer");
}

static struct gateway_call *first_call(const struct tree *tree, const struct session *session)
{
    struct gateway_call *call = LIST_FIRST(&tree->network->calls);
    while (call && session && call->session != session)
        call = LIST_NEXT(call, link);
    return call;
}

void calls_fail(struct tree *tree, const struct session *session, const char *why)
{
    for (struct gateway_call *call; (call = first_call(tree, session));)
        conclude(call, NULL, why);
}
