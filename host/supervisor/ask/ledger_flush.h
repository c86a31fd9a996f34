/* Gets a tree's debits onto the disk without blocking the loop. One flush, on a thread of its own,
 * serves every debit made before it began. The work that was paid for goes on meanwhile, and only
 * its answer waits. */
#pragma once

#include "host/supervisor/rpc/request.h"

/* Holds the request's answer until the ledger, as it is now, is on the disk. If that fails, the
 * caller gets an error in its place. It takes `debited`: the file that ledger_debit() returned, or
 * -1 if the request spent nothing. */
void ledger_flush_before_answer(const struct request *request, int debited);
/* Blocks until no answer is held for a call on this session's own sockets. */
void ledger_flush_finish_for(const struct session *session);
/* Blocks until no answer is held. */
void ledger_flush_finish(struct tree *tree);
