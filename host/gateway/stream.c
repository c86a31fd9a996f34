#include "host/gateway/stream.h"

#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>

enum {
    TLS_RECORD = 16 * KIB,
    /* Far above what callers queue. Only a peer that provokes TLS alerts and reads none gets here.
     */
    MAX_BACKLOG = 8 * MIB,
};

void stream_close(struct stream *stream)
{
    SSL_free(stream->tls);
    buffer_free(&stream->input);
    buffer_free(&stream->output);
    fd_close(&stream->fd);
    *stream = STREAM_CLOSED;
}

static void stop_sending(struct stream *stream)
{
    stream->unwritable = true;
    buffer_free(&stream->output);
}

static void collect_tls_output(struct stream *stream)
{
    BIO *produced = SSL_get_wbio(stream->tls);
    size_t length = BIO_ctrl_pending(produced);
    if (length > 0 &&
        BIO_read_ex(produced, buffer_reserve(&stream->output, length), length, &length))
        stream->output.length += length;
    if (stream->unwritable || stream->output.length > MAX_BACKLOG)
        stop_sending(stream);
}

/* Also carries the handshake forward. */
static void decrypt(struct stream *stream)
{
    size_t got = 0;
    ERR_clear_error();
    while (SSL_read_ex(stream->tls, buffer_reserve(&stream->input, TLS_RECORD), TLS_RECORD, &got))
        stream->input.length += got;
    int why = SSL_get_error(stream->tls, 0);
    if (why != SSL_ERROR_WANT_READ) {
        stream->ended = true;
        stream->cut = why != SSL_ERROR_ZERO_RETURN;
        stream->tls_error = ERR_peek_last_error();
    }
    collect_tls_output(stream);
}

void stream_start_tls(struct stream *stream, SSL *tls)
{
    stream->tls = tls;
    SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    BIO_write(SSL_get_rbio(tls), stream->input.data, (int)stream->input.length);
    buffer_consume(&stream->input, stream->input.length);
    decrypt(stream);
}

void stream_write(struct stream *stream, const void *data, size_t length)
{
    if (stream->unwritable || stream->finished || length == 0)
        return;
    if (!stream->tls)
        buffer_append(&stream->output, data, length);
    else if (SSL_write_ex(stream->tls, data, length, &length))
        collect_tls_output(stream);
    else
        stop_sending(stream);
}

void stream_write_buffer(struct stream *stream, struct buffer *bytes)
{
    /* If the queue is empty, swap the two buffers, so that nothing is copied. */
    if (!stream->tls && !stream->unwritable && !stream->finished && stream->output.length == 0) {
        struct buffer empty = stream->output;
        stream->output = *bytes;
        *bytes = empty;
        return;
    }
    stream_write(stream, bytes->data, bytes->length);
    buffer_consume(bytes, bytes->length);
}

void stream_write_body(struct stream *stream, const struct http_head *head, struct buffer *piece,
                       bool last)
{
    AUTO_BUFFER struct buffer framed = {0};
    if (head->framing == HTTP_BODY_CHUNKED) {
        http_write_body(&framed, head, piece, last);
        piece = &framed;
    }
    stream_write_buffer(stream, piece);
}

bool stream_is_full(const struct stream *stream)
{
    return stream->output.length >= STREAM_WINDOW;
}

static void shut_if_drained(struct stream *stream)
{
    if (stream->finished && stream->output.length == 0)
        shutdown(stream->fd, SHUT_WR);
}

void stream_finish(struct stream *stream)
{
    if (stream->finished)
        return;
    if (stream->tls && !stream->cut) {
        SSL_shutdown(stream->tls);
        collect_tls_output(stream);
    }
    stream->finished = true;
    shut_if_drained(stream);
}

static size_t one_step(const struct stream *stream, size_t length)
{
    return stream->step ? MIN(length, stream->step) : length;
}

/* MSG_DONTWAIT and not O_NONBLOCK, which whoever passed us the socket could clear again. */
static void send_some(struct stream *stream)
{
    ssize_t put = send(stream->fd, stream->output.data, one_step(stream, stream->output.length),
                       MSG_DONTWAIT | MSG_NOSIGNAL);
    if (put < 0) {
        if (errno != EAGAIN && errno != EINTR)
            stop_sending(stream);
        return;
    }
    if (stream->traffic)
        stream->traffic->written += (size_t)put;
    stream->moved += (uint32_t)put;
    buffer_consume(&stream->output, (size_t)put);
    shut_if_drained(stream);
}

static void receive_some(struct stream *stream)
{
    uint8_t *room = buffer_reserve(&stream->input, STREAM_WINDOW);
    ssize_t got = recv(stream->fd, room, one_step(stream, STREAM_WINDOW), MSG_DONTWAIT);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got <= 0) {
        stream->ended = true;
        stream->cut = got < 0;
        return;
    }
    if (stream->traffic)
        stream->traffic->read += (size_t)got;
    stream->moved += (uint32_t)got;
    if (stream->tls) {
        BIO_write(SSL_get_rbio(stream->tls), room, (int)got);
        decrypt(stream);
    } else {
        stream->input.length += (size_t)got;
    }
}

static struct pollfd interest(const struct stream *stream)
{
    bool reading = !stream->ended && stream->input.length < STREAM_WINDOW;
    short events = (short)((reading ? POLLIN : 0) | (stream->output.length ? POLLOUT : 0));
    /* A peer that has only stopped sending is still watched, to learn when it has gone. */
    bool watched = events || (stream->ended && !stream->unwritable);
    return (struct pollfd){.fd = watched ? stream->fd : -1, .events = events};
}

static void serve(struct stream *stream, const struct pollfd *ready)
{
    bool trouble = ready->revents & (POLLHUP | POLLERR | POLLNVAL);
    stream->moved = 0;
    if (trouble && !ready->events)
        stop_sending(stream);
    if ((ready->events & POLLOUT) && (trouble || (ready->revents & POLLOUT)))
        send_some(stream);
    if ((ready->events & POLLIN) && (trouble || (ready->revents & POLLIN)))
        receive_some(stream);
}

int streams_move(struct stream *one, struct stream *other, int cancel, int timeout_ms)
{
    struct pollfd ready[] = {interest(one), interest(other), {.fd = cancel, .events = POLLIN}};
    if (TEMP_FAILURE_RETRY(poll(ready, COUNT_OF(ready), timeout_ms)) <= 0 || ready[2].revents)
        return -1;
    serve(one, &ready[0]);
    serve(other, &ready[1]);
    return 0;
}
