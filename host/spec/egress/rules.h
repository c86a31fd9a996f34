/* What a spec lets out. `host` is normalised. These only read, so threads may share `egress`.
 *
 * Of the `egress` entries that match a host and port, only those with the most specific host
 * pattern count, and a request needs any one of them to allow it. */
#pragma once

#include "host/spec/egress/egress.h"
#include "host/spec/egress/names.h"

#define EGRESS_MAX_PORTS 64
#define EGRESS_MAX_LOCAL_HOSTS 256

/* Whether any rule matches this name, which need not be normalised, or valid. */
bool egress_allows_name(const struct egress *egress, const char *name);
/* Whether this name, which need not be valid, is the guest's own: it is in `local_hosts`, or is
 * beneath `localhost` and has no rule. */
bool egress_is_local(const struct egress *egress, const char *name);
/* Whether TLS to this normalised host is passed through, on any port. */
bool egress_passes_through(const struct egress *egress, const char *host);
/* Every port that some rule allows, once each. Returns how many: 0 if there is no egress. */
size_t egress_ports(const struct egress *egress, uint16_t ports[EGRESS_MAX_PORTS]);
/* The same for one entry of `egress`. */
size_t egress_rule_ports(const struct egress_rule *rule, uint16_t ports[EGRESS_MAX_PORTS]);
/* Whether a session that is not read-only can ever meet the tree's CA. A read-only one always can.
 */
bool egress_opens_tls(const struct egress *egress);
bool egress_has_ca_file(const struct egress *egress);

/* How to reach one host and port. The strings belong to the spec. */
struct route {
    size_t rule;            /* the index of the first entry that counts */
    const char *connect_to; /* or NULL */
    const char *ca_file;    /* or NULL */
    bool inspect;
    bool limits_methods, limits_paths;
    bool passthrough; /* for a session that is not read-only */
};

/* False if no rule allows the host on that port. */
bool egress_route(const struct egress *egress, const char *host, uint16_t port,
                  struct route *route);

struct egress_request {
    const char *host;
    uint16_t port;
    const char *method;
    const char *path; /* from path_normalise() */
};

enum egress_verdict {
    EGRESS_NO_HOST,
    EGRESS_NO_METHOD,
    EGRESS_NO_PATH,
    EGRESS_ALLOWED,
};

enum egress_verdict egress_judge(const struct egress *egress, const struct egress_request *request);
/* Whether `read_only_allow` names the request. */
bool egress_read_only_allows(const struct egress *egress, const struct egress_request *request);
/* Whether the `paths` of a rule or a credential cover `path`. NULL covers all. */
bool egress_paths_cover(const char *const *paths, const char *path);

/* Whether `hold_cookies` names this cookie of `host`; with a NULL `name`, any cookie of it. */
bool egress_holds_cookie(const struct egress *egress, const char *host, const char *name);
