/* host/state/disks/ keeps a tenant's writable disks, whose files snapshot/disk/ reads.
 *
 *     list.h     which disks a saved machine has
 *     layers.h   the files, and the lock on how they hang together
 *     heads.h    which file is each volume's top
 *     volume.h   who holds a volume
 *     set.h      the disks of a running machine
 *     saved.h    the disks of a snapshot, for copying it elsewhere
 *     tidy.h     removing and merging layers
 *
 * This header has the member "disks" of a snapshot's note or a record. It is hostile, and its names
 * are only ever looked up among the tenant's own. */
#pragma once

#include "base/json.h"
#include "base/names.h"
#include "host/spec/spec.h"
#include "snapshot/disk/layer.h"

#define ROOT_DISK_PATH "/"

struct disk_entry {
    char path[SPEC_MAX_VOLUME_PATH + 1]; /* where the guest has it mounted; empty if nowhere */
    char volume[NAME_SIZE];              /* empty unless that volume may follow it */
    char layer[LAYER_ID_SIZE];           /* its top file; if empty, it is the volume as that is */
};

/* In the order of the guest's devices. */
struct disk_list {
    size_t count;
    struct disk_entry items[VMM_MAX_DISKS];
};

/* `owner` may be NULL, or lack the member. */
int disk_list_read(struct disk_list *list, const json_t *owner, struct error *err);
/* Sets the member, unless the list is empty. */
void disk_list_write(const struct disk_list *list, json_t *owner);

bool disk_list_has_volumes(const struct disk_list *list);
/* Makes each disk a copy that no volume follows. */
void disk_list_drop_volumes(struct disk_list *list);
