#include "host/gateway/secrets/cookie_policy.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "host/gateway/secrets/encoding.h"
#include "host/gateway/site.h"
#include "host/spec/egress/rules.h"

enum {
    LONGEST_WORD = 15 /* or number. A login this short mixes letters and digits. */
};

static bool is_on_site_of(const struct credential *credential, const char *host)
{
    return site_is_same(credential->host, host);
}

static bool passes(const struct credential *credential, const char *name)
{
    for (const char **pattern = credential->pass_cookies; pattern && *pattern; pattern++) {
        if (fnmatch(*pattern, name, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

enum cookie_ground cookie_ground_for(const struct egress *egress, const char *host,
                                     const char *name, bool http_only)
{
    if (egress_holds_cookie(egress, host, name))
        return COOKIE_NAMED;
    enum cookie_ground ground = COOKIE_NOT_HELD;
    for (size_t i = 0; i < egress->credential_count; i++) {
        const struct credential *credential = &egress->credentials[i];
        if (!http_only || !is_on_site_of(credential, host))
            continue;
        if (passes(credential, name))
            return COOKIE_NOT_HELD;
        ground = COOKIE_HTTP_ONLY;
    }
    return ground;
}

enum cookie_ground cookie_ground_after_takeover(const struct egress *egress, const char *host,
                                                const char *name, bool http_only)
{
    enum cookie_ground ground = cookie_ground_for(egress, host, name, http_only);
    for (size_t i = 0; i < egress->credential_count; i++) {
        if (is_on_site_of(&egress->credentials[i], host))
            return ground;
    }
    return ground == COOKIE_NOT_HELD && http_only ? COOKIE_EARNED : ground;
}

bool cookie_may_return(const struct egress *egress, const char *host, const char *name,
                       enum cookie_ground ground)
{
    return ground == COOKIE_EARNED ||
           cookie_ground_for(egress, host, name, ground == COOKIE_HTTP_ONLY) != COOKIE_NOT_HELD;
}

bool cookie_is_possible(const struct egress *egress, const char *host)
{
    for (size_t i = 0; i < egress->credential_count; i++) {
        const struct credential *credential = &egress->credentials[i];
        if (credential->place != PLACE_AWS && is_on_site_of(credential, host))
            return true;
    }
    return egress_holds_cookie(egress, host, NULL);
}

static bool is_word_or_number(const char *text)
{
    bool letters = false;
    bool digits = false;
    for (const char *at = text; *at; at++) {
        letters |= isalpha((unsigned char)*at) != 0;
        digits |= isdigit((unsigned char)*at) != 0;
    }
    return strlen(text) <= LONGEST_WORD && !(letters && digits);
}

bool cookie_could_be_login(const char *name, const char *value, const char *guest_words)
{
    /* A page or a redirect has to carry the value of these. */
    static const char *const paired[] = {"csrf", "xsrf", "forgery", "nonce", "state"};
    for (size_t i = 0; i < COUNT_OF(paired); i++) {
        if (strcasestr(name, paired[i]))
            return false;
    }
    AUTO_BUFFER struct buffer decoded = {0};
    form_decode(&decoded, value, strlen(value));
    const char *text = buffer_text(&decoded);
    if (strlen(text) < decoded.length)
        return true;
    return !is_word_or_number(text) && fnmatch("http*://*", text, 0) != 0 &&
           !strcasestr(guest_words, text);
}
