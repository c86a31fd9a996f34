/* Templates in the store, by id, with a name for each. A host's own snapshots are its cache. */
#pragma once

#include "vmm/session/remote/bucket.h"

#define TEMPLATE_ID_SIZE 33

/* Uploads a local template unless the store has it, and gives its id. With `rename`, its name comes
 * to mean it even if that meant another. */
int template_upload(struct bucket *bucket, const char *name, bool rename, char id[TEMPLATE_ID_SIZE],
                    struct error *err);

/* Makes sure that this host has the template `id`: under `name` unless that is another snapshot's,
 * in which case `name` is changed. */
int template_fetch(struct bucket *bucket, const char *id, char name[NAME_SIZE], struct error *err);
/* Downloads the template that the store knows as `name`. It is no error if there is none. */
int template_fetch_named(struct bucket *bucket, const char *name, struct error *err);
