/* What a scheduler hears from the supervisor: readiness, and a JSON line for each event in a
 * session's life or between its planner and a person. */
#pragma once

#include "host/supervisor/session.h"

/* Tells whoever waits for it, sd_notify(3) included, that the first session serves requests. */
int events_ready(struct session *session, struct error *err);
/* Tells systemd that the tree is ending. */
void events_stopping(void);

/* Writes the event if it is one of those, and ignores any other. `session` and `details`
 * may be NULL; neither is released. A line that the reader has no room for is dropped. */
void events_emit(const struct tree *tree, const struct session *session, const char *event,
                 json_t *details);
