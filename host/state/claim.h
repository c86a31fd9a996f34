/* A session's directory, sessions/ID. Whoever holds the lock on it owns the name.
 * While the session lives it holds the two sockets, and while it is suspended its record. */
#pragma once

#include "host/state/record.h"

#define CONTROL_SOCKET "control.sock"
#define AGENT_SOCKET "agent.sock"

/* Locks the directory, making it if need be, and clears what a crash left. Returns its descriptor.
 * If the name is held, errno is EWOULDBLOCK. */
int claim_take(const struct store *store, const char *id, struct error *err);
/* Keeps the tree's ledger for as long as this directory stays. */
int claim_join_tree(int directory, const char *tree_id, struct error *err);
/* Removes all but a suspended session, and closes `directory`. */
void claim_release(const struct store *store, const char *id, int directory);

/* It takes nothing, so it cannot make a claim_take() fail. */
bool claim_is_held(const struct store *store, const char *id);

/* While the descriptor that this returns is open, no name is claimed. If it fails it sets errno. */
int claims_exclude(const struct store *store);
/* How many names are held, given that descriptor. SIZE_MAX if they cannot be listed. */
size_t claims_count(int excluded);
