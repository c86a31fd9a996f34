#include "base/channel.h"

#include <fcntl.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/alloc.h"

struct header {
    uint32_t length;
    uint16_t type;
    uint16_t fd_count;
    uint32_t id;
};
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "the header is sent in its memory layout");

enum {
    READ_SIZE = 64 * KIB,
    SHARED_SEGMENT_SIZE = 4 * KIB,
};

/* Queued bytes, and the descriptors that go with the first of them. */
struct segment {
    struct buffer bytes;
    int fds[SOCKET_MAX_FDS];
    size_t fd_count;
    TAILQ_ENTRY(segment) link;
};

struct channel {
    int fd;
    size_t max_length;
    const struct channel_ops *ops;
    void *context;
    struct watch *watch;
    struct timer *later;
    struct buffer input;
    int fds[2 * SOCKET_MAX_FDS]; /* received, for messages not yet delivered */
    size_t fd_count;
    TAILQ_HEAD(segment_list, segment) output;
    size_t queued;
    const char *fault;
    bool send_failed, closed, in_callback, freed;
};

bool message_copy(const struct message *message, void *out, size_t size)
{
    if (message->length != size)
        return false;
    memcpy(out, message->data, size);
    return true;
}

int message_failure(const struct message *message, const char *sender, struct error *err)
{
    const char *text = message->data;
    if (message->length == 0 || !text[0])
        return error_set(err, "%s failed, and did not say why", sender);
    return error_set(err, "%.*s", (int)message->length, text);
}

static void close_all(int *fds, size_t *count)
{
    while (*count > 0)
        fd_close(&fds[--*count]);
}

static void encode(struct buffer *out, const struct message *message)
{
    struct header header = {(uint32_t)message->length, message->type, (uint16_t)message->fd_count,
                            message->id};
    buffer_reserve(out, sizeof(header) + message->length);
    buffer_append(out, &header, sizeof(header));
    buffer_append(out, message->data, message->length);
}

static void drop_first_segment(struct channel *channel)
{
    struct segment *segment = TAILQ_FIRST(&channel->output);
    TAILQ_REMOVE(&channel->output, segment, link);
    channel->queued -= segment->bytes.length;
    close_all(segment->fds, &segment->fd_count);
    buffer_free(&segment->bytes);
    free(segment);
}

static void update_watch(struct channel *channel)
{
    uint32_t events = EPOLLIN | (channel->queued ? EPOLLOUT : 0);
    watch_set(channel->watch, channel->closed ? 0 : events);
}

/* A peer that has hung up may have sent its reason first, so the reading side reports the
 * hang-up. */
static void note_send_failure(struct channel *channel)
{
    channel->send_failed = true;
    if (errno != EPIPE && errno != ECONNRESET) {
        channel->fault = strerror(errno);
        timer_start(channel->later, 0);
    }
    while (!TAILQ_EMPTY(&channel->output))
        drop_first_segment(channel);
}

static void flush(struct channel *channel)
{
    struct segment *segment;
    while ((segment = TAILQ_FIRST(&channel->output))) {
        ssize_t put = socket_send(channel->fd, segment->bytes.data, segment->bytes.length,
                                  segment->fds, segment->fd_count, MSG_DONTWAIT);
        if (put < 0) {
            if (errno != EAGAIN)
                note_send_failure(channel);
            return;
        }
        close_all(segment->fds, &segment->fd_count);
        buffer_consume(&segment->bytes, (size_t)put);
        channel->queued -= (size_t)put;
        if (segment->bytes.length > 0)
            return;
        drop_first_segment(channel);
    }
}

static void enqueue(struct channel *channel, struct buffer *bytes, const int *fds, size_t fd_count)
{
    /* Small messages share a segment, or they would use many times the memory that is counted. */
    struct segment *last = TAILQ_LAST(&channel->output, segment_list);
    if (last && fd_count == 0 && last->bytes.length + bytes->length <= SHARED_SEGMENT_SIZE) {
        buffer_append(&last->bytes, bytes->data, bytes->length);
        channel->queued += bytes->length;
        return;
    }
    struct segment *segment = NEW(struct segment);
    segment->bytes = *bytes;
    *bytes = (struct buffer){0};
    TAILQ_INSERT_TAIL(&channel->output, segment, link);
    channel->queued += segment->bytes.length;
    for (; segment->fd_count < fd_count; segment->fd_count++) {
        segment->fds[segment->fd_count] = fcntl(fds[segment->fd_count], F_DUPFD_CLOEXEC, 0);
        if (segment->fds[segment->fd_count] < 0) {
            note_send_failure(channel);
            return;
        }
    }
}

void channel_send(struct channel *channel, const struct message *message)
{
    if (channel->closed || channel->send_failed)
        return;
    AUTO_BUFFER struct buffer bytes = {0};
    encode(&bytes, message);
    size_t fd_count = message->fd_count;
    if (!channel->queued) {
        ssize_t put = socket_send(channel->fd, bytes.data, bytes.length, message->fds, fd_count,
                                  MSG_DONTWAIT);
        if (put < 0 && errno != EAGAIN) {
            note_send_failure(channel);
            return;
        }
        if (put > 0) {
            buffer_consume(&bytes, (size_t)put);
            fd_count = 0;
        }
    }
    if (bytes.length > 0)
        enqueue(channel, &bytes, message->fds, fd_count);
    update_watch(channel);
}

void channel_send_data(struct channel *channel, uint16_t type, uint32_t id, const void *data,
                       size_t length)
{
    channel_send(channel,
                 &(struct message){.type = type, .id = id, .data = data, .length = length});
}

static bool deliver_one(struct channel *channel)
{
    struct header header;
    if (channel->input.length < sizeof(header))
        return false;
    memcpy(&header, channel->input.data, sizeof(header));
    if (header.length > channel->max_length)
        channel->fault = "a message is longer than its limit";
    else if (header.fd_count > MIN(channel->fd_count, SOCKET_MAX_FDS))
        channel->fault = "a message lacks its descriptors";
    if (channel->fault || channel->input.length - sizeof(header) < header.length)
        return false;

    struct message message = {.type = header.type,
                              .id = header.id,
                              .data = channel->input.data + sizeof(header),
                              .length = header.length,
                              .fd_count = header.fd_count};
    memcpy(message.fds, channel->fds, header.fd_count * sizeof(int));
    channel->fd_count -= header.fd_count;
    memmove(channel->fds, channel->fds + header.fd_count, channel->fd_count * sizeof(int));
    channel->ops->message(channel->context, &message);
    close_all(message.fds, &message.fd_count);
    buffer_consume(&channel->input, sizeof(header) + header.length);
    return true;
}

static bool is_listening(const struct channel *channel)
{
    return !channel->freed && !channel->fault;
}

static void deliver_all(struct channel *channel)
{
    while (is_listening(channel) && deliver_one(channel)) {
    }
}

/* Returns whether the peer has hung up. */
static bool receive(struct channel *channel)
{
    size_t count = COUNT_OF(channel->fds) - channel->fd_count;
    ssize_t got = socket_receive(channel->fd, buffer_reserve(&channel->input, READ_SIZE), READ_SIZE,
                                 channel->fds + channel->fd_count, &count, MSG_DONTWAIT);
    channel->fd_count += count;
    if (got > 0)
        channel->input.length += (size_t)got;
    else if (got == 0 || errno == ECONNRESET)
        return true;
    else if (errno != EAGAIN)
        channel->fault = strerror(errno);
    return false;
}

static void destroy(struct channel *channel)
{
    while (!TAILQ_EMPTY(&channel->output))
        drop_first_segment(channel);
    close_all(channel->fds, &channel->fd_count);
    buffer_free(&channel->input);
    free(channel);
}

static void on_ready(void *context, uint32_t events)
{
    struct channel *channel = context;
    if (channel->closed)
        return;
    channel->in_callback = true;
    if (channel->queued && (events & ~EPOLLIN)) {
        flush(channel);
        if (!channel->queued && channel->ops->drained)
            channel->ops->drained(channel->context);
    }
    deliver_all(channel);
    bool ended = is_listening(channel) && (events & ~EPOLLOUT) && receive(channel);
    deliver_all(channel);
    if (ended && channel->input.length > 0)
        channel->fault = "a message is cut off";
    if (!channel->freed && (ended || channel->fault)) {
        channel->closed = true;
        channel->ops->closed(channel->context, channel->fault);
    }
    channel->in_callback = false;
    if (channel->freed)
        destroy(channel);
    else
        update_watch(channel);
}

static void on_later(void *context)
{
    on_ready(context, 0);
}

struct channel *channel_new(struct loop *loop, int fd, size_t max_length,
                            const struct channel_ops *ops, void *context)
{
    struct channel *channel = NEW(struct channel);
    *channel = (struct channel){.fd = fd, .max_length = max_length, .ops = ops, .context = context};
    TAILQ_INIT(&channel->output);
    channel->watch = watch_new(loop, fd, EPOLLIN, on_ready, channel);
    channel->later = timer_new(loop, on_later, channel);
    return channel;
}

void channel_free(struct channel *channel)
{
    if (!channel)
        return;
    watch_free(channel->watch);
    timer_free(channel->later);
    fd_close(&channel->fd);
    channel->freed = true;
    if (!channel->in_callback)
        destroy(channel);
}

size_t channel_queued(const struct channel *channel)
{
    return channel->queued;
}

int message_send(int fd, const struct message *message, struct error *err)
{
    AUTO_BUFFER struct buffer bytes = {0};
    encode(&bytes, message);
    for (size_t fd_count = message->fd_count; bytes.length > 0; fd_count = 0) {
        ssize_t put = socket_send(fd, bytes.data, bytes.length, message->fds, fd_count, 0);
        if (put < 0)
            return error_errno(err, "cannot send a message");
        buffer_consume(&bytes, (size_t)put);
    }
    return 0;
}

/* Reads until `storage` holds `length` bytes. Returns 1, 0 at the end of the stream, or -1. */
static int receive_exactly(int fd, size_t length, struct buffer *storage, struct message *message)
{
    while (storage->length < length) {
        size_t wanted = length - storage->length;
        size_t count = SOCKET_MAX_FDS - message->fd_count;
        ssize_t got = socket_receive(fd, buffer_reserve(storage, wanted), wanted,
                                     message->fds + message->fd_count, &count, 0);
        if (got <= 0)
            return got == 0 || errno == ECONNRESET ? 0 : -1;
        message->fd_count += count;
        storage->length += (size_t)got;
    }
    return 1;
}

int message_receive(int fd, size_t max_length, struct buffer *storage, struct message *message,
                    struct error *err)
{
    struct header header = {0};
    *message = (struct message){0};
    buffer_consume(storage, storage->length);
    int got = receive_exactly(fd, sizeof(header), storage, message);
    if (got == 0 && storage->length == 0)
        return 0;
    if (got > 0) {
        memcpy(&header, storage->data, sizeof(header));
        bool sound = header.length <= max_length && header.fd_count == message->fd_count;
        got = sound ? receive_exactly(fd, sizeof(header) + header.length, storage, message) : 0;
    }
    if (got <= 0) {
        close_all(message->fds, &message->fd_count);
        return got < 0 ? error_errno(err, "cannot receive a message")
                       : error_set(err, "a message is too long, cut off, or lacks its descriptors");
    }
    message->type = header.type;
    message->id = header.id;
    message->data = storage->data + sizeof(header);
    message->length = header.length;
    return 1;
}
