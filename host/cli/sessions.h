/* What is known of a tenant's sessions, running or suspended, without waking any. */
#pragma once

#include "host/cli/cli.h"

json_t *session_describe(const struct store *store, const char *id, struct error *err);
/* A list, oldest first. */
json_t *sessions_describe(const struct store *store);
/* A new list that also has each ended ancestor of `sessions`, before its oldest descendant. */
json_t *sessions_with_ancestors(const json_t *sessions);
