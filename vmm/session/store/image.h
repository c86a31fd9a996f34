/* Root images: a tenant's own, then those that serve every tenant. */
#pragma once

#include "vmm/session/store/store.h"

#define IMAGE_SUFFIX ".erofs"
#define IMAGE_ID_SIZE 33 /* the file system's UUID in hexadecimal, and a NUL */

/* `name` may also be a path, if the operator gave it. Returns a descriptor. */
int image_open(const struct store *store, const char *name, char id[IMAGE_ID_SIZE],
               struct error *err);

/* The very image that a snapshot was made on, even if `name` now means a newer one. */
int image_open_exactly(const struct store *store, const char *name, const char *id,
                       struct error *err);
