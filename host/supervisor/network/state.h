/* What the files of this folder share.
 *
 *   network.c    follows a session's life
 *   secrets.c    keeps each credential minted (one attempt is mint.c)
 *   codes.c      makes one-time codes from a minted seed
 *   trust.c      puts the tree's CA into a guest
 *   spare_cas.c  keeps CAs that were made ahead of time
 *   card.c       starts a session's carrel-net on its first frame
 *   gateway.c    starts the tree's carrel-gateway on first need
 *   calls.c      asks it for a saved login's cookies
 *   events.c     turns what those two report into audit records and notes for the operator */
#pragma once

#include "host/gateway/messages.h"
#include "host/net/messages.h"
#include "host/supervisor/jobs/job.h"
#include "host/supervisor/network/network.h"

struct network_tree {
    bool has_egress, opens_tls;
    bool holds_all_cookies;
    struct secrets *secrets;
    struct gateway *gateway;   /* NULL unless it runs */
    char *ca;                  /* as PEM, once a spare or a gateway has told it */
    uint32_t spares_wanted;    /* from a gateway that is not yet ready, and so has met no guest */
    struct buffer saved_state; /* the last GATEWAY_STATE: the CA's key and the cookies, encrypted */
    LIST_HEAD(, gateway_call) calls;
    uint32_t last_call;
};

enum guest_trust {
    TRUST_UNKNOWN, /* whatever its snapshot carried */
    TRUST_NO_CA,
    TRUST_TREE_CA,
};

struct network_session {
    step_done *step; /* of the hook that is under way */
    enum guest_trust trust;
    struct job *trust_job;
    struct card *card; /* from `prepare` to `guest_lost` */
    bool attached;     /* to the gateway */
    struct gateway_activity activity;
    uint64_t active_at_ns;

    struct network_counters counters;
    json_t *recent_denials;
    struct timer *denial_window; /* runs for AUDIT_DENIAL_WINDOW_MS from a denial */
    unsigned notes_in_window;
};

/* network.c. The hook that is under way goes as far as it can, or fails. With none, a failure ends
 * the session. */
void network_proceed(struct session *session);
void network_fail(struct session *session, const struct error *why);

/* secrets.c. Minting starts at once; network_proceed() or network_fail() follows. */
struct secrets *secrets_new(struct tree *tree);
void secrets_free(struct secrets *secrets);
bool secrets_ready(const struct secrets *secrets);
void secrets_send_all(const struct secrets *secrets);
/* NULL if it has expired. */
const char *secrets_text(struct secrets *secrets, const char *name);

/* trust.c. What the guest has to trust, and a job that makes it so; the same two calls follow. */
enum guest_trust trust_wanted(const struct session *session);
int trust_update(struct session *session, struct error *err);
void trust_cancel(struct session *session);
/* Points the guest's commands at the bundle that holds the CA. */
void trust_set_environment(struct tree *tree);

/* card.c. Opening drops the frames sent so far; later ones wait until it is connected. */
struct card *card_open(struct session *session);
void card_connect(struct card *card);
void card_close(struct card *card);

/* gateway.c */
int gateway_need(struct tree *tree, struct error *err);
void gateway_stop(struct tree *tree);
/* Does nothing unless the gateway runs. */
void gateway_send(struct tree *tree, const struct message *message);
int gateway_attach(struct session *session, int link, struct error *err);

/* calls.c. `session` is NULL to fail those of all. */
void calls_take_answer(struct tree *tree, const struct message *message);
void calls_fail(struct tree *tree, const struct session *session, const char *why);

/* events.c */
void events_start(struct session *session);
void events_end(struct session *session);
/* Each fails if the message is malformed. For the gateway's, also if it cannot be recorded. */
int events_from_card(struct session *session, const struct message *message);
int events_from_gateway(struct session *session, json_t *event);
