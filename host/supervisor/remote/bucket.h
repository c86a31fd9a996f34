/* A tenant's objects in the spec's `store`, through carrel-store.
 *
 * Every call blocks, so a supervisor makes them in a child process. */
#pragma once

#include <sys/types.h>

#include "host/spec/spec_store.h"
#include "host/state/store.h"
#include "host/store/messages.h"

struct bucket {
    const struct store *store;
    const struct store_settings *settings;
    int channel;
    pid_t helper;
    char version[128]; /* of the object that was last read or written */
};

#define BUCKET_NONE ((struct bucket){.channel = -1})
#define AUTO_BUCKET __attribute__((cleanup(bucket_close)))

/* `settings` must outlast the bucket. If it has no document, only encrypting and decrypting work.
 */
int bucket_open(struct bucket *bucket, const struct store *store,
                const struct store_settings *settings, struct error *err);
void bucket_close(struct bucket *bucket);

/* Fails unless the server honours conditional writes, and can list objects. A host probes each
 * server once. Call it before reading a version, or writing on condition of one. */
int bucket_probe(struct bucket *bucket, struct error *err);

/* Names are below the tenant's own. `err` is filled for STORE_FAILED and STORE_MISSING. */

/* Unless `version` is NULL, it must be the object's; "" means that there must be none. */
enum store_outcome bucket_put(struct bucket *bucket, const char *name, int fd, const char *version,
                              struct error *err);
/* Into the empty file `fd`. */
enum store_outcome bucket_get(struct bucket *bucket, const char *name, int fd, uint64_t limit,
                              struct error *err);
enum store_outcome bucket_has(struct bucket *bucket, const char *name, struct error *err);
/* A new object whose keys are folders in `folder`: all of them, unless they hold very many objects.
 */
json_t *bucket_folders(struct bucket *bucket, const char *folder, struct error *err);
/* Those that come after the object `after`, which is named from `folder`, or is NULL. */
json_t *bucket_folders_after(struct bucket *bucket, const char *folder, const char *after,
                             struct error *err);
enum store_outcome bucket_purge(struct bucket *bucket, const char *prefix, struct error *err);

enum store_outcome bucket_put_json(struct bucket *bucket, const char *name, const json_t *value,
                                   const char *version, struct error *err);
enum store_outcome bucket_get_json(struct bucket *bucket, const char *name, json_t **value,
                                   struct error *err);

/* For a file that stays on this host, in the format that it would have as the object `name`. The
 * file that is written must be empty. */
int bucket_encrypt(struct bucket *bucket, const char *name, int plain, int encrypted,
                   struct error *err);
int bucket_decrypt(struct bucket *bucket, const char *name, int encrypted, int plain,
                   uint64_t limit, struct error *err);
