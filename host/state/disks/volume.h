/* Volumes: ext4 disks that outlast sessions. A running session holds one by the pin on its head,
 * and a suspended one for as long as the volume is the very disk that its record names. */
#pragma once

#include "host/state/disks/layers.h"
#include "host/state/disks/list.h"

/* Makes the empty file `fd` an ext4 disk. */
int volume_format(int fd, uint64_t size, struct error *err);
bool volume_exists(const struct store *store, const char *name);
/* It is no error if another process has just made it. */
int volume_make(const struct store *store, const char *name, uint64_t size, struct error *err);

/* Pins a volume's head for `session` and returns it, unless another session holds the volume. Gives
 * the head's id as head_read() does. */
int volume_hold(const struct layers *layers, const char *name, const char *session,
                char id[LAYER_ID_SIZE], struct error *err);
/* Fails if a session that went to a store will bring that volume back. */
int volume_check_not_away(const struct layers *layers, const char *name, struct error *err);

/* Whether the record has a memory, and volumes that nothing has changed since it was saved. */
bool volumes_held_by(const struct layers *layers, const json_t *record);
/* The same, for a caller that does not have the lock. */
bool volumes_follow_record(const struct store *store, const json_t *record);
/* Whether the record has a memory to go on from. Not if it crashed and its volumes have moved on,
 * since going back would lose their writes. */
bool volumes_match_memory(const struct store *store, const json_t *record);

/* {"name", "size", "disk_bytes"}, or NULL. */
json_t *volume_describe(const struct store *store, const char *name, struct error *err);
/* Makes the empty file `fd` a plain image of a volume that no running session holds. */
int volume_export(const struct store *store, const char *name, int fd, struct error *err);
int volume_remove(const struct store *store, const char *name, struct error *err);
