/* host/gateway/secrets/ keeps secrets out of the guest. It puts real credentials and held cookies
 * into requests (inject.h), and turns them back into placeholders in responses (scrubber.h). It may
 * include what host/gateway/ may, and opens no file or socket.
 *
 * The vault holds the real credentials, by name. Threads may share it. */
#pragma once

#include "host/gateway/secrets/scrubber.h"
#include "host/spec/egress/egress.h"

struct vault;

struct vault *vault_new(void);

/* Copies `secret`. An empty one withdraws the credential. */
void vault_set(struct vault *vault, const char *name, const char *secret);
/* A copy to free, or NULL if there is none now. */
char *vault_get(struct vault *vault, const char *name);

/* Adds the secret and the last few before it, which may be valid still. An `aws` secret is JSON,
 * and each of its keys is added. Of a `totp` secret, the seed is. */
void vault_add_to_scrubber(struct vault *vault, const struct secret_source *source,
                           struct scrubber *scrubber);
/* Grows with each change. */
uint64_t vault_version(const struct vault *vault);
