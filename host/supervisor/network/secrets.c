/* Keeps each of a tree's secrets minted. One is renewed when two thirds of its life have passed. If
 * that keeps failing it is withdrawn when its life ends, and the attempts go on. */
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "host/spec/egress/credentials.h"
#include "host/supervisor/children/mint.h"
#include "host/supervisor/network/state.h"

#define SHORTEST_WAIT_MS 250
#define LONGEST_RETRY_MS 30000
#define FOREVER UINT64_MAX

struct secret {
    struct tree *tree;
    const struct secret_source *source;
    const char *name;
    struct buffer value; /* empty once it has expired */
    bool ever_minted;
    struct mint *mint;
    uint64_t asked_at_ms, retry_ms;
    struct timer *renewal, *expiry;
};

struct secrets {
    size_t count;
    struct secret all[];
};

static void send_secret(const struct secret *secret)
{
    struct buffer data = {0};
    buffer_reserve(&data, strlen(secret->name) + 1 + secret->value.length);
    buffer_append(&data, secret->name, strlen(secret->name) + 1);
    buffer_append(&data, secret->value.data, secret->value.length);
    gateway_send(
        secret->tree,
        &(struct message){.type = GATEWAY_SECRET, .data = data.data, .length = data.length});
    secret_erase(&data);
}

/* From now. A `ttl` counts from when the secret was asked for, since it may have been made then. */
static uint64_t life_ms(const struct secret *secret, int64_t expires)
{
    uint64_t life = secret->source->ttl_ms ? secret->source->ttl_ms : FOREVER;
    if (life != FOREVER)
        life -= MIN(life, clock_monotonic_ns() / NS_PER_MS - secret->asked_at_ms);
    int64_t stated = expires * 1000 - (int64_t)(clock_real_ns() / NS_PER_MS);
    return expires ? MIN(life, (uint64_t)MAX(stated, 0)) : life;
}

static const char *source_kind(const struct secret_source *source)
{
    return source->env ? "env" : source->file ? "file" : "command";
}

static int accept_secret(struct secret *secret, struct session *session,
                         const struct minted *minted, struct error *err)
{
    if (minted->failure)
        return error_set(err, "%s", minted->failure->text);
    uint64_t life = life_ms(secret, minted->expires);
    if (life == 0)
        return error_set(err, "it had expired by the time it arrived");
    json_t *details =
        json_pack("{ss ss}", "name", secret->name, "source", source_kind(secret->source));
    if (life != FOREVER)
        json_object_set_new(details, "valid_ms", json_integer((json_int_t)life));
    if (session_record(session, secret->ever_minted ? "credential.renewed" : "credential.minted",
                       details, err))
        return -1;

    secret_erase(&secret->value);
    buffer_reserve(&secret->value, minted->secret->length + 1); /* for secrets_text() */
    buffer_append(&secret->value, minted->secret->data, minted->secret->length);
    secret->ever_minted = true;
    secret->retry_ms = 0;
    send_secret(secret);
    timer_stop(secret->expiry);
    if (life != FOREVER) {
        timer_start(secret->renewal, MAX(life / 3 * 2, SHORTEST_WAIT_MS));
        timer_start(secret->expiry, life);
    }
    return 0;
}

static void note_failure(struct secret *secret, struct session *session, struct error *why)
{
    struct error ignored;
    session_record(session, "credential.failed",
                   json_pack("{ss ss}", "name", secret->name, "detail", why->text), &ignored);
    error_wrap(why, "cannot %s the credential %s", secret->ever_minted ? "renew" : "mint",
               secret->name);
    if (!secret->ever_minted) {
        network_fail(session, why);
        return;
    }
    session_log(session, "%s", why->text);
    secret->retry_ms = MIN(MAX(2 * secret->retry_ms, SHORTEST_WAIT_MS), LONGEST_RETRY_MS);
    timer_start(secret->renewal, secret->retry_ms);
}

static void on_minted(void *context, const struct minted *minted)
{
    struct secret *secret = context;
    struct session *session = tree_oldest(secret->tree);
    struct error err;
    bool was_first = !secret->ever_minted;
    bool failed = session && accept_secret(secret, session, minted, &err);
    mint_free(secret->mint);
    secret->mint = NULL;
    if (failed)
        note_failure(secret, session, &err);
    else if (session && was_first)
        network_proceed(session);
}

static void start_minting(void *context)
{
    struct secret *secret = context;
    const struct session *session = tree_oldest(secret->tree);
    secret->asked_at_ms = clock_monotonic_ns() / NS_PER_MS;
    if (session)
        secret->mint = mint_start(secret->tree->loop, secret->source, secret->tree->store.tenant,
                                  session->id, on_minted, secret);
}

static void on_expiry(void *context)
{
    struct secret *secret = context;
    struct session *session = tree_oldest(secret->tree);
    struct error ignored;
    secret_erase(&secret->value);
    send_secret(secret);
    if (!session)
        return;
    session_record(session, "credential.expired", json_pack("{ss}", "name", secret->name),
                   &ignored);
    session_log(session,
                "the credential %s has expired; requests that need it fail until it is renewed",
                secret->name);
}

struct secrets *secrets_new(struct tree *tree)
{
    size_t count = 0;
    while (egress_secret_source(&tree->spec.egress, count))
        count++;
    struct secrets *secrets = alloc_zeroed(1, sizeof(*secrets) + count * sizeof(struct secret));
    secrets->count = count;
    for (size_t i = 0; i < count; i++) {
        struct secret *secret = &secrets->all[i];
        const struct secret_source *source = egress_secret_source(&tree->spec.egress, i);
        *secret = (struct secret){.tree = tree,
                                  .source = source,
                                  .name = source->name,
                                  .renewal = timer_new(tree->loop, start_minting, secret),
                                  .expiry = timer_new(tree->loop, on_expiry, secret)};
        start_minting(secret);
    }
    return secrets;
}

void secrets_free(struct secrets *secrets)
{
    if (!secrets)
        return;
    for (struct secret *secret = secrets->all; secret < secrets->all + secrets->count; secret++) {
        mint_free(secret->mint);
        timer_free(secret->renewal);
        timer_free(secret->expiry);
        secret_erase(&secret->value);
    }
    free(secrets);
}

bool secrets_ready(const struct secrets *secrets)
{
    for (size_t i = 0; i < secrets->count; i++) {
        if (!secrets->all[i].ever_minted)
            return false;
    }
    return true;
}

void secrets_send_all(const struct secrets *secrets)
{
    for (size_t i = 0; i < secrets->count; i++)
        send_secret(&secrets->all[i]);
}

const char *secrets_text(struct secrets *secrets, const char *name)
{
    for (struct secret *secret = secrets->all; secret < secrets->all + secrets->count; secret++) {
        if (strcmp(secret->name, name) == 0 && secret->value.length > 0)
            return buffer_text(&secret->value);
    }
    return NULL;
}
