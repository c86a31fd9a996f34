/* The supervisor's side of host/gateway/messages.h. */
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "host/spec/egress/rules.h"
#include "host/supervisor/children/mint.h"
#include "host/supervisor/network/key.h"
#include "host/supervisor/network/spare_cas.h"
#include "host/supervisor/network/state.h"
#include "host/supervisor/notes.h"

#define GATEWAY_START_MS 15000
/* Its state, its settings and every secret have to fit at once. */
#define GATEWAY_MAX_UNREAD (12 * MIB)

struct gateway {
    struct tree *tree;
    struct child *child;
    struct channel *channel;
    struct timer *start_deadline;
    /* Its last messages and its exit can be seen in either order. */
    bool closed, exited;
    struct error cause; /* empty until one is known */
};

static struct session *find_session(const struct tree *tree, int64_t number)
{
    struct session *session = TAILQ_FIRST(&tree->sessions);
    while (session && (session->number != number || !session->network))
        session = TAILQ_NEXT(session, link);
    return session;
}

static void take_ca(struct tree *tree, const struct message *message)
{
    free(tree->network->ca);
    tree->network->ca = alloc_format("%.*s", (int)message->length, (const char *)message->data);
    struct session *session;
    TAILQ_FOREACH(session, &tree->sessions, link) {
        if (session->network)
            network_proceed(session);
    }
}

static void take_event(struct gateway *gateway, const struct message *message)
{
    struct tree *tree = gateway->tree;
    if (channel_queued(gateway->channel) > GATEWAY_MAX_UNREAD) {
        error_set(&gateway->cause, "carrel-gateway does not read its messages");
        child_kill(gateway->child);
        return;
    }
    struct error ignored;
    AUTO_JSON json_t *event = json_parse(message->data, message->length, &ignored);
    struct session *session = find_session(tree, json_integer_at(event, "session", 0));
    bool recorded = session && events_from_gateway(session, event) == 0;
    if (message->id != 0)
        gateway_send(tree,
                     &(struct message){.type = recorded ? GATEWAY_RECORDED : GATEWAY_NOT_RECORDED,
                                       .id = message->id});
}

static void take_activity(struct tree *tree, const struct message *message)
{
    struct session *session = find_session(tree, message->id);
    struct gateway_activity now;
    if (!session || !session->network->attached || !message_copy(message, &now, sizeof(now)))
        return;
    const struct gateway_activity *before = &session->network->activity;
    if (now.bytes_sent != before->bytes_sent || now.bytes_received != before->bytes_received ||
        now.connections > before->connections)
        session->network->active_at_ns = clock_monotonic_ns();
    session->network->activity = now;
}

static void on_message(void *context, struct message *message)
{
    struct gateway *gateway = context;
    struct tree *tree = gateway->tree;
    switch (message->type) {
    case GATEWAY_READY:
        timer_stop(gateway->start_deadline);
        tree->network->spares_wanted = 0;
        take_ca(tree, message);
        break;
    case GATEWAY_SPARE:
        if (tree->network->spares_wanted > 0) {
            tree->network->spares_wanted--;
            spare_ca_keep(&tree->store, message->data, message->length);
        }
        break;
    case GATEWAY_FAILED:
        message_failure(message, "carrel-gateway", &gateway->cause);
        break;
    case GATEWAY_STATE:
        buffer_free(&tree->network->saved_state);
        buffer_append(&tree->network->saved_state, message->data, message->length);
        break;
    case GATEWAY_EVENT:
        take_event(gateway, message);
        break;
    case GATEWAY_ANSWER:
        calls_take_answer(tree, message);
        break;
    case GATEWAY_ACTIVITY:
        take_activity(tree, message);
        break;
    default:
        break;
    }
}

/* The sessions that were using it end. Starting it again for them would let a guest that can crash
 * it keep trying. */
static void report_exit(struct gateway *gateway)
{
    if (!gateway->closed || !gateway->exited)
        return;
    struct tree *tree = gateway->tree;
    struct error cause = gateway->cause;
    gateway_stop(tree);
    calls_fail(tree, NULL, cause.text);
    struct session *session;
    TAILQ_FOREACH(session, &tree->sessions, link) {
        const struct network_session *network = session->network;
        if (network && (network->attached || (network->step && !tree->network->ca)))
            network_fail(session, &cause);
    }
}

static void on_closed(void *context, UNUSED const char *why)
{
    struct gateway *gateway = context;
    gateway->closed = true;
    child_kill(gateway->child);
    report_exit(gateway);
}

static void on_exited(void *context, int status)
{
    struct gateway *gateway = context;
    if (!gateway->cause.text[0])
        notes_explain_end(gateway->tree->notes, "carrel-gateway", status, &gateway->cause);
    gateway->exited = true;
    report_exit(gateway);
}

static void on_slow_start(void *context)
{
    struct gateway *gateway = context;
    error_set(&gateway->cause, "carrel-gateway did not start in time");
    child_kill(gateway->child);
}

static void send_start(struct tree *tree, const struct gateway_start *start)
{
    const struct network_tree *network = tree->network;
    struct channel *channel = network->gateway->channel;
    if (network->saved_state.length > 0)
        channel_send_data(channel, GATEWAY_RESTORE, 0, network->saved_state.data,
                          network->saved_state.length);
    AUTO_JSON json_t *settings = egress_settings(tree->spec.document);
    struct buffer data = {0};
    buffer_append(&data, start, sizeof(*start));
    json_append(&data, settings);
    channel_send_data(channel, GATEWAY_START, network->spares_wanted, data.data, data.length);
    secret_erase(&data);
    secrets_send_all(network->secrets);
    if (network->holds_all_cookies)
        channel_send(channel, &(struct message){.type = GATEWAY_HOLD_ALL});
}

int gateway_need(struct tree *tree, struct error *err)
{
    static const struct channel_ops ops = {.message = on_message, .closed = on_closed};
    if (tree->network->gateway)
        return 0;
    struct gateway_start start = {.time_scale = (uint32_t)clock_scaled(1)};
    if (gateway_key_load(&tree->store, start.key, err))
        return -1;
    int fd = -1;
    struct gateway *gateway = NEW(struct gateway);
    gateway->tree = tree;
    gateway->child = tree_start_helper(tree, "carrel-gateway", on_exited, gateway, &fd, err);
    if (!gateway->child) {
        free(gateway);
        return -1;
    }
    gateway->channel = channel_new(tree->loop, fd, GATEWAY_MAX_MESSAGE, &ops, gateway);
    gateway->start_deadline = timer_new(tree->loop, on_slow_start, gateway);
    timer_start(gateway->start_deadline, clock_scaled(GATEWAY_START_MS));
    tree->network->gateway = gateway;
    send_start(tree, &start);
    return 0;
}

void gateway_stop(struct tree *tree)
{
    struct gateway *gateway = tree->network->gateway;
    if (!gateway)
        return;
    tree->network->gateway = NULL;
    timer_free(gateway->start_deadline);
    channel_free(gateway->channel);
    child_release(gateway->child);
    free(gateway);
}

void gateway_send(struct tree *tree, const struct message *message)
{
    if (tree->network->gateway)
        channel_send(tree->network->gateway->channel, message);
}

int gateway_attach(struct session *session, int link, struct error *err)
{
    if (gateway_need(session->tree, err))
        return -1;
    struct gateway_attach attach = {.read_only = session->read_only};
    gateway_send(session->tree, &(struct message){.type = GATEWAY_ATTACH,
                                                  .id = session->number,
                                                  .data = &attach,
                                                  .length = sizeof(attach),
                                                  .fds = {link},
                                                  .fd_count = 1});
    session->network->attached = true;
    session->network->active_at_ns = clock_monotonic_ns();
    return 0;
}
