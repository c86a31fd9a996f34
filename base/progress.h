/* How far long work has come, on stderr: a bar on a terminal, and a plain line every few seconds
 * elsewhere. Work that ends soon prints nothing. */
#pragma once

#include "base/common.h"

struct progress {
    char doing[96];
    uint64_t done, total; /* in bytes; the total is 0 while unknown */
    uint64_t start_ns, next_ns;
    int fd;
    bool terminal, drawn;
};

/* The text says what is being done, as in "exporting 'seed'". It may be untrusted. */
struct progress progress_begin(uint64_t total, const char *format, ...) PRINTF(2, 3);

/* For work that goes on to another step. */
void progress_describe(struct progress *progress, const char *format, ...) PRINTF(2, 3);

/* The total for reading all of `fd`: a regular file's size, and else 0. */
uint64_t progress_size_of(int fd);

/* These are cheap enough for every page, keep errno, and do nothing with NULL. */
void progress_add(struct progress *progress, uint64_t bytes);
/* Takes the bar away, so that a result or an error starts on a clean line. */
void progress_end(struct progress *progress);

#define AUTO_PROGRESS __attribute__((cleanup(progress_end)))
