/* Between the supervisor and carrel-vmm, on a channel that is the VMM's descriptor 3.
 *
 * The VMM opens nothing: all that it needs arrives here as descriptors. It answers each request, in
 * order and under the request's id, with VMM_DONE or VMM_FAILED, and exits when the channel closes.
 * The supervisor treats all that it sends as hostile. */
#pragma once

#include "base/clock.h"

#define VMM_CHANNEL_FD 3
#define VMM_MAX_MESSAGE (8 * KIB)
#define VMM_MAX_CPUS 8
#define VMM_MIN_MEMORY (64 * MIB)
#define VMM_MAX_MEMORY (16 * GIB)
#define VMM_MAX_DISKS 5 /* beside the image */
/* Linux catches up on a clock's jump one second at a time, and does nothing else meanwhile. */
#define MAX_ADVANCE_NS (NS_PER_SECOND * 3600 * 24 * 30)

enum vmm_message {
    /* struct vmm_boot. Descriptors: enum vmm_fd, the kernel, and the initramfs. */
    VMM_BOOT = 1,
    /* struct vmm_restore. Descriptors: enum vmm_fd, the template and the diff (each only if there
     * is one). It may have been given more disks than the saved machine had. */
    VMM_RESTORE,
    /* Stop and start the vCPUs and devices. The guest's clocks run on meanwhile. */
    VMM_PAUSE,
    VMM_RESUME,
    /* struct vmm_snapshot, then the note to store (see snapshot/). Descriptors: an empty file, and
     * this VMM's /proc/PID/pagemap; if it is durable, then those that freeze the disks. After a
     * failure the guest runs on. */
    VMM_SNAPSHOT,
    /* Descriptors: a channel for the fork server, a copy of this process with the guest frozen in
     * it; then those that freeze the disks. VMM_DONE carries struct vmm_forked.
     *
     * Two descriptors freeze a disk: its top file, open only for reading, and an empty layer over
     * that. The VMM goes on in the new layer even if the request fails. */
    VMM_FORK,
    /* To a fork server, which does not answer: struct vmm_clone. Descriptors: the new VMM's
     * channel, its console, its network, and an empty layer for each disk. The new VMM is the
     * supervisor's own child. Under this message's id it sends VMM_DONE with struct vmm_cloned on
     * its own channel, or VMM_FAILED; after that it reads requests from there. A fork server exits
     * when its channel closes. */
    VMM_CLONE,
    /* No answer. The id is a vsock port in the guest; the descriptor is a stream socket to join to
     * it, which is closed if the guest refuses. A paused guest gets it when it runs again. */
    VMM_CONNECT,
    /* No answer. The id is that of a VMM_INCOMING; with a descriptor it is accepted, else reset. */
    VMM_ACCEPT,
    /* Descriptor: /dev/kvm. Runs a short guest that does what a kernel does; then the VMM exits. */
    VMM_PROBE,
    /* Adds the pages that the guest has touched to its template, as the working set. Descriptors:
     * the template, writable and not yet published, and this VMM's /proc/PID/pagemap. */
    VMM_RECORD,
    /* Ahead of VMM_RECORD: ends a stage of the working set, so that the pages touched from now on
     * belong to the next. Descriptor: this VMM's /proc/PID/pagemap. */
    VMM_MARK,
    /* No answer. The id is an enum working_stage, whose pages a running guest is about to need. */
    VMM_PREFAULT,
    /* No answer; a failure ends the guest. struct vmm_layers. Descriptors: a disk's files, from its
     * base up, over as many messages as it takes. Only the last is open for writing. Each disk
     * comes before the boot or restore, and again whenever fewer files can stand for the same
     * bytes. */
    VMM_LAYERS,

    VMM_DONE = 100, /* of a boot, restore or clone, with a descriptor: the VM, for late_close.h */
    VMM_FAILED,     /* one line of text. After a failed boot, restore or clone the VMM exits. */
    VMM_INCOMING,   /* u32: the host port that the guest is connecting to */
    VMM_ENDED,      /* one line of text: why the guest stopped (a reset, a panic); then it exits */
};

enum vmm_fd {
    VMM_FD_KVM,
    VMM_FD_CONSOLE, /* a non-blocking pipe for serial output; what does not fit is dropped */
    VMM_FD_NETWORK, /* SOCK_SEQPACKET, one Ethernet frame a packet, with no virtio header */
    VMM_FD_IMAGE,   /* the guest's /dev/vda, read-only; the other disks are /dev/vdb and on */
    VMM_FD_COMMON,
};

/* How the kernel is told of the machine. */
enum vmm_description {
    VMM_DEVICE_TREE,
    VMM_ACPI,
    VMM_DEVICE_TREE_AND_ACPI,
    VMM_DESCRIPTION_COUNT,
};

/* The processor that a guest is offered. Each level has all the features of those before it. */
enum vmm_baseline {
    VMM_BASELINE_HOST, /* all that this host has */
    VMM_BASELINE_X86_64_V1,
    VMM_BASELINE_X86_64_V2,
    VMM_BASELINE_X86_64_V3,
    VMM_BASELINE_X86_64_V4,
    VMM_BASELINE_COUNT,
};

struct vmm_boot {
    uint64_t memory_size; /* whole MiB */
    uint32_t cpus;
    uint32_t disk_count;
    char extra_command_line[253];
    uint8_t early_console; /* the kernel prints every message, from its first instructions on */
    uint8_t baseline;      /* enum vmm_baseline */
    uint8_t description;   /* enum vmm_description */
};

struct vmm_restore {
    uint64_t advance_ns; /* added to the guest's clocks, so that timers which fell due now fire */
    uint32_t disk_count;
    uint8_t has_template, has_diff; /* a diff with no template is applied to zeros */
    uint8_t paused;
    uint8_t records; /* VMM_MARK and VMM_RECORD will follow */
};

struct vmm_snapshot {
    uint8_t flat;        /* a template; else a diff over this VMM's template, or over zeros */
    uint8_t stay_paused; /* on success */
    uint8_t durable;     /* freeze the disks, and flush them and the file before answering */
};

struct vmm_layers {
    uint8_t disk;
    uint8_t last;
};

struct vmm_forked {
    uint64_t stall_ns; /* how long the vCPUs stood still */
};

struct vmm_clone {
    uint8_t last; /* the fork server itself becomes this one */
    uint8_t paused;
};

struct vmm_cloned {
    int32_t pid;
};
