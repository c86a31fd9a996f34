/* A guest's writable disks, as the supervisor's messages give them their files. */
#pragma once

#include "base/channel.h"
#include "snapshot/disk/disk.h"
#include "vmm/messages.h"

struct disks {
    struct disk *all[VMM_MAX_DISKS];
    size_t count;
    struct buffer arriving; /* the descriptors of a VMM_LAYERS that has more to come */
};

/* Serves a VMM_LAYERS. A disk keeps its address when its files are replaced. */
int disks_take_layers(struct disks *disks, struct message *request, struct error *err);

/* Each takes the descriptors that vmm/messages.h describes, for every disk in turn. */
int disks_freeze(struct disks *disks, int *fds, struct error *err);
void disks_branch(struct disks *disks, const int *fds);
