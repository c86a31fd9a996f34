#include "devices/span.h"

#include <string.h>

/* Moves past at most `most` bytes of the first part, and returns them. */
static struct iovec take_piece(struct span *span, size_t most)
{
    struct iovec *first = span->parts;
    struct iovec piece = {first->iov_base, MIN(first->iov_len, most)};
    first->iov_base = (uint8_t *)first->iov_base + piece.iov_len;
    first->iov_len -= piece.iov_len;
    span->length -= piece.iov_len;
    if (first->iov_len == 0) {
        span->parts++;
        span->count--;
    }
    return piece;
}

size_t span_read(struct span *span, void *out, size_t length)
{
    size_t done = 0;
    while (done < length && span->count > 0) {
        struct iovec piece = take_piece(span, length - done);
        memcpy((uint8_t *)out + done, piece.iov_base, piece.iov_len);
        done += piece.iov_len;
    }
    return done;
}

size_t span_write(struct span *span, const void *data, size_t length)
{
    size_t done = 0;
    while (done < length && span->count > 0) {
        struct iovec piece = take_piece(span, length - done);
        memcpy(piece.iov_base, (const uint8_t *)data + done, piece.iov_len);
        done += piece.iov_len;
    }
    return done;
}

size_t span_skip(struct span *span, size_t length)
{
    size_t done = 0;
    while (done < length && span->count > 0)
        done += take_piece(span, length - done).iov_len;
    return done;
}

struct span span_split(struct span *span, size_t length, struct iovec *parts)
{
    struct span front = {.parts = parts};
    while (front.length < length && span->count > 0) {
        parts[front.count] = take_piece(span, length - front.length);
        front.length += parts[front.count++].iov_len;
    }
    return front;
}

void span_truncate(struct span *span, size_t length)
{
    while (span->length > length) {
        struct iovec *last = &span->parts[span->count - 1];
        size_t cut = MIN(last->iov_len, span->length - length);
        last->iov_len -= cut;
        span->length -= cut;
        if (last->iov_len == 0)
            span->count--;
    }
}
