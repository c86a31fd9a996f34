/* Which cookies stay in the gateway, and which of those are searched for in answers. */
#pragma once

#include "host/spec/egress/egress.h"

enum cookie_ground {
    COOKIE_NOT_HELD,
    COOKIE_NAMED,     /* by `hold_cookies` */
    COOKIE_HTTP_ONLY, /* on a credential's site: no script needs its value */
    COOKIE_EARNED, /* HttpOnly on any other site, once a person has had control or a saved login is
                      for it */
};

enum cookie_ground cookie_ground_for(const struct egress *egress, const char *host,
                                     const char *name, bool http_only);
/* The same, once a person has had control. A credential's `pass_cookies` still counts. */
enum cookie_ground cookie_ground_after_takeover(const struct egress *egress, const char *host,
                                                const char *name, bool http_only);
/* Whether a cookie that is held for this reason may go back to `host`, if its Domain lets it. */
bool cookie_may_return(const struct egress *egress, const char *host, const char *name,
                       enum cookie_ground ground);
/* Whether `host` can have a held cookie, leaving aside the sites of `aws` credentials. */
bool cookie_is_possible(const struct egress *egress, const char *host);

/* Sites also keep user names, addresses to return to and tokens against forgery in HttpOnly
 * cookies, and break if those are taken out of their pages. `guest_words` is what the guest sent in
 * the request, decoded. */
bool cookie_could_be_login(const char *name, const char *value, const char *guest_words);
