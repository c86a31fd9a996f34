/* A bundle is one generation of a suspended session, as objects under sessions/ID/GENERATION/: its
 * record, memory, ledger, audit log and disks. A generation is named for its memory file and
 * never changes. */
#pragma once

#include "host/spec/spec.h"
#include "host/supervisor/remote/bucket.h"

/* `directory` is the session's, claimed. */
int bundle_send(struct bucket *bucket, const char *id, int directory, const json_t *record,
                struct error *err);

/* Makes that generation the session's local suspended state. The record comes last, so after a
 * failure there is none that could run with only a part of it.
 *
 * A spec can run commands and read files on its host, so the stored one is not trusted: only its
 * volumes are kept, and the rest comes from `spec`. */
int bundle_fetch(struct bucket *bucket, const char *id, int directory, const char *generation,
                 const struct spec *spec, struct error *err);

/* Whether that generation is the suspension that `record` is of. False if it cannot be read. */
bool bundle_is_of(struct bucket *bucket, const char *id, const char *generation,
                  const json_t *record);

/* The start of the name of each of a generation's objects. Free it. */
char *bundle_prefix(const char *id, const char *generation);
