/* One end of a proxied connection: a socket, perhaps under TLS, with a queue each way.
 *
 * Only streams_move() touches the socket, and it serves both directions of both ends at once, so a
 * server may answer while a request is still being sent. It stops reading while `input` is full,
 * and callers stop writing while stream_is_full(): that keeps memory constant. */
#pragma once

#include <openssl/ssl.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "host/http/head.h"

#define STREAM_WINDOW (64 * KIB)

struct traffic {
    atomic_uint_least64_t read, written;
};

struct stream {
    int fd;               /* -1 while it is closed */
    struct buffer input;  /* received and decrypted; the caller consumes it */
    struct buffer output; /* encrypted, and not yet sent */
    bool ended;           /* nothing more will arrive */
    bool cut;             /* it ended with an error */
    bool unwritable;      /* nothing more can be sent; what is written is dropped */
    bool finished;        /* stream_finish() has been called */
    SSL *tls;
    unsigned long tls_error; /* OpenSSL's reason, if that is why it was cut */
    struct traffic *traffic; /* or NULL */
    size_t step;             /* the most to send or receive at once; 0 for the usual */
    uint32_t moved;          /* by the last streams_move(), both ways */
};

#define STREAM_CLOSED ((struct stream){.fd = -1})

/* Leaves it as STREAM_CLOSED. */
void stream_close(struct stream *stream);
/* Takes `tls` and starts its handshake, which reads first whatever `input` holds. */
void stream_start_tls(struct stream *stream, SSL *tls);

void stream_write(struct stream *stream, const void *data, size_t length);
/* Writes all of `bytes`, and empties it. */
void stream_write_buffer(struct stream *stream, struct buffer *bytes);
/* The same for a piece of a body, in the framing of `head`. */
void stream_write_body(struct stream *stream, const struct http_head *head, struct buffer *piece,
                       bool last);
bool stream_is_full(const struct stream *stream);
/* Tells the peer, after all that is queued, that nothing more follows. */
void stream_finish(struct stream *stream);

/* Waits until either stream can send or receive, and does so. Either may be closed. Returns -1
 * after `timeout_ms`, or once the descriptor `cancel` is readable. */
int streams_move(struct stream *one, struct stream *other, int cancel, int timeout_ms);
