/* network/ is the module that connects guests to the outside. It starts a carrel-net for each
 * session and a carrel-gateway for the tree, mints the credentials, puts the tree's CA into each
 * guest, and records what the two helpers report. state.h lists its files.
 *
 * It may use the core, and no other module. It parses no packet, and treats the helpers' reports as
 * hostile. A secret goes to the gateway and nowhere else; a one-time code also goes to page/. */
#pragma once

#include "host/supervisor/module.h"

extern const struct module network_module;

/* They only rise. A refusal is reported before the guest learns of it, so compare them from before
 * and after an action. A guest decides what they are, so they are not for a sealed agent to read.
 */
struct network_counters {
    uint64_t blocked;        /* names, connections and requests that the spec does not allow */
    uint64_t blocked_writes; /* requests refused only because the session is read-only */
};

struct network_counters network_counters(const struct session *session);

/* From now on the tree's gateway holds every HttpOnly cookie, and not only a credential's site's.
 * What a person has entered may earn a login only after they have handed back. */
void network_hold_all_cookies(struct tree *tree);
