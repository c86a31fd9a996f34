/* A session's writable disks: a root on disk, volumes, and copies of a snapshot's.
 *
 * Every session of a tree has its own view of each. The volumes follow one of them, the *leader*:
 * its top files are their heads, so what it flushes outlasts it. */
#pragma once

#include "host/state/disks/set.h"
#include "host/supervisor/children/vm.h"
#include "host/supervisor/session.h"

#define DISKS_MAX_DEPTH 1000 /* for a fork or snapshot; a suspension may use the rest */

struct disks {
    struct disk_set set;
    size_t mounted;          /* how many of them, from the first, the guest need not mount */
    struct reservation room; /* for all that it may write, apart from the volumes that it leads */
};

/* What a tree that has disks keeps. */
struct tree_disks {
    struct session *leader; /* until it is freed; it may have ended */
    struct disk_list heads; /* where this tree last left the volumes */
    struct timer *tidy_timer;
    struct child *tidier;
    struct tidy_outcome *tidy_outcome;
    bool tidy_due;
};

/* disks.c. A session with no disks has NULL, and all of these accept that. */

struct disks *disks_new(struct tree *tree);
void disks_free(struct disks *disks);
struct disk_set *disks_set(struct disks *disks);
/* For `inspect`: a list of those that are mounted. */
json_t *disks_describe(const struct session *session);
/* Counts them toward the tenant's ceiling. With `forced`, even beyond it. */
int disks_reserve(struct disks *disks, const struct tree *tree, bool leads, bool forced,
                  struct error *err);

/* Gives a new fork layers of its own. Follow it with disks_freeze_for() on the parent. */
int disks_fork(struct session *fork, struct session *parent, struct error *err);
/* Sends the session's VMM a request that freezes its disks, and adds the descriptors for that.
 * After a failure nothing has changed, and nothing was sent. */
int disks_freeze_for(struct session *session, struct message *request, vm_done *done,
                     struct error *err);
/* Once the VMM has answered: makes the frozen disks durable. */
int disks_commit(const struct session *session, struct error *err);

/* Copies of a snapshot's disks, to replace the session's. Leaves *copies NULL if it has none. */
int disks_for_rollback(struct session *session, const struct origin *origin, struct disks **copies,
                       struct error *err);
/* Lets go of them, for a session that has ended. */
void disks_end(struct session *session);

/* disks_start.c */

/* For the first session. `record` is NULL unless it goes on from saved memory. */
int disks_open(struct session *session, const json_t *record, struct error *err);
/* Adds to `disks` a copy of each of a snapshot's. */
int disks_copy_snapshot(struct disks *disks, const struct layers *layers,
                        const struct origin *origin, struct error *err);

/* volumes.c */

bool volumes_follow(const struct session *session);
/* Makes `disks` the volumes' heads, and the session their leader. */
int volumes_move(struct session *session, const struct disks *disks, const struct layers *layers,
                 struct error *err);
/* The same for a fork that is being promoted, if its tree has volumes. */
int volumes_promote(struct session *session, struct error *err);
/* Names the frozen disks in the session's record, with the volumes only if it leads them. */
void volumes_write_record(const struct session *session, json_t *record);
/* Once that record is saved, the empty layers over its disks are of no more use. */
void volumes_rest_at_record(struct session *session);

/* tidier.c */

/* Soon runs layers_tidy() in a child, and then gives each VMM its shorter disks. */
void tidier_schedule(struct tree *tree);
/* Once the tree's children have gone: tidies a last time, and frees tree->disks. */
void tidier_finish(struct tree *tree);
