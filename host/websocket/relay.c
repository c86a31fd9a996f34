#include "host/websocket/relay.h"

#include <poll.h>
#include <string.h>
#include <wslay/wslay.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"

#define READ_SIZE (256 * KIB)
#define BACKLOG MIB /* past this much waiting for one side, the other is not read */
#define CLOSING_MS 5000

struct relay {
    const struct relay_rules *rules;
    int client, stream; /* each -1 once it has closed */
    wslay_event_context_ptr socket;
    struct buffer *early;
    struct buffer to_stream, from_stream;
    size_t searched;
    uint64_t next_ping_ns;
    unsigned silent_pings;
};

static ssize_t as_wslay_result(wslay_event_context_ptr socket, ssize_t moved)
{
    if (moved > 0)
        return moved;
    wslay_event_set_error(socket, moved < 0 && errno == EAGAIN ? WSLAY_ERR_WOULDBLOCK
                                                               : WSLAY_ERR_CALLBACK_FAILURE);
    return -1;
}

static ssize_t read_client(wslay_event_context_ptr socket, uint8_t *data, size_t length,
                           UNUSED int flags, void *context)
{
    struct relay *relay = context;
    size_t early = MIN(length, relay->early->length);
    if (early > 0) {
        memcpy(data, relay->early->data, early);
        buffer_consume(relay->early, early);
        return (ssize_t)early;
    }
    errno = EAGAIN;
    bool has_room = relay->to_stream.length < BACKLOG;
    return as_wslay_result(socket, has_room ? read(relay->client, data, length) : -1);
}

static ssize_t write_client(wslay_event_context_ptr socket, const uint8_t *data, size_t length,
                            UNUSED int flags, void *context)
{
    return as_wslay_result(socket, write(((struct relay *)context)->client, data, length));
}

static void close_socket(const struct relay *relay, uint16_t code, const char *why)
{
    wslay_event_queue_close(relay->socket, code, (const uint8_t *)why, strlen(why));
}

static void close_for_stream(const struct relay *relay, uint16_t code, const char *what)
{
    AUTO_FREE char *why = alloc_format("%s %s", relay->rules->stream_name, what);
    close_socket(relay, code, why);
}

static void on_message(UNUSED wslay_event_context_ptr socket,
                       const struct wslay_event_on_msg_recv_arg *message, void *context)
{
    struct relay *relay = context;
    relay->silent_pings = 0;
    if (wslay_is_ctrl_frame(message->opcode) || relay->stream < 0)
        return;
    if (message->opcode != WSLAY_TEXT_FRAME || message->msg_length == 0 ||
        memchr(message->msg, relay->rules->separator, message->msg_length)) {
        close_socket(relay, WSLAY_CODE_UNSUPPORTED_DATA, "a message is JSON text");
        return;
    }
    buffer_append(&relay->to_stream, message->msg, message->msg_length);
    buffer_append(&relay->to_stream, &relay->rules->separator, 1);
}

static void drop_client(struct relay *relay)
{
    fd_close(&relay->client);
    if (relay->rules->says_goodbye) {
        buffer_append(&relay->to_stream, &relay->rules->separator, 1);
    } else if (relay->stream >= 0) {
        if (relay->to_stream.length > 0)
            buffer_write(&relay->to_stream, relay->stream);
        fd_close(&relay->stream);
    }
}

/* A browser answers a ping even for a tab that is in the background. */
static void ping_if_due(struct relay *relay)
{
    uint64_t now_ns = clock_monotonic_ns();
    if (!relay->rules->ping_ms || now_ns < relay->next_ping_ns)
        return;
    relay->next_ping_ns = now_ns + (uint64_t)relay->rules->ping_ms * NS_PER_MS;
    if (relay->silent_pings++ == RELAY_SILENT_PINGS)
        drop_client(relay);
    else
        wslay_event_queue_msg(relay->socket, &(struct wslay_event_msg){.opcode = WSLAY_PING});
}

/* The size, with its separator, of the stream's next message, or 0 if that is not all there. */
static size_t next_message(struct relay *relay)
{
    const struct buffer *input = &relay->from_stream;
    size_t rest = input->length - relay->searched;
    const uint8_t *end =
        rest ? memchr(input->data + relay->searched, relay->rules->separator, rest) : NULL;
    relay->searched = end ? 0 : input->length;
    return end ? (size_t)(end - input->data) + 1 : 0;
}

/* libwslay sends a close ahead of the messages that are waiting, so it is queued after them. */
static void serve_client(struct relay *relay)
{
    wslay_event_context_ptr socket = relay->socket;
    bool broken = wslay_event_recv(socket) != 0 || wslay_event_send(socket) != 0;
    if (!broken && relay->stream < 0 && wslay_event_get_queued_msg_count(socket) == 0)
        close_for_stream(relay, WSLAY_CODE_GOING_AWAY, "has gone");
    if (broken || (!wslay_event_want_read(socket) && !wslay_event_want_write(socket)))
        drop_client(relay);
}

static void serve_stream(struct relay *relay, short events)
{
    struct buffer *input = &relay->from_stream;
    if (relay->to_stream.length > 0 && buffer_write(&relay->to_stream, relay->stream) < 0 &&
        errno != EAGAIN)
        buffer_free(&relay->to_stream);
    if (!(events & ~POLLOUT))
        return;
    ssize_t got = buffer_read(input, relay->stream, READ_SIZE);
    for (size_t size; (size = next_message(relay));) {
        if (relay->client >= 0 && size > 1)
            wslay_event_queue_msg(
                relay->socket, &(struct wslay_event_msg){WSLAY_TEXT_FRAME, input->data, size - 1});
        buffer_consume(input, size);
    }
    bool too_long = input->length > relay->rules->max_from_stream;
    if (too_long)
        close_for_stream(relay, WSLAY_CODE_MESSAGE_TOO_BIG, "sent too long a message");
    if (too_long || got == 0 || (got < 0 && errno != EAGAIN)) {
        fd_close(&relay->stream);
        buffer_free(&relay->to_stream);
    }
}

static int serve_once(struct relay *relay, int timeout_ms, struct error *err)
{
    wslay_event_context_ptr socket = relay->socket;
    bool reads_client = wslay_event_want_read(socket) && relay->to_stream.length < BACKLOG;
    bool reads_stream = relay->client < 0 || wslay_event_get_queued_msg_length(socket) < BACKLOG;
    struct pollfd ends[] = {
        {relay->client,
         (reads_client ? POLLIN : 0) | (wslay_event_want_write(socket) ? POLLOUT : 0), 0},
        {relay->stream, (reads_stream ? POLLIN : 0) | (relay->to_stream.length ? POLLOUT : 0), 0},
    };
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        ends[i].fd = ends[i].events ? ends[i].fd : -1; /* else a hang-up would keep waking us */
    if (poll(ends, COUNT_OF(ends), timeout_ms) < 0 && errno != EINTR)
        return error_errno(err, "cannot wait for messages");
    if (ends[1].revents)
        serve_stream(relay, ends[1].revents);
    if (relay->client >= 0)
        serve_client(relay);
    if (relay->client >= 0)
        ping_if_due(relay);
    return 0;
}

int relay_run(const struct relay_rules *rules, int client, int stream, struct buffer *early,
              struct error *err)
{
    static const struct wslay_event_callbacks callbacks = {.recv_callback = read_client,
                                                           .send_callback = write_client,
                                                           .on_msg_recv_callback = on_message};
    struct relay relay = {.rules = rules, .client = client, .stream = stream, .early = early};
    relay.next_ping_ns = clock_monotonic_ns() + (uint64_t)rules->ping_ms * NS_PER_MS;
    if (fd_set_nonblocking(client) || fd_set_nonblocking(stream) ||
        wslay_event_context_server_init(&relay.socket, &callbacks, &relay))
        return error_errno(err, "cannot set up the WebSocket");
    wslay_event_config_set_max_recv_msg_length(relay.socket, rules->max_from_client);
    serve_client(&relay);
    int result = 0;
    while (!result && relay.client >= 0 && relay.stream >= 0 &&
           !wslay_event_get_close_sent(relay.socket))
        result = serve_once(&relay, rules->ping_ms ? rules->ping_ms : -1, err);

    uint64_t end_ns = clock_monotonic_ns() + CLOSING_MS * NS_PER_MS;
    while (!result && (relay.client >= 0 || relay.stream >= 0) && clock_monotonic_ns() < end_ns)
        result = serve_once(&relay, CLOSING_MS, err);
    fd_close(&relay.client);
    fd_close(&relay.stream);
    wslay_event_context_free(relay.socket);
    buffer_free(&relay.to_stream);
    buffer_free(&relay.from_stream);
    return result;
}
