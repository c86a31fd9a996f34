/* Live fork. A paused VMM forks once, whatever the number of clones, and runs on. Its child, the
 * fork server, holds the guest frozen and forks again for each clone that the supervisor asks for.
 */
#pragma once

#include <sys/types.h>

#include "base/channel.h"
#include "vmm/messages.h"

/* fork(2), but the new process is a child of this one's parent, and dies with it. The C library is
 * not told, so no other thread may hold a lock. */
pid_t fork_sibling(struct error *err);

/* What a new VMM starts from. It owns the descriptors. */
struct clone_order {
    uint32_t id;
    int channel, console, network;
    int layers[VMM_MAX_DISKS];
    bool paused;
};

/* Takes `channel` and serves VMM_CLONE on it. Returns 1 in each process that is to become a VMM,
 * and 0 or -1 in a fork server that has finished. */
int fork_server_run(int channel, size_t disk_count, struct clone_order *order, struct error *err);
