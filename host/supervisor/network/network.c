/* The network module's hooks. state.h has the map of this folder. */
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "host/spec/egress/credentials.h"
#include "host/spec/egress/rules.h"
#include "host/supervisor/network/spare_cas.h"
#include "host/supervisor/network/state.h"

/* In a suspended session's record: the gateway's encrypted state, in hexadecimal. */
#define RECORD_KEY "gateway"
#define RECORD_HOLDS_ALL "holds_all_cookies"

static int read_saved_state(const char *digits, struct buffer *state, struct error *err)
{
    size_t length = strlen(digits);
    if (length % 2 || length / 2 > GATEWAY_MAX_MESSAGE ||
        strspn(digits, "0123456789abcdef") != length)
        return error_set(err, "the gateway's state in the suspended session is damaged");
    for (; *digits; digits += 2) {
        uint8_t byte = (uint8_t)strtoul((char[]){digits[0], digits[1], '\0'}, NULL, 16);
        buffer_append(state, &byte, 1);
    }
    return 0;
}

static void save(struct session *session, json_t *record)
{
    const struct buffer *state = &session->tree->network->saved_state;
    AUTO_FREE char *digits = alloc_zeroed(2 * state->length + 1, 1);
    text_hex(digits, state->data, state->length);
    json_object_set_new(record, RECORD_KEY, json_string(digits));
    if (session->tree->network->holds_all_cookies)
        json_object_set_new(record, RECORD_HOLDS_ALL, json_true());
}

static int tree_start(struct tree *tree, const json_t *record, struct error *err)
{
    const struct egress *egress = &tree->spec.egress;
    tree->network = NEW(struct network_tree);
    tree->network->has_egress = egress->rule_count > 0;
    tree->network->opens_tls = egress_opens_tls(egress);
    tree->network->holds_all_cookies = json_true_at(record, RECORD_HOLDS_ALL);
    json_object_update_missing_new(tree->environment, credentials_environment(egress));
    return read_saved_state(json_text_at(record, RECORD_KEY, ""), &tree->network->saved_state, err);
}

static void tree_end(struct tree *tree)
{
    if (!tree->network)
        return;
    gateway_stop(tree);
    secrets_free(tree->network->secrets);
    buffer_free(&tree->network->saved_state);
    free(tree->network->ca);
    free(tree->network);
    tree->network = NULL;
}

static int create(struct session *session, struct session *parent, UNUSED struct error *err)
{
    const struct tree *tree = session->tree;
    session->network = NEW(struct network_session);
    if (parent)
        session->network->trust = parent->network->trust;
    else if (!tree->spec.from && !tree->resumed)
        session->network->trust = TRUST_NO_CA;
    events_start(session);
    return 0;
}

static void finish_step(struct session *session, const struct error *failure)
{
    step_done *done = session->network->step;
    session->network->step = NULL;
    done(session, failure);
}

void network_fail(struct session *session, const struct error *why)
{
    if (session->network->step)
        finish_step(session, why);
    else if (session->state != SESSION_ENDING)
        session_fail(session, why);
}

/* Returns 1 if the tree has its CA, or 0 if a gateway will tell it. A `ca_file` that cannot be used
 * has to fail the start, and only a gateway can tell. */
static int find_ca(struct tree *tree, struct error *err)
{
    struct network_tree *network = tree->network;
    if (!network->ca && !network->gateway && network->saved_state.length == 0 &&
        !egress_has_ca_file(&tree->spec.egress)) {
        network->ca = spare_ca_take(&tree->store, &network->saved_state);
        network->spares_wanted = network->ca ? 0 : SPARE_CAS;
    }
    return network->ca ? 1 : gateway_need(tree, err);
}

/* What a session waits for, in order. Returns 1 when nothing is left, or 0 to be called again. */
static int take_next_step(struct session *session, struct error *err)
{
    struct tree *tree = session->tree;
    struct network_session *network = session->network;
    enum guest_trust wanted = trust_wanted(session);
    if (!secrets_ready(tree->network->secrets))
        return 0;
    int has_ca = wanted == TRUST_TREE_CA ? find_ca(tree, err) : 1;
    if (has_ca <= 0)
        return has_ca;
    if (!network->card)
        return 1;
    if (network->trust != wanted)
        return trust_update(session, err);
    if (wanted == TRUST_TREE_CA)
        trust_set_environment(tree);
    card_connect(network->card);
    return 1;
}

void network_proceed(struct session *session)
{
    struct error err;
    int result = session->network->step ? take_next_step(session, &err) : 0;
    if (result != 0)
        finish_step(session, result < 0 ? &err : NULL);
}

static void before_start(struct session *session, step_done *done)
{
    session->tree->network->secrets = secrets_new(session->tree);
    session->network->step = done;
    network_proceed(session);
}

static void prepare(struct session *session, step_done *done)
{
    session->network->card = card_open(session);
    session->network->step = done;
    network_proceed(session);
}

static bool any_guest_awake(const struct tree *tree)
{
    const struct session *session;
    TAILQ_FOREACH(session, &tree->sessions, link) {
        if (session->network && session->network->card)
            return true;
    }
    return false;
}

static void guest_lost(struct session *session)
{
    struct network_session *network = session->network;
    if (!network)
        return;
    calls_fail(session->tree, session, "the guest has stopped");
    trust_cancel(session);
    card_close(network->card);
    if (network->attached)
        gateway_send(session->tree,
                     &(struct message){.type = GATEWAY_DETACH, .id = session->number});
    network->step = NULL;
    network->card = NULL;
    network->attached = false;
    network->activity = (struct gateway_activity){0};
    /* It is being rolled back. */
    if (session->state == SESSION_STARTING)
        network->trust = TRUST_UNKNOWN;
    if (!any_guest_awake(session->tree))
        gateway_stop(session->tree);
}

static void destroy(struct session *session)
{
    if (!session->network)
        return;
    guest_lost(session);
    events_end(session);
    free(session->network);
    session->network = NULL;
}

/* A connection that is only being kept alive is no reason to stay awake. */
static bool is_active(const struct session *session)
{
    const struct network_session *network = session->network;
    uint64_t quiet_ms = (clock_monotonic_ns() - network->active_at_ns) / NS_PER_MS;
    return network->attached &&
           (network->activity.requests > 0 || quiet_ms < session->tree->spec.idle_after_ms);
}

static void promoted(struct session *session)
{
    if (session->network->attached)
        gateway_send(session->tree,
                     &(struct message){.type = GATEWAY_PROMOTE, .id = session->number});
}

static void inspect(const struct session *session, json_t *out)
{
    const struct network_session *network = session->network;
    json_object_set_new(out, "network",
                        json_pack("{sI sI sI so}", "connections",
                                  (json_int_t)network->activity.connections, "blocked",
                                  (json_int_t)network->counters.blocked, "blocked_writes",
                                  (json_int_t)network->counters.blocked_writes, "recent_denials",
                                  json_copy(network->recent_denials)));
}

const struct module network_module = {
    .tree_start = tree_start,
    .tree_end = tree_end,
    .create = create,
    .destroy = destroy,
    .before_start = before_start,
    .prepare = prepare,
    .save = save,
    .guest_lost = guest_lost,
    .is_active = is_active,
    .promoted = promoted,
    .inspect = inspect,
};

struct network_counters network_counters(const struct session *session)
{
    return session->network->counters;
}

void network_hold_all_cookies(struct tree *tree)
{
    tree->network->holds_all_cookies = true;
    gateway_send(tree, &(struct message){.type = GATEWAY_HOLD_ALL});
}
