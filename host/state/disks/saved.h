/* The disks of a snapshot or a suspended session, on their way to or from another host. They travel
 * as plain images, and get new ids where they arrive, so none can pose as a disk that is there. */
#pragma once

#include "host/state/disks/set.h"
#include "snapshot/disk/disk.h"
#include "snapshot/snapshot.h"

/* Opens a disk that no guest is writing to, and keeps it from changing until it is closed. */
struct disk *saved_disk_open(const struct store *store, const struct disk_entry *entry,
                             struct error *err);
/* The same, as one plain file: its own if it has only that, and else a copy with no name. */
int saved_disk_open_flat(const struct store *store, const struct disk_entry *entry,
                         struct error *err);

/* Makes the filled bases in `arrived` durable, and the disks that the draft's note names. */
int saved_disks_adopt(struct snapshot *draft, const struct disk_set *arrived, struct error *err);
