/* host/state/ is the library for what Carrel keeps on this host's disk: tenants, images, kernels,
 * snapshots, volumes and suspended sessions. The `carrel` command and the supervisor both use it.
 *
 * It may use host/spec/, host/audit/ and snapshot/, and knows no running session and no event loop.
 * Its calls block. Processes coordinate through file locks alone, and a file gets its name only
 * once it is complete.
 *
 * A tenant's state lies at $CARREL_HOME/tenants/TENANT/KIND/NAME, and `struct store` names that
 * directory. The spec's `store` is another thing: see host/supervisor/remote/. */
#pragma once

#include "base/directory.h"
#include "base/error.h"
#include "base/names.h"

#define STORE_SESSIONS "sessions"
#define STORE_SNAPSHOTS "snapshots"
#define STORE_IMAGES "images"
#define STORE_VOLUMES "volumes"
#define STORE_LEDGERS "ledgers"
#define STORE_AUDIT "audit"
#define STORE_SPARE_CAS "spare-cas"
#define STORE_CODES "codes"
#define STORE_LOGINS "logins"

struct store {
    char tenant[NAME_SIZE];
    char *home; /* absolute */
};

/* The home when $CARREL_HOME is not set, or NULL. Free it. */
char *store_usual_home(void);

/* Makes nothing on the disk. */
int store_open(struct store *store, const char *tenant, struct error *err);
void store_close(struct store *store);

/* Another tenant's in the same home. It borrows from `store`, and is not closed. */
struct store store_beside(const struct store *store, const char *tenant);

#define AUTO_STORE __attribute__((cleanup(store_close)))

/* The absolute path of a kind's directory, or of `name` in it (see name_check). Free it. */
char *store_path(const struct store *store, const char *kind, const char *name);
/* The same for a file in a session's directory. */
char *store_session_path(const struct store *store, const char *id, const char *file);
/* Opens a kind's directory, making it if need be. */
int store_directory(const struct store *store, const char *kind, struct error *err);
/* Calls `visit` with each name of that kind, as directory_each() does. */
int store_each(const struct store *store, const char *kind,
               int (*visit)(void *context, const char *name), void *context);

/* The path of something that serves every tenant, such as "vmlinux". Free it. */
char *store_asset_path(const char *name);
