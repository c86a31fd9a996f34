/* A session's ancestors: a JSON list of ids, its parent's first. Each fork has the whole list, so
 * it still knows its place in the tree after those sessions have ended. */
#pragma once

#include "base/json.h"

#define LINEAGE_MAX_ANCESTORS 1024 /* the older ones are dropped */

/* Each returns a new list. */
json_t *lineage_of_fork(const char *parent_id, const json_t *parents_ancestors);
/* Accepts NULL. The list ends before anything that is not a name. */
json_t *lineage_in_record(const json_t *record);
