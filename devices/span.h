/* A run of bytes that is scattered over guest memory, and is used up from its start. */
#pragma once

#include <sys/uio.h>

#include "base/common.h"

struct span {
    struct iovec *parts; /* none is empty; the functions below edit them in place */
    size_t count;
    size_t length;
};

/* Each moves past the first `length` bytes, or all if there are fewer, and returns how many. */
size_t span_read(struct span *span, void *out, size_t length);
size_t span_write(struct span *span, const void *data, size_t length);
size_t span_skip(struct span *span, size_t length);
/* Moves past the first `length` bytes, and returns them as a span. It is kept in `parts`, which
 * needs room for `length` entries, or for as many as `span` has. */
struct span span_split(struct span *span, size_t length, struct iovec *parts);

/* Drops all but the first `length` bytes. */
void span_truncate(struct span *span, size_t length);
