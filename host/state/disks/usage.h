/* What keeps each of a tenant's disk files (see layers.h), at one moment. */
#pragma once

#include "base/json.h"
#include "host/state/disks/layers.h"

/* Each member is an object whose keys are ids. */
struct layer_usage {
    json_t *parents; /* of every file: its parent's id, "" for a base, or null if it is damaged */
    json_t *pinned;
    json_t *users; /* of every file that is kept: how many things depend on it directly */
};

#define AUTO_LAYER_USAGE __attribute__((cleanup(layer_usage_free)))

/* Fails if anything that might name a file cannot be read. */
int layer_usage_read(struct layer_usage *usage, const struct layers *layers, struct error *err);
void layer_usage_free(struct layer_usage *usage);
