/* Which of a guest's words a planner may read, in a session that masks.
 *
 * An honest guest asks first, so that it can mask the rest and give it handles. But all the text of
 * a result is checked again here and written from our own lists, whatever the guest is. Only an
 * origin with a `trusted` selector passes text as the guest sent it. */
#pragma once

#include "host/spec/egress/totp.h"
#include "host/supervisor/page/policy.h"

struct wording {
    struct page_policy *policy;
    json_t *typed;         /* see typed.h */
    struct totp_code code; /* the last one that was filled in, which no outcome may repeat */
};

/* The PAGE_VERDICTS for a PAGE_QUERY, or NULL if that is malformed. */
json_t *wording_judge(const struct wording *wording, const json_t *query);

/* Each returns a new string, or NULL if none of it may be shown. `rules` is NULL for an origin with
 * no entry. */
json_t *wording_of_text(const struct wording *wording, const struct origin_rules *rules,
                        const char *text);
json_t *wording_of_value(const struct wording *wording, const struct origin_rules *rules,
                         const char *value);
json_t *wording_of_url(const struct wording *wording, const struct origin_rules *rules,
                       const char *url);
