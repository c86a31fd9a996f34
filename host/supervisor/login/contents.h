/* What a saved login holds. It is a JSON object:
 *
 *   format   LOGIN_FORMAT
 *   cookies  a list of the DevTools protocol's CookieParam. A held one has its token as its value.
 *   held     the gateway's own record of each of those, which only a gateway reads
 *   storage  for each origin, its local storage, as text that only a browser reads
 *
 * All but `held` came from a guest, so it is checked when it is saved and again when it is used. */
#pragma once

#include "host/spec/egress/egress.h"

#define LOGIN_FORMAT 1

/* A new login from the blobs of the verb "export_login", as yet unchecked. */
json_t *login_from_blobs(const struct buffer *blobs, size_t count, struct error *err);
json_t *login_parse(const struct buffer *text, struct error *err);

/* Writes the cookies and the storage afresh. What is malformed, has expired by `now`, or is of a
 * host that `egress` does not allow is left out. Returns how many cookies and origins that was. */
size_t login_narrow(json_t *login, const struct egress *egress, int64_t now);

bool login_is_empty(const json_t *login);
/* For a record or an answer: its "name", and how many "cookies" and "origins" it has. */
json_t *login_summary(const json_t *login, const char *name);
