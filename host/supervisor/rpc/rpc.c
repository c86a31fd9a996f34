#include "host/supervisor/rpc/rpc.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/clock.h"

#define MAX_UNREAD_OUTPUT MIB
#define FAREWELL_MS 200
#define ACCEPT_RETRY_MS 100
#define BYTES_PER_VALUE 128 /* about what jansson allocates */

/* The answers to one line, which go out together. */
struct exchange {
    bool is_batch;
    struct buffer answers; /* of a batch, each after a '[' or a comma */
    size_t waiting;
    size_t weight; /* the memory that the line takes once parsed */
};

struct call {
    struct rpc_call shown; /* first */
    struct client *client; /* NULL once it has gone */
    struct exchange *exchange;
    json_t *request;
    unsigned holds;
    json_t *withheld;     /* the error that replaces the answer */
    const char *held_key; /* NULL until it has an answer to keep back */
    json_t *held_body;
    LIST_ENTRY(call) link;
};

struct client {
    struct rpc_server *server;
    uint64_t number;
    int fd;
    struct watch *watch;
    struct timer *later;
    struct buffer input, output;
    size_t scanned; /* how much of the input holds no newline */
    int fds[RPC_MAX_FDS];
    size_t fd_count;
    LIST_HEAD(, call) calls;
    size_t pending;
    size_t held; /* by its exchanges: their weights and their answers */
    bool input_ended, broken;
    LIST_ENTRY(client) link;
};

struct rpc_server {
    struct loop *loop;
    int fd;
    struct watch *watch;
    struct timer *retry;
    void (*handle)(void *context, struct rpc_call *call);
    void *context;
    LIST_HEAD(, client) clients;
    size_t client_count, max_clients;
    uint64_t clients_seen;
    size_t max_bytes; /* 0 if its clients are trusted */
    bool keeps_spare;
    int spare;
};

static void flush(struct client *client)
{
    if (client->output.length == 0)
        return;
    ssize_t put = socket_send(client->fd, client->output.data, client->output.length, NULL, 0, 0);
    if (put > 0)
        buffer_consume(&client->output, (size_t)put);
    else if (errno != EAGAIN)
        client->broken = true;
    if (client->output.length == 0 || client->broken)
        buffer_free(&client->output);
}

static void send_line(struct client *client, const json_t *message)
{
    if (client->broken)
        return;
    json_append(&client->output, message);
    buffer_append(&client->output, "\n", 1);
    flush(client);
}

static json_t *error_body(enum rpc_code code, const char *message)
{
    return json_pack("{si so}", "code", code, "message", json_from_bytes(message, strlen(message)));
}

static void refuse_line(struct client *client, enum rpc_code code, const char *message)
{
    AUTO_JSON json_t *answer =
        json_pack("{ss sn so}", "jsonrpc", "2.0", "id", "error", error_body(code, message));
    send_line(client, answer);
}

/* It still gets the answers to its earlier lines. */
static void refuse_input(struct client *client, enum rpc_code code, const char *message)
{
    refuse_line(client, code, message);
    client->input_ended = true;
    client->scanned = 0;
    buffer_free(&client->input);
}

static size_t memory_of(const struct client *client)
{
    return client->broken ? 0 : client->input.length + client->held + client->output.length;
}

static void keep_within_memory(const struct rpc_server *server)
{
    if (!server->max_bytes)
        return;
    size_t total = 0;
    struct client *client;
    struct client *largest = LIST_FIRST(&server->clients);
    LIST_FOREACH(client, &server->clients, link) {
        total += memory_of(client);
        largest = memory_of(client) > memory_of(largest) ? client : largest;
    }
    if (total <= server->max_bytes)
        return;
    struct error why;
    error_set(&why, "this socket's requests and unread answers take over %llu MiB of memory",
              server->max_bytes / MIB);
    refuse_line(largest, RPC_FAILED, why.text);
    largest->broken = true;
    timer_start(largest->later, 0);
}

static void add_to_batch(struct exchange *exchange, struct client *client, const json_t *message)
{
    size_t before = exchange->answers.length;
    buffer_append(&exchange->answers, before ? "," : "[", 1);
    json_append(&exchange->answers, message);
    client->held += exchange->answers.length - before;
}

static void leave_exchange(struct exchange *exchange, struct client *client)
{
    if (--exchange->waiting > 0)
        return;
    if (client)
        client->held -= exchange->weight + exchange->answers.length;
    if (client && !client->broken && exchange->answers.length > 0) {
        buffer_append(&client->output, exchange->answers.data, exchange->answers.length);
        buffer_append(&client->output, "]\n", 2);
        flush(client);
    }
    buffer_free(&exchange->answers);
    free(exchange);
}

static void send_answer(struct call *call, const char *key, json_t *body)
{
    struct client *client = call->client;
    json_t *id = json_object_get(call->request, "id");
    AUTO_JSON json_t *message = json_pack("{ss sO? so?}", "jsonrpc", "2.0", "id", id, key, body);
    /* A notification gets no answer, but what is not even a request does. */
    bool wanted = client && !client->broken && (id || !call->shown.method);
    if (wanted && call->exchange->is_batch)
        add_to_batch(call->exchange, client, message);
    else if (wanted)
        send_line(client, message);
    leave_exchange(call->exchange, client);
    if (client) {
        LIST_REMOVE(call, link);
        client->pending--;
        keep_within_memory(client->server);
        timer_start(client->later, 0);
    }
    for (size_t i = 0; i < call->shown.fd_count; i++)
        fd_close(&call->shown.fds[i]);
    json_decref(call->shown.params);
    json_decref(call->request);
    free(call);
}

static void answer(struct call *call, const char *key, json_t *body)
{
    if (call->holds > 0) {
        call->held_key = key;
        call->held_body = body;
        call->shown.abandoned = NULL;
    } else if (call->withheld) {
        json_decref(body);
        send_answer(call, "error", call->withheld);
    } else {
        send_answer(call, key, body);
    }
}

void rpc_hold(struct rpc_call *call)
{
    ((struct call *)call)->holds++;
}

void rpc_release(struct rpc_call *call, const char *failure)
{
    struct call *held = (struct call *)call;
    if (failure && !held->withheld)
        held->withheld = error_body(RPC_FAILED, failure);
    if (--held->holds == 0 && held->held_key)
        answer(held, held->held_key, held->held_body);
}

void rpc_reply(struct rpc_call *call, json_t *result)
{
    answer((struct call *)call, "result", result);
}

void rpc_fail(struct rpc_call *call, enum rpc_code code, const char *message)
{
    answer((struct call *)call, "error", error_body(code, message));
}

static void start_call(struct client *client, struct exchange *exchange, json_t *request)
{
    struct call *call = NEW(struct call);
    *call = (struct call){.client = client, .exchange = exchange, .request = json_incref(request)};
    LIST_INSERT_HEAD(&client->calls, call, link);
    client->pending++;
    exchange->waiting++;

    json_t *params = json_object_get(request, "params");
    struct rpc_call *shown = &call->shown;
    shown->client = client->number;
    shown->wants_answer = json_object_get(request, "id") != NULL;
    shown->params = json_is_object(params) ? json_incref(params) : json_object();
    memcpy(shown->fds, client->fds, sizeof(client->fds));
    shown->fd_count = client->fd_count;
    client->fd_count = 0;
    if (strcmp(json_text_at(request, "jsonrpc", ""), "2.0") == 0)
        shown->method = json_text_at(request, "method", NULL);

    bool is_empty =
        !params || json_is_null(params) || (json_is_array(params) && !json_array_size(params));
    if (!shown->method)
        rpc_fail(shown, RPC_INVALID_REQUEST, "a request needs \"jsonrpc\": \"2.0\" and a method");
    else if (!is_empty && !json_is_object(params))
        rpc_fail(shown, RPC_BAD_PARAMS, "params must be an object");
    else
        client->server->handle(client->server->context, shown);
}

/* A line of empty lists grows fortyfold when it is parsed, so its cost is estimated before
 * parsing. */
static size_t weight_of(const char *line, size_t length)
{
    size_t values = 0;
    for (size_t i = 0; i < length; i++)
        values += line[i] == ',' || line[i] == ':' || line[i] == '[' || line[i] == '{';
    return length + values * BYTES_PER_VALUE;
}

static void start_calls(struct client *client, struct exchange *exchange, const char *line,
                        size_t length)
{
    struct error err;
    AUTO_JSON json_t *message = json_parse(line, length, &err);
    exchange->is_batch = json_is_array(message);
    size_t count = exchange->is_batch ? json_array_size(message) : 1;
    if (!message) {
        refuse_line(client, RPC_PARSE_ERROR, err.text);
        return;
    }
    if (count == 0 || count > RPC_MAX_PENDING) {
        error_set(&err, "a batch holds 1 to %d requests", RPC_MAX_PENDING);
        refuse_line(client, RPC_INVALID_REQUEST, err.text);
        return;
    }
    for (size_t i = 0; i < count; i++)
        start_call(client, exchange, exchange->is_batch ? json_array_get(message, i) : message);
}

static void handle_line(struct client *client, const char *line, size_t length)
{
    while (length > 0 && strchr(" \t\r", line[length - 1]))
        length--;
    if (length == 0)
        return;
    struct exchange *exchange = NEW(struct exchange);
    *exchange = (struct exchange){.waiting = 1, .weight = weight_of(line, length)};
    client->held += exchange->weight;
    keep_within_memory(client->server);
    if (!client->broken)
        start_calls(client, exchange, line, length);
    leave_exchange(exchange, client);
}

static bool has_room(const struct client *client)
{
    return client->pending < RPC_MAX_PENDING && client->output.length < MAX_UNREAD_OUTPUT &&
           !client->broken;
}

static void handle_lines(struct client *client)
{
    struct buffer *input = &client->input;
    while (has_room(client) && input->length > client->scanned) {
        const uint8_t *end =
            memchr(input->data + client->scanned, '\n', input->length - client->scanned);
        client->scanned = end ? (size_t)(end - input->data) : input->length;
        if (client->scanned > RPC_MAX_LINE) {
            refuse_input(client, RPC_INVALID_REQUEST, "a line is longer than 8 MiB");
        } else if (end) {
            handle_line(client, (char *)input->data, client->scanned);
            buffer_consume(input, client->scanned + 1);
            client->scanned = 0;
        }
    }
    if (input->length == 0)
        buffer_free(input);
}

static void receive(struct client *client)
{
    bool trusted = !client->server->max_bytes;
    size_t count = trusted ? RPC_MAX_FDS - client->fd_count : 0;
    ssize_t got = socket_receive(client->fd, buffer_reserve(&client->input, 64 * KIB), 64 * KIB,
                                 client->fds + client->fd_count, &count, 0);
    client->fd_count += count;
    if (got > 0) {
        client->input.length += (size_t)got;
        keep_within_memory(client->server);
    } else if (got == 0) {
        buffer_append(&client->input, "\n", 1);
        client->input_ended = true;
    } else if (errno == EMFILE) {
        refuse_input(client, RPC_FAILED,
                     trusted ? "the supervisor cannot take the streams: Too many open files"
                             : "this socket takes no descriptors");
    } else if (errno != EAGAIN) {
        client->broken = true;
    }
}

static void refill_spare(struct rpc_server *server)
{
    if (server->keeps_spare && server->spare < 0)
        server->spare = fcntl(server->fd, F_DUPFD_CLOEXEC, 0);
}

static void client_free(struct client *client)
{
    struct call *call;
    while ((call = LIST_FIRST(&client->calls))) {
        LIST_REMOVE(call, link);
        call->client = NULL;
        call->shown.client_gone = true;
        if (call->shown.abandoned)
            call->shown.abandoned(call->shown.context);
    }
    LIST_REMOVE(client, link);
    client->server->client_count--;
    if (client->server->watch)
        watch_set(client->server->watch, EPOLLIN);
    watch_free(client->watch);
    timer_free(client->later);
    fd_close(&client->fd);
    for (size_t i = 0; i < client->fd_count; i++)
        fd_close(&client->fds[i]);
    refill_spare(client->server);
    buffer_free(&client->input);
    buffer_free(&client->output);
    free(client);
}

static void on_client(void *context, uint32_t events)
{
    struct client *client = context;
    flush(client);
    if (events & EPOLLIN)
        receive(client);
    else if (events & (EPOLLHUP | EPOLLERR))
        client->broken = true;
    handle_lines(client);

    /* A client that has only stopped writing still gets its answers. */
    bool finished = client->input_ended && !client->pending && !client->output.length;
    if (client->broken || finished)
        client_free(client);
    else
        watch_set(client->watch, EPOLLHUP | (client->output.length ? EPOLLOUT : 0) |
                                     (has_room(client) && !client->input_ended ? EPOLLIN : 0));
}

static void on_client_later(void *context)
{
    on_client(context, 0);
}

static void add_client(struct rpc_server *server, int fd)
{
    struct client *client = NEW(struct client);
    *client = (struct client){.server = server, .number = ++server->clients_seen, .fd = fd};
    client->watch = watch_new(server->loop, fd, EPOLLIN, on_client, client);
    client->later = timer_new(server->loop, on_client_later, client);
    LIST_INSERT_HEAD(&server->clients, client, link);
    server->client_count++;
}

static void on_listener(void *context, UNUSED uint32_t events)
{
    struct rpc_server *server = context;
    int fd = accept4(server->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 && errno == EMFILE && server->spare >= 0) {
        fd_close(&server->spare);
        fd = accept4(server->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    }
    if (fd < 0) {
        /* Out of descriptors, most likely; the listener would stay ready and spin. */
        watch_set(server->watch, 0);
        timer_start(server->retry, ACCEPT_RETRY_MS);
        return;
    }
    add_client(server, fd);
    if (server->client_count >= server->max_clients)
        watch_set(server->watch, 0);
}

static void on_retry(void *context)
{
    struct rpc_server *server = context;
    watch_set(server->watch, EPOLLIN);
}

struct rpc_server *rpc_listen(struct loop *loop, const char *path, size_t max_clients,
                              void (*handle)(void *context, struct rpc_call *call), void *context,
                              struct error *err)
{
    int fd = socket_listen(path, err);
    if (fd < 0)
        return NULL;
    struct rpc_server *server = NEW(struct rpc_server);
    *server = (struct rpc_server){.loop = loop,
                                  .fd = fd,
                                  .handle = handle,
                                  .context = context,
                                  .max_clients = max_clients,
                                  .spare = -1};
    server->watch = watch_new(loop, fd, EPOLLIN, on_listener, server);
    server->retry = timer_new(loop, on_retry, server);
    return server;
}

struct rpc_server *rpc_serve_stream(struct loop *loop, int fd,
                                    void (*handle)(void *context, struct rpc_call *call),
                                    void *context)
{
    struct rpc_server *server = NEW(struct rpc_server);
    *server = (struct rpc_server){
        .loop = loop, .fd = -1, .handle = handle, .context = context, .spare = -1};
    add_client(server, fd);
    return server;
}

void rpc_distrust(struct rpc_server *server, size_t max_bytes)
{
    server->max_bytes = max_bytes;
}

void rpc_keep_spare(struct rpc_server *server)
{
    server->keeps_spare = true;
    refill_spare(server);
}

void rpc_server_free(struct rpc_server *server)
{
    if (!server)
        return;
    uint64_t deadline = clock_monotonic_ns() + clock_scaled(FAREWELL_MS * NS_PER_MS);
    for (struct client *client = LIST_FIRST(&server->clients), *next; client; client = next) {
        next = LIST_NEXT(client, link);
        while (client->output.length > 0 && !client->broken && clock_monotonic_ns() < deadline) {
            poll(&(struct pollfd){.fd = client->fd, .events = POLLOUT}, 1, 10);
            flush(client);
        }
        client_free(client);
    }
    watch_free(server->watch);
    timer_free(server->retry);
    fd_close(&server->spare);
    fd_close(&server->fd);
    free(server);
}
