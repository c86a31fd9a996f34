/* Where saved logins are kept: encrypted, in the store if there is one, and else on this host. This
 * file does not look inside one; see host/supervisor/login/contents.h.
 *
 * The tenant's file logins/NAME starts with a line of JSON: "format", and then either "saved" and
 * "session", with the login after the line; or "store", for a stub that says where the login went.
 * The login is a file in the store's format, under the name that it would have there.
 *
 * `settings` has no document if there is no store. Every call blocks. */
#pragma once

#include "host/spec/spec_store.h"
#include "host/state/store.h"

#define LOGIN_MAX_SIZE (24 * MIB)

struct login_place {
    const struct store *store;
    const struct store_settings *settings;
    const char *name;
};

/* Unless `replace`, a name that is in use is refused. */
int login_write(const struct login_place *place, const struct buffer *contents, const char *session,
                bool replace, struct error *err);
/* Into the empty file `fd`. */
int login_read(const struct login_place *place, int fd, struct error *err);
/* From this host, from the store that its stub names, and from that of `place`. */
int login_remove(const struct login_place *place, struct error *err);

/* A new list, by name, of this host's logins and stubs and those in the store. Each has "name",
 * "saved", "session" and "store", the URL; null where it does not apply. */
json_t *logins_list(const struct store *store, const struct store_settings *settings,
                    struct error *err);
/* A new list of this host's stubs, each of which reads as a spec with a `store`. */
json_t *login_stubs(const struct store *store);
