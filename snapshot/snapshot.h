/* snapshot/ reads and writes snapshot files, their exports, the machine state in them, and disks
 * (disk/). Both the VMM and the supervisor link it. It may include only base/, and treats every
 * file as hostile.
 *
 * This header opens a snapshot file, and puts its pages into memory. docs/snapshots.md has the
 * format.
 *
 * Guest memory is one contiguous host mapping, so a page is known by its number in that mapping.
 * Everything in this folder works on descriptors, opens nothing, closes none that it was given, and
 * moves no file offset of a snapshot. Errors do not name the file: the caller knows its name.
 *
 * System calls, beyond those for memory: fstat (newfstatat), fstatfs and pread64; to write, also
 * pwrite64, ftruncate and getrandom; to verify, also lseek, which does move the file's offset. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/progress.h"

#define SNAPSHOT_FORMAT 1
#define SNAPSHOT_PAGE_SIZE 4096ULL
#define SNAPSHOT_ID_SIZE 16
#define SNAPSHOT_MAX_NOTE (4 * KIB)
#define SNAPSHOT_MAX_STATE (16 * MIB)
#define SNAPSHOT_MAX_MEMORY (16 * GIB)
#define SNAPSHOT_MAX_CPUS 255

enum snapshot_kind {
    SNAPSHOT_TEMPLATE = 1, /* all of memory, flat and sparse, to be mapped */
    SNAPSHOT_DIFF,         /* the pages that differ from one template, or from zeros */
};

enum snapshot_architecture {
    SNAPSHOT_X86_64,
    SNAPSHOT_ARM64,
};
#ifdef __aarch64__
#define SNAPSHOT_OWN_ARCHITECTURE SNAPSHOT_ARM64
#else
#define SNAPSHOT_OWN_ARCHITECTURE SNAPSHOT_X86_64
#endif

struct snapshot_header {
    uint32_t kind; /* enum snapshot_kind */
    uint32_t cpus;
    uint16_t architecture;                 /* enum snapshot_architecture */
    uint8_t id[SNAPSHOT_ID_SIZE];          /* random */
    uint8_t template_id[SNAPSHOT_ID_SIZE]; /* of a diff's template; else zeros */
    uint64_t memory_size;
    uint64_t created_ns; /* since 1970 */
    uint32_t note_length, state_length;
    uint32_t index_count;       /* pages that the index lists */
    uint32_t stored_pages;      /* those of them that are not all zeros */
    uint32_t working_set_count; /* runs of pages; see working_set.h */
    uint32_t note_crc, state_crc, index_crc, working_set_crc;
};

/* Owns nothing, so it may be copied and needs no closing. It is valid while `fd` is. */
struct snapshot {
    int fd;
    struct progress *progress; /* NULL once opened; if set, each stored page counts there */
    struct snapshot_header header;
    char note[SNAPSHOT_MAX_NOTE + 1]; /* hostile; a NUL follows its header.note_length bytes */
};

/* Checks the header, the note and the file's size, in a time that does not depend on its memory. */
int snapshot_open(struct snapshot *snapshot, int fd, struct error *err);

/* Writes another note, of the same length, into a file that has no name yet. */
int snapshot_replace_note(struct snapshot *snapshot, const char *note, struct error *err);

/* Checks the machine's state and appends it to `out`, for state_loader(). */
int snapshot_read_state(const struct snapshot *snapshot, struct buffer *out, struct error *err);

/* "x86-64" or "arm64". */
const char *snapshot_architecture_name(uint16_t architecture);
/* Fails unless this host's processor is of its architecture. Any host can store and copy it. */
int snapshot_check_architecture(const struct snapshot *snapshot, struct error *err);

/* Whether this is a diff over a template, and so of no use without it. */
bool snapshot_needs_template(const struct snapshot *snapshot);

/* Fails unless `template` is the one that `snapshot` was made from: NULL for a template or a diff
 * over zeros. */
int snapshot_check_template(const struct snapshot *snapshot, const struct snapshot *template,
                            struct error *err);

/* Maps a template's memory privately, readable and writable, in place of what is at `address`, or
 * anywhere if that is NULL. It checks no page, and using the memory never makes the file grow.
 * Release it with munmap(). */
void *snapshot_map(const struct snapshot *template, void *address, struct error *err);

/* At a fault the kernel also maps a file's nearby pages. This stops that for a mapped template, as
 * far as it can, until MADV_NORMAL. */
void snapshot_map_pages_apart(const struct snapshot *template, uint8_t *memory);

/* Reads a diff into `memory`, checking each page. `memory` has header.memory_size bytes, and is a
 * fresh mapping of `template`, or fresh zeros if that is NULL. After a failure it is of no use. */
int snapshot_read_diff(const struct snapshot *diff, const struct snapshot *template, void *memory,
                       struct error *err);

/* Checks every byte of this one file, holes included. */
int snapshot_verify(const struct snapshot *snapshot, struct error *err);
