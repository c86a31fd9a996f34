/* The secrets that one server could send back, during one exchange.
 *
 * A server may have stored a secret, so what counts is the host, and not whether this request
 * carried one. */
#pragma once

#include "host/gateway/connection.h"

/* All zeros but for `connection`, to begin with. */
struct echo {
    const struct connection *connection;
    /* S3 keeps no request header in an object, and its clients need lengths and ranges. */
    bool spares_objects;
    char *sent_login, *guest_login; /* Basic credentials, as base64; or NULL */
    struct buffer guest_words;      /* the request as the guest made it, decoded, without cookies */
    json_t *cookies;                /* the held ones that this request carries; or NULL */
    json_t *codes; /* the one-time codes that it carries, by placeholder; or NULL */
    struct scrubber *scrubber;
    uint64_t version;
};

void echo_free(struct echo *echo);

/* Whether the host has a credential, or can have a held cookie. */
bool echo_is_possible(const struct echo *echo);
/* Whether the host has any secret besides `aws` keys. */
bool echo_is_possible_beyond_aws(const struct echo *echo);
/* Call it for each piece: a secret may have been renewed since the last. */
const struct scrubber *echo_scrubber(struct echo *echo);
