/* A fork tree's budget: a small file, outside any snapshot, that says what the tree has spent.
 *
 * A debit is on the disk once ledger_sync() has followed it, and nothing takes one back. Any number
 * of processes may use one ledger at once. The file is made by the first change, so a session that
 * asks nothing pays nothing for it. One that is damaged refuses every call. */
#pragma once

#include "base/error.h"

/* Amounts are in millionths of a bit. */
#define LEDGER_UNITS_PER_BIT 1000000ULL
#define LEDGER_MAX_BITS 1000000000000ULL

struct ledger {
    const char *path; /* its directory is made if need be */
    uint64_t grant;   /* from the spec */
};

struct balance {
    uint64_t total; /* the grant, and all that was added */
    uint64_t spent;
    uint64_t left;
};

/* Rounds up, and stops at LEDGER_MAX_BITS. */
uint64_t ledger_units(double bits);
double ledger_bits(uint64_t units);

int ledger_read(const struct ledger *ledger, struct balance *balance, struct error *err);
/* What the open ledger file `fd` has spent; 0 if it is -1 or damaged. */
uint64_t ledger_spent_in(int fd);
int ledger_add(const struct ledger *ledger, uint64_t amount, struct error *err);
/* Moves one of `shares` equal parts of what is left to a new ledger at `path`, which has the same
 * total. Each counts what the other has as spent. */
int ledger_split(const struct ledger *ledger, uint64_t shares, const char *path, struct error *err);
/* Pays, in order, each of `costs` that what is left still covers, and says which in `paid`. Returns
 * the open file for ledger_sync(), which the caller closes. After a failure none counts as paid. */
int ledger_debit(const struct ledger *ledger, const uint64_t *costs, bool *paid, size_t count,
                 struct error *err);
/* Waits until the debit that returned `fd`, and each since, is on the disk. Any thread may call it.
 */
int ledger_sync(const struct ledger *ledger, int fd, struct error *err);
