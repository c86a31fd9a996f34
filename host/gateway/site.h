/* Sites as a browser knows them: login.shop.example and www.shop.example are one, and
 * alice.github.io and bob.github.io are two. */
#pragma once

#include "host/http/head.h"

/* The registrable domain, as a pointer into `host`. */
const char *site_of(const char *host);
/* Both hosts are normalised. */
bool site_is_same(const char *host, const char *other);

/* Whether a page of another site than `host`'s made this request, and its origin is not in the list
 * `origins`, which may be NULL. A page cannot forge the headers that show this. A request with none
 * of them did not come from a page. */
bool site_is_crossed(const struct http_head *request, const char *host, const char *const *origins);
