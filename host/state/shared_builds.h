/* The old builds of the images that serve every tenant.
 *
 * Among the assets, images/NAME.erofs is a link into the folder .NAME.erofs.copies, which holds
 * each build (see place() in tools/support/cache.py). Several homes may use the same assets, so
 * each that opens a build leaves a link to itself in images/.homes. A checkout's assets are links
 * into the cache, which is not ours to thin out. */
#pragma once

#include "base/buffer.h"
#include "host/state/store.h"

/* Tells later collections that this home may need a build of `name`. */
void shared_builds_note_user(const struct store *store, const char *name);
/* For a home that has been removed. */
void shared_builds_forget_user(const struct store *store);

/* Removes the old builds that no tenant of any known home needs, with a line for each. */
void shared_builds_collect(const struct store *store, struct buffer *report);
