/* host/spec/egress: the keys of a spec that the gateway enforces (`egress`, `credentials`,
 * `hold_cookies`, `read_only_allow`, `upstream_proxy` and `egress_limits`), and matching a request
 * against them.
 *
 * The supervisor, carrel-gateway and carrel-net all link it, so they agree on what is allowed. It
 * uses only base/, and opens no file or socket. Host names and paths may come from a guest.
 *
 * In these structs a key that was not given is 0 or NULL, and a list of strings ends with NULL. */
#pragma once

#include "base/json.h"

#define EGRESS_MAX_ENTRIES 4096
/* As JSON. With its key, it fits one message to the gateway. */
#define EGRESS_MAX_SIZE (4095 * KIB)
#define EGRESS_MAX_CREDENTIALS 64
#define EGRESS_MAX_CONNECTIONS 2048 /* in a whole fork tree */

/* An entry of `egress`, or of `read_only_allow`, which has only the first four members. */
struct egress_rule {
    const char *host; /* a pattern; see host_match() */
    uint16_t port;
    const char **methods, **paths;
    const char *connect_to, *ca_file;
    bool inspect, passthrough;
};

enum secret_form {
    SECRET_LINE,
    SECRET_COOKIE,
    SECRET_AWS_KEYS, /* the JSON that a credential_process prints */
    SECRET_TOTP,     /* see totp.h */
};

/* Where the supervisor gets a secret: exactly one of `env`, `file` and `command`. */
struct secret_source {
    const char *name; /* NULL if there is no such secret */
    enum secret_form form;
    const char *env, *file;
    const char **command;
    uint64_t ttl_ms;
};

enum credential_place {
    PLACE_HEADER,
    PLACE_COOKIE,
    PLACE_FORM_FIELD,
    PLACE_JSON_FIELD,
    PLACE_AWS,
    PLACE_NONE, /* only with `totp` */
};

/* The key of each place, as the spec and the audit log spell it. */
extern const char *const credential_place_names[];

struct aws_scope {
    const char *region, *service;
};

struct credential {
    const char *name;
    const char *host;
    uint16_t port;
    const char **paths;
    struct secret_source source;
    enum credential_place place;
    const char *field; /* the name of the header, cookie or field; "" if it has none */
    const char *format;
    struct aws_scope aws;
    const char **origins, **pass_cookies;
};

struct held_cookie {
    const char *host, *name; /* both are patterns */
};

struct upstream_proxy {
    const char *url; /* "http://host:port", or NULL if there is no proxy */
    const char *ca_file;
    bool resolves_names;
    struct secret_source login;
};

struct egress_limits {
    uint32_t connections, connections_per_second, requests_per_second;
    uint64_t bytes_per_second;
};

struct egress {
    json_t *document; /* the spec, which owns the strings */
    struct egress_rule *rules, *read_only_allow;
    struct credential *credentials;
    struct held_cookie *hold_cookies;
    size_t rule_count, read_only_allow_count, credential_count, hold_cookie_count;
    struct upstream_proxy upstream_proxy;
    struct egress_limits egress_limits;
};

#define AUTO_EGRESS __attribute__((cleanup(egress_free)))

/* Checks those keys and normalises them in place; doing it twice changes nothing. Relative paths
 * become absolute from `directory`. */
int spec_check_egress(json_t *spec, const char *directory, struct error *err);

/* Reads a spec that has passed that check, or either of the excerpts below, and keeps a reference.
 */
struct egress egress_from(json_t *spec);
void egress_free(struct egress *egress);

/* A new object with the keys of `spec` that carrel-gateway is sent. It holds no secret. */
json_t *egress_settings(const json_t *spec);
/* The same for carrel-net, which needs only the rules. */
json_t *egress_rule_settings(const json_t *spec);
