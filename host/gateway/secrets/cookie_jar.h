/* Cookies that stay in the gateway. The guest is given a random token as the cookie's value, and
 * keeps it as it would have kept the value: paths, expiry and forks all work as they did. Threads
 * may share a jar. */
#pragma once

#include "base/json.h"
#include "host/gateway/secrets/scrubber.h"
#include "host/http/head.h"
#include "host/spec/egress/egress.h"

#define JAR_TOKEN_PREFIX "carrel-cookie-"
#define JAR_MAX_COOKIES 1024
#define JAR_MAX_BYTES (1 * MIB)
#define JAR_MAX_COOKIE (8 * KIB)
/* Some sites give a cookie a new value in every answer. */
#define JAR_MAX_VALUES_SEARCHED 32

struct cookie_jar;

struct cookie_site {
    const char *host;
    bool secure; /* see connection_is_secure() */
};

/* `saved` is what jar_save() gave before, or NULL. `egress` must outlast the jar. */
struct cookie_jar *jar_new(const struct egress *egress, const json_t *saved);
void jar_free(struct cookie_jar *jar);
json_t *jar_save(struct cookie_jar *jar);

/* Keeps the value of each Set-Cookie that cookie_policy.h holds, and leaves a token in its place.
 * One that cannot be kept is removed. When the jar is full, the cookie unused for longest is
 * forgotten. Returns whether there is something new to save. */
bool jar_hold(struct cookie_jar *jar, const struct cookie_site *site, const char *guest_words,
              struct http_head *response);
/* From now on, COOKIE_EARNED is a ground too. */
void jar_hold_all(struct cookie_jar *jar);
/* Whether `host` has a cookie that is held on that ground, or could get one. */
bool jar_may_have_earned(struct cookie_jar *jar, const char *host);
/* Puts back the value for each token that this site may see. Returns a list of those cookies, each
 * with its "name". */
json_t *jar_release(struct cookie_jar *jar, const struct cookie_site *site,
                    struct http_head *request);

/* Takes one of the cookies that another jar's jar_save() gave, under the same token. Its site is
 * then guarded. */
void jar_adopt(struct cookie_jar *jar, const json_t *cookie);
/* A guarded site has its cookies held whatever the spec says: those that are HttpOnly, and those
 * with the name of an adopted one. A site may renew a login at any time. */
json_t *jar_save_guards(struct cookie_jar *jar);
/* Accepts NULL. */
void jar_restore_guards(struct cookie_jar *jar, const json_t *saved);

/* The name of the cookie whose token comes first in `text`, or NULL. Free it. */
char *jar_find_token(struct cookie_jar *jar, const char *text);

/* Adds the secret values that `host` may have been sent: each cookie's latest, and those in
 * `released`, which jar_release() gave for this request, or is NULL. */
void jar_add_to_scrubber(struct cookie_jar *jar, const char *host, const json_t *released,
                         struct scrubber *scrubber);
/* Grows with each new cookie. */
uint64_t jar_version(const struct cookie_jar *jar);
