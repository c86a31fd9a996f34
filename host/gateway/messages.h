/* Between the supervisor and carrel-gateway, on a channel that is the gateway's descriptor 3.
 *
 * One gateway serves a whole fork tree. It has an empty environment, handles messages in order, and
 * exits when the channel closes. The supervisor may send all of this without waiting:
 *
 *     [GATEWAY_RESTORE]  GATEWAY_START  GATEWAY_SECRET...  GATEWAY_ATTACH...
 *
 * The gateway may be killed at any moment. One that is started with the same key and the last
 * GATEWAY_STATE has the same CA and the same held cookies. */
#pragma once

#include "base/common.h"

#define GATEWAY_CHANNEL_FD 3
#define GATEWAY_MAX_MESSAGE (4 * MIB)
#define GATEWAY_KEY_SIZE 32

enum gateway_message {
    /* Before GATEWAY_START, or not at all: the data of a GATEWAY_STATE. Send it after an idle spell
     * or a suspension, or to give a tree a spare CA. No two trees may share one. */
    GATEWAY_RESTORE = 1,
    /* struct gateway_start, then egress_settings() as JSON. The gateway reads each `ca_file`,
     * sends at most as many GATEWAY_SPARE as this message's id says, confines itself, and sends
     * GATEWAY_STATE and GATEWAY_READY; or else GATEWAY_FAILED. */
    GATEWAY_START,
    /* The name of an egress_secret_source(), a NUL, and a secret that has passed
     * secret_check(). Send it again to renew it. With no secret it is withdrawn, and requests that
     * need it fail. */
    GATEWAY_SECRET,
    /* The id is the session's number; struct gateway_attach. Descriptor: one end of a link (below).
     * Attaching a number again first detaches it. */
    GATEWAY_ATTACH,
    /* The id is the session's number. It is read-only no longer, on open connections too. The
     * gateway answers GATEWAY_PROMOTED under the same id. */
    GATEWAY_PROMOTE,
    /* The id is the session's number. Its link and its connections are closed. */
    GATEWAY_DETACH,
    /* Under the id of a GATEWAY_EVENT, with no data: it is in the audit log (or counted there), or
     * it cannot be. What the event describes happens only after GATEWAY_RECORDED. */
    GATEWAY_RECORDED,
    GATEWAY_NOT_RECORDED,
    /* No data. From now on, the HttpOnly cookies of every site are held. */
    GATEWAY_HOLD_ALL,
    /* For a saved login; each is answered with GATEWAY_ANSWER. JSON: {"cookies": a browser's, as
     * the DevTools protocol has them}. The answer drops each whose token stands for nothing, and
     * adds "held": the jar's records of the other tokens, with their values. */
    GATEWAY_EXPORT,
    /* JSON: such an answer. The jar takes those records, and any cookie that this spec holds. The
     * answer has only the "cookies", as a guest may see them. */
    GATEWAY_IMPORT,

    GATEWAY_READY = 100, /* the certificate of the tree's CA, as PEM */
    GATEWAY_FAILED,      /* one line of text; then the gateway exits */
    GATEWAY_STATE,       /* encrypted bytes to keep, in place of the last; sent on each change */
    GATEWAY_EVENT,       /* a JSON object (below). Answer it, unless its id is 0. */
    GATEWAY_ACTIVITY,    /* the id is the session's number; struct gateway_activity */
    GATEWAY_PROMOTED,
    /* For another tree: a new CA's certificate, a NUL, and a state that has its key. */
    GATEWAY_SPARE,
    GATEWAY_ANSWER, /* JSON, under the id of its request */
};

struct gateway_start {
    uint8_t key[GATEWAY_KEY_SIZE]; /* encrypts GATEWAY_STATE */
    uint32_t time_scale;           /* clock_scaled(1) */
};

struct gateway_attach {
    uint8_t read_only;
};

/* Sent on a session's first connection, and then twice a second while any of it changes. */
struct gateway_activity {
    uint64_t bytes_sent, bytes_received; /* by the guest, since it was attached */
    uint32_t connections;                /* open now */
    uint32_t requests; /* seen to be awaiting their answer; none in TLS that is passed through */
};

/* A link is a SOCK_SEQPACKET pair between the gateway and one session's carrel-net. For each TCP
 * connection from the guest, carrel-net sends one packet: this struct, and one descriptor, a
 * connected Unix stream socket that carries the connection's bytes. Nothing comes back. The gateway
 * trusts none of it, and closes a link that carries anything else. */
struct gateway_connection {
    uint16_t port; /* that the guest connected to */
};

/* An event has "session" (the number), "event" and "port", and "host" once the guest has named one.
 * The rest of it is fit for the audit log: short printable ASCII, with no secret or query string.
 *
 *   event          other members
 *   allowed        "mode" ("tls" passed through, "https" opened, or "http"), "rule" ("egress[2]")
 *   request        "method", "path": a write that the gateway can see; with `inspect`, any request
 *   credential     "name", "place" ("header", "cookie", "form_field", "json_field", "aws" or
 *                  "held_cookie"), "method", "path"
 *   denied         "reason" (one word), "detail" (a line that names the rule that is missing),
 *                  perhaps "method" and "path", and "count" if it stands for several
 *   blocked_write  the same, for what only a session that is not read-only may send
 *   failed         "reason", "detail": an allowed server could not be reached or verified
 *
 * A guest decides how many of the last three there are, so count a flood of them. */
