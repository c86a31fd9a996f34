/* A suspended session, in its directory: RECORD_FILE and the one memory file that it names.
 * Replacing the record is the single step from the old version to the new. */
#pragma once

#include "base/json.h"
#include "host/spec/spec.h"
#include "host/state/disks/list.h"
#include "host/state/store.h"

#define RECORD_FILE "suspended.json"
#define RECORD_FORMAT 1
#define TREE_LINK "tree" /* beside it, and in a live session's directory; see claim_join_tree() */

bool record_exists(int directory);
/* If there is none, errno is ENOENT. It needs no claim. */
json_t *record_load(const struct store *store, const char *id, struct error *err);
/* Names the draft `memory`, adds that name to `record`, and puts the two in place of the old. */
int record_save(int directory, json_t *record, int memory, struct error *err);
/* Puts a changed record in place of the one that it was loaded from. */
int record_write(int directory, const json_t *record, struct error *err);
/* For a record from anywhere; `source` is for the error. */
int record_check(const json_t *record, const char *source, struct error *err);
/* The document of the spec that it was suspended with. Both accept NULL. */
json_t *record_spec(const json_t *record);
struct spec_volumes record_volumes(const json_t *record);
/* Its frozen disks. Only the volumes that followed it when it was saved are named there. */
struct disk_list record_disks(const json_t *record);
bool record_has_volume(const json_t *record, const char *name);
/* For a record whose disks have gone to a store, or come from one. */
void record_forget_layers(json_t *record);
/* A stub has no memory: it only says that the session went to the store in its spec. */
bool record_is_stub(const json_t *record);
int record_make_stub(int directory, json_t *record, struct error *err);
/* Puts `record` in place with the mark that its session is running. One that has no memory file
 * only says that there is such a session. */
int record_mark_running(int directory, json_t *record, struct error *err);
/* Whether it has that mark. If no supervisor has the session, it crashed. Accepts NULL. */
bool record_has_crashed(const json_t *record);
bool record_has_memory(const json_t *record);
/* Whether a command was running when it was suspended. */
bool record_has_jobs(const json_t *record);
int record_remove(int directory, struct error *err);
/* Calls `visit` for each suspended session, until one returns non-zero, which is returned. */
int record_each(const struct store *store,
                int (*visit)(void *context, const char *id, const json_t *record), void *context);

/* Removes all in the directory that is not part of a suspended session; while the session is
 * `live`, only memory files. Returns how many files went, and keeps errno. */
size_t record_sweep(int directory, bool live);
