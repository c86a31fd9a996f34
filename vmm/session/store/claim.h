/* A session's directory, sessions/ID. Whoever holds the lock on it owns the name.
 *
 * While the session lives it holds the two sockets. A suspended session is RECORD_FILE and the one
 * memory file that it names: replacing the record is the single step from the old version to the
 * new. All else in the directory is rubbish once nobody holds the lock. */
#pragma once

#include "vmm/protocol/json.h"
#include "vmm/session/store/store.h"

#define CONTROL_SOCKET "control.sock"
#define AGENT_SOCKET "agent.sock"
#define RECORD_FILE "suspended.json"
#define RECORD_FORMAT 1

/* Locks the directory, making it if need be, and clears what a crash left. Returns its descriptor.
 * If the name is held, errno is EWOULDBLOCK. */
int claim_take(const struct store *store, const char *id, struct error *err);
/* Keeps the tree's ledger for as long as this directory stays. */
int claim_join_tree(int directory, const char *tree_id, struct error *err);
/* Removes all but a suspended session, and closes `directory`. */
void claim_release(const struct store *store, const char *id, int directory);

/* While the descriptor that this returns is open, no name is claimed. If it fails it sets errno. */
int claims_exclude(const struct store *store);
/* How many names are held, given that descriptor. */
size_t claims_count(int excluded);

bool record_exists(int directory);
/* If there is none, errno is ENOENT. It needs no claim. */
json_t *record_load(const struct store *store, const char *id, struct error *err);
/* Names the draft `memory`, adds that name to `record`, and puts the two in place of the old. */
int record_save(int directory, json_t *record, int memory, struct error *err);
/* For a record from anywhere; `source` is for the error. */
int record_check(const json_t *record, const char *source, struct error *err);
/* A stub has no memory: it only says that the session went to the store in its spec. */
bool record_is_stub(const json_t *record);
int record_make_stub(int directory, json_t *record, struct error *err);
int record_remove(int directory, struct error *err);
/* Calls `visit` for each suspended session, until one returns non-zero, which is returned. */
int record_each(const struct store *store,
                int (*visit)(void *context, const char *id, const json_t *record), void *context);

/* Removes a tree's ledger unless one of its sessions is running or suspended. */
bool ledger_sweep(const struct store *store, const char *tree_id);

/* Removes what crashes left, and appends a line for each thing to `report`. */
int store_collect(const struct store *store, struct buffer *report, struct error *err);
