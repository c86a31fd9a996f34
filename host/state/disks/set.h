/* The disks of one machine while it runs or idles. Each has a top file that it alone writes to, and
 * that the set has pinned. */
#pragma once

#include "host/state/disks/layers.h"
#include "host/state/disks/list.h"

struct open_disk {
    struct disk_entry entry;   /* its layer is the top */
    char below[LAYER_ID_SIZE]; /* the frozen file under that; empty if the top is a base */
    int top;
    uint64_t size;
    size_t depth; /* how many files its VMM has */
};

/* All zeros, with a store, is empty. */
struct disk_set {
    const struct store *store;
    size_t count;
    struct open_disk items[VMM_MAX_DISKS];
};

#define AUTO_DISK_SET __attribute__((cleanup(disk_set_close)))

/* Leaves it empty. */
void disk_set_close(struct disk_set *set);

/* Each adds a disk, and returns it. This one starts as a copy of the frozen disk `entry`. */
struct open_disk *disk_set_add_copy(struct disk_set *set, const struct layers *layers,
                                    const struct disk_entry *entry, struct error *err);
/* An empty file, for the caller to fill. It takes the lock itself. */
struct open_disk *disk_set_add_base(struct disk_set *set, struct error *err);
/* Holds the volume of `entry` for `session`. With `in_place`, one that is a plain file is written
 * to directly. Its head stays where it is until disk_set_lead_volumes(). */
struct open_disk *disk_set_add_volume(struct disk_set *set, const struct layers *layers,
                                      struct disk_entry entry, const char *session, bool in_place,
                                      struct error *err);
/* Fills an empty set with a layer over each top of `from`, which is about to be frozen. */
int disk_set_branch(struct disk_set *set, const struct disk_set *from, const struct layers *layers,
                    struct error *err);

/* The disk that is mounted there, or NULL. */
struct open_disk *disk_set_find(struct disk_set *set, const char *path);
struct disk_list disk_set_tops(const struct disk_set *set);
/* The disks as they were when last frozen. */
struct disk_list disk_set_frozen(const struct disk_set *set);

/* Makes each top the head of its volume, if it has one. The files below must be durable, or be
 * that volume's already. */
int disk_set_lead_volumes(const struct disk_set *set, const struct layers *layers,
                          struct error *err);
/* These take the lock themselves. One makes all the volumes' files durable, and one commits the
 * frozen disks. */
int disk_set_sync_volumes(const struct disk_set *set, struct error *err);
int disk_set_commit(const struct disk_set *set, struct error *err);
