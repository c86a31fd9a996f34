/* Keeping a tenant's disks small and shallow. It is safe beside running guests, and may be killed
 * at any moment. */
#pragma once

#include "base/buffer.h"
#include "host/state/store.h"

/* Removes the files that nothing needs, merges each frozen layer with a parent that nothing else
 * needs, and makes each volume that is left with one file a plain file again. Adds a line for each
 * to `report`, which may be NULL. Returns 1 if it merged any. It may take long. */
int layers_tidy(const struct store *store, struct buffer *report, struct error *err);
/* For a caller whose own work has succeeded: a failure is only reported, on stderr. */
void layers_tidy_up(const struct store *store);
