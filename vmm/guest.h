/* The part of a machine that survives a fork: its memory, its template and its disks. A machine is
 * built around one of these. */
#pragma once

#include "snapshot/working_set.h"
#include "vmm/arch.h"
#include "vmm/disks.h"
#include "vmm/ram.h"

struct stage {
    const struct snapshot_run *runs;
    size_t count;
};

struct guest {
    int kvm;
    struct disk *image;
    struct disks disks;
    struct arch_host *host;
    uint32_t cpus;
    struct ram ram;
    struct snapshot *template; /* what memory is a private mapping of; NULL if it began as zeros */
    struct stage stages[WORKING_STAGES]; /* of its working set */
};

/* Each fills a guest whose `kvm` and disks are set. */
int guest_create(struct guest *guest, uint32_t cpus, uint64_t memory_size, struct error *err);
/* Either descriptor may be -1, and `template_fd` must stay open. Appends the saved state of the
 * machine to `state`. */
int guest_restore(struct guest *guest, int template_fd, int diff_fd, struct buffer *state,
                  struct error *err);
