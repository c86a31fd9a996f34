/* The supervisor's dealings with the spec's `store`. Without one, these do nothing. */
#pragma once

#include "vmm/session/session.h"

/* Before the first session starts: takes its name, and fetches its state or its template. */
int custody_take(struct tree *tree, const char *id, int directory, struct error *err);
/* The start was refused after all. */
void custody_abandon(struct tree *tree, const char *id, int directory);

/* For a session whose VMM has gone. Returns whether it must wait: its `proceed` timer then fires
 * again, perhaps with `failure` set. */
bool custody_settle(struct session *session);
