/* One measurement for `bench`. Each runs real sessions, with nothing turned off, and stops its
 * clock at the output of a command in the guest. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "host/state/store.h"

struct bench {
    const char *image, *cpus, *memory;
    /* private */
    struct store store; /* a home of its own, so that no session, snapshot or log is left */
    char *home_variable;
    pid_t parent; /* the supervisor of the session to fork or snapshot; 0 if there is none */
    int stderr_file;
};

struct sample {
    uint64_t reply_ns;
    uint64_t stall_ns; /* of a fork's parent */
};

struct trial {
    const char *name;
    const char *span; /* what its time runs from and to */
    bool has_stall;
    int (*prepare)(struct bench *bench, struct error *err); /* optional */
    int (*measure)(struct bench *bench, struct sample *sample, struct error *err);
};

/* NULL if there is none of that name. */
const struct trial *trial_find(const char *name);

/* Boots once with an early console, and appends all that `run` prints to stderr. */
void bench_log_boot(struct bench *bench, struct buffer *log);

/* Makes the bench's home beside `store`'s tenants. Close it even after a failure. */
int bench_open(struct bench *bench, const struct store *store, struct error *err);
void bench_close(struct bench *bench);
