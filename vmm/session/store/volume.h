/* Volumes: ext4 disks that outlast sessions. A running session holds one by a lock, and a suspended
 * one by naming it in its record. */
#pragma once

#include "vmm/session/store/store.h"

#define VOLUME_DEFAULT_SIZE GIB

/* Opens and holds a volume for `session`. Unless `size` is 0, one that is not there is made. */
int volume_hold(const struct store *store, const char *name, uint64_t size, const char *session,
                struct error *err);

int volume_remove(const struct store *store, const char *name, struct error *err);
