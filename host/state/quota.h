/* The `disk` of a tenant's ceiling: how much of this host's disk its state may take.
 *
 * Its files count by their blocks, and a volume by its full size. A file that has no name (a draft,
 * or an idle session's memory) counts by a reservation, which ends with the process that holds it.
 * So does all that a session may write to any other disk. */
#pragma once

#include "host/spec/ceiling.h"
#include "host/state/store.h"

struct reservation {
    int fd; /* -1 if nothing is reserved */
    uint64_t at;
};

#define RESERVATION_NONE ((struct reservation){.fd = -1})
#define AUTO_RESERVATION __attribute__((cleanup(reservation_end)))

/* What the tenant holds now. */
uint64_t quota_used(const struct store *store);
/* What `ceiling` still allows. UINT64_MAX if it has no `disk`. */
uint64_t quota_left(const struct store *store, const struct ceiling *ceiling);

/* Fails unless `bytes` more fit once `freed` have gone. Keep the reservation until the file has its
 * name. Without a `disk` in the ceiling, nothing is reserved. */
int quota_reserve(struct reservation *reservation, const struct store *store,
                  const struct ceiling *ceiling, uint64_t bytes, uint64_t freed, struct error *err);
/* The same, for a caller that has not loaded the tenant. */
int quota_reserve_anew(struct reservation *reservation, const struct store *store, uint64_t bytes,
                       struct error *err);
/* Gives back all but `bytes`. */
void reservation_shrink(struct reservation *reservation, uint64_t bytes);
void reservation_end(struct reservation *reservation);

/* The blocks of a file, or of all in a directory. 0 for -1. */
uint64_t disk_bytes_of(int fd);
