/* Between the supervisor and carrel-init, on a channel over vsock.
 *
 * carrel-init connects to the host's GUEST_PORT_INIT when it has booted, and again whenever that
 * connection is reset, as every fork, restore and sleep does. The supervisor opens with GUEST_NAME
 * and GUEST_WAKE.
 *
 * A job is a process that carrel-init started; the id of each job message names one. Jobs outlive
 * connections. Each side keeps what it sent until the other acknowledges it, and never has more
 * than GUEST_WINDOW bytes of a stream unacknowledged, so a stalled job delays no other and a
 * command's output resumes after a reconnect. Snapshots hold a carrel-init, so these messages are
 * part of the stored format: add to them, and change none. */
#pragma once

#include "base/common.h"

#define GUEST_PROTOCOL_VERSION 3
#define GUEST_OLDEST_VERSION 2 /* of any release, and so of any snapshot that must open */
#define GUEST_PORT_INIT 1      /* on the host */
#define GUEST_PORT_PAGE 2      /* in the guest: carrel-page, started by the first connection */

#define GUEST_PROGRAMS "/run/carrel"
#define GUEST_SESSION_FILE GUEST_PROGRAMS "/session"
/* Where a guest of an older version gets the programs of this one. */
#define GUEST_UPGRADE_NAME "version-3"
#define GUEST_UPGRADE GUEST_PROGRAMS "/" GUEST_UPGRADE_NAME
_Static_assert(GUEST_PROTOCOL_VERSION == 3, "name that folder for the version");
/* A variable on the kernel's command line: the first writable disk takes the root's changes. */
#define GUEST_ROOT_DISK "CARREL_ROOT_DISK"
#define GUEST_WINDOW (256 * KIB)
#define GUEST_CHUNK (64 * KIB)        /* the longest message from the guest, and of input */
#define GUEST_MAX_COMMAND (256 * KIB) /* the longest message to it */
#define GUEST_MAX_STRINGS 2048        /* arguments and variables of one command */
#define GUEST_MAX_JOBS 256
#define GUEST_NO_SUCH_USER ESRCH /* in a GUEST_NOT_RUN */

/* Defaults, for a terminal whose size or type is unknown. */
#define GUEST_USUAL_ROWS 24
#define GUEST_USUAL_COLUMNS 80
#define GUEST_USUAL_TERM "xterm"

enum guest_message {
    GUEST_WAKE = 1, /* struct guest_wake; answered by GUEST_AWAKE */
    GUEST_EXEC,     /* struct guest_exec, then strings that each end in a NUL */
    GUEST_ATTACH,   /* struct guest_offsets: send output from here, or from the oldest byte kept */
    GUEST_INPUT,    /* bytes for standard input; none means its end */
    GUEST_OUTPUT_TAKEN, /* struct guest_offsets */
    GUEST_SIGNAL,       /* u32, for the job's process group */
    GUEST_FORGET,       /* kill the job if it still runs, and drop it */
    GUEST_MOUNT,        /* where to mount the disk numbered by the id; answered by GUEST_DONE */
    GUEST_SHUT_DOWN,    /* end every process and leave volumes clean; answered by GUEST_DONE */
    GUEST_EXEC_AS, /* struct guest_terminal, USER[:GROUP] or nothing, a NUL, then as GUEST_EXEC */
    GUEST_RESIZE,  /* struct guest_terminal */
    GUEST_WARM_UP, /* a template is about to be made; answered by GUEST_DONE */
    GUEST_NAME,    /* the session's id, for GUEST_SESSION_FILE; version 2 ignores it */

    GUEST_AWAKE = 100, /* u32 protocol version, then a u32 id for each job */
    GUEST_ATTACHED,    /* struct guest_attached; the output follows */
    GUEST_STDOUT,
    GUEST_STDERR,
    GUEST_INPUT_TAKEN, /* u64 offset */
    GUEST_EXITED,      /* u32 status as a shell gives it, after all output */
    GUEST_NOT_RUN,     /* u32 errno: the command could not be started, and there is no job */
    GUEST_DONE,        /* u32 errno, or 0 */
};

struct guest_wake {
    uint64_t real_time_ns;
    uint8_t seed[32];
};

/* The strings are the working directory, the arguments, then NAME=VALUE for each variable. */
struct guest_exec {
    uint32_t argument_count;
    uint32_t variable_count;
};

/* With no rows, a job has pipes. On a terminal all its output is stdout, and the end of its input
 * is typed as the end-of-file key. */
struct guest_terminal {
    uint16_t rows, columns;
};

/* Bytes of stdout and stderr since the job began. */
struct guest_offsets {
    uint64_t output[2];
};

struct guest_attached {
    struct guest_offsets from;
    uint64_t input_received;
    uint64_t input_taken;
};
