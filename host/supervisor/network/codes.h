/* One-time codes for the page module, which never sees their seed.
 *
 * A site must refuse a code that it has accepted once (RFC 6238, section 5.2). So the tenant's
 * sessions on this host take turns: each period's code is given out once. */
#pragma once

#include "host/spec/egress/totp.h"
#include "host/supervisor/tree.h"

struct issued_code {
    struct totp_code code; /* empty if none was issued */
    uint64_t wait_ms;      /* if so, until the next period */
    uint64_t period_ms;
    uint64_t ends; /* in seconds since 1970 */
};

/* Issues the current code, unless it has been issued before or is about to expire. */
int code_issue(const struct tree *tree, const struct credential *credential,
               struct issued_code *issued, struct error *err);
/* For a code that no page got. */
void code_return(const struct tree *tree, const struct credential *credential,
                 const struct issued_code *issued);
