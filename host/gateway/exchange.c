#include "host/gateway/exchange.h"

#include <string.h>

#include "host/gateway/admit.h"
#include "host/gateway/body_check.h"
#include "host/gateway/dial.h"
#include "host/gateway/report.h"
#include "host/gateway/response.h"
#include "host/gateway/secrets/inject.h"
#include "host/gateway/tls/failure.h"
#include "host/gateway/tunnel.h"

/* One request and its response. A step that fails returns -1: with connection->refusal set if the
 * guest is to be told why, and without if the connection is only to be closed. */
struct exchange {
    struct connection *connection;
    struct http_reader request;
    bool guest_may_retry, request_sent;
    struct body_check check;
    struct aws_chunks chunks;
    struct echo echo;
    struct response response;
};

static int read_request(struct exchange *exchange)
{
    struct error err;
    struct stream *guest = &exchange->connection->guest;
    if (http_read(&exchange->request, &guest->input, false, &err) == 0)
        return guest->ended && !exchange->request.complete ? -1 : 0;
    if (guest->tls)
        return tls_refuse_request(exchange->connection, &err);
    return refuse(exchange->connection, REFUSED_PROTOCOL, "not a valid HTTP request: %s", err.text);
}

/* Anything that a server sends between requests means that it is closing the connection. */
static void drop_stale_server(struct connection *connection)
{
    const struct stream *server = &connection->server;
    if (server->ended || server->unwritable || server->input.length > 0)
        stream_close(&connection->server);
}

static int await_head(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    uint64_t deadline = connection_deadline(connection, TIMEOUT_REQUEST);
    for (;;) {
        drop_stale_server(connection);
        /* A guest that sends requests and reads no answers must not make them pile up. */
        if (!stream_is_full(&connection->guest) && read_request(exchange))
            return -1;
        if (exchange->request.has_head)
            return 0;
        if (connection_wait_until(connection, deadline))
            return -1;
    }
}

static void say_continue(struct connection *connection)
{
    static const char head[] = "HTTP/1.1 100 Continue\r\n\r\n";
    stream_write(&connection->guest, head, strlen(head));
}

static int gather_body(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    struct http_reader *request = &exchange->request;
    if (body_check_begin(&exchange->check, connection, &request->head))
        return -1;
    if (!exchange->check.wanted && !inject_needs_body(connection, &request->head))
        return 0;
    if (http_lists(&request->head, "Expect", "100-continue")) {
        http_remove(&request->head, "Expect");
        say_continue(connection);
    }
    while (!request->complete && request->body.length <= INJECT_MAX_BODY) {
        if (connection_wait(connection) || read_request(exchange))
            return -1;
    }
    return body_check_run(&exchange->check, connection, request, 0);
}

/* If a connection breaks before any answer, as each does at a suspension or a fork, Chromium sends
 * the request again, whatever its method. An interim answer stops that. Such a request then must
 * not go to a server that may just be closing an idle connection. */
static bool is_browsers_write(const struct http_head *head)
{
    return http_get(head, "Origin") && !head->is_1_0 && request_is_write(head) &&
           !request_is_websocket(head);
}

static int reach_server(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    bool once_only = is_browsers_write(&exchange->request.head);
    drop_stale_server(connection);
    if (once_only && connection_ms_until(connection, connection->server_is_fresh_until) == 0)
        stream_close(&connection->server);
    if (once_only)
        say_continue(connection);
    exchange->guest_may_retry = connection->server.fd >= 0 && !once_only;
    if (connection->server.fd >= 0)
        return 0;
    return dial(connection, connection->guest.tls ? DIAL_TLS_OPENED : DIAL_HTTP);
}

static int record_request(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    if (!connection->route.inspect && !request_is_write(&exchange->request.head))
        return 0;
    return record(connection, "request", json_object());
}

static int pass_request_body(struct exchange *exchange)
{
    struct http_reader *request = &exchange->request;
    struct stream *server = &exchange->connection->server;
    if (exchange->request_sent || stream_is_full(server))
        return 0;
    size_t checked = request->body.length;
    if (read_request(exchange) ||
        body_check_run(&exchange->check, exchange->connection, request, checked))
        return -1;
    struct error err;
    AUTO_BUFFER struct buffer signed_afresh = {0};
    struct buffer *piece = exchange->chunks.wanted ? &signed_afresh : &request->body;
    if (exchange->chunks.wanted &&
        aws_chunks_run(&exchange->chunks, &request->body, request->complete, piece, &err))
        return refuse(exchange->connection, REFUSED_SIGNING, "cannot sign the request: %s",
                      err.text);
    stream_write_body(server, &request->head, piece, request->complete);
    exchange->request_sent = request->complete;
    return 0;
}

static int pass_response(struct exchange *exchange)
{
    struct error err;
    if (response_advance(&exchange->response, &err) == 0)
        return 0;
    /* The server closed an idle connection just as it was used. Clients know what to do when that
     * happens to them, and only they know whether the request may be repeated. */
    if (exchange->guest_may_retry && !exchange->response.heard)
        return -1;
    if (exchange->connection->server.tls && !exchange->response.reader.has_head)
        return tls_refuse_answer(exchange->connection, &err);
    return refuse(exchange->connection, REFUSED_BAD_RESPONSE, "the server's answer: %s", err.text);
}

/* If a connection closes after an interim response, Chromium reports an empty 200. So send an
 * error. */
static int give_up_waiting(struct exchange *exchange)
{
    if (exchange->response.head_sent || !is_browsers_write(&exchange->request.head))
        return -1;
    return refuse(exchange->connection, REFUSED_BAD_RESPONSE, "no answer came in time");
}

static int relay(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    AUTO_BUFFER struct buffer head = {0};
    http_write_head(&head, &exchange->request.head);
    stream_write_buffer(&connection->server, &head);
    for (;;) {
        if (pass_request_body(exchange) || pass_response(exchange))
            return -1;
        if (exchange->response.done)
            return 0;
        if (connection->guest.unwritable)
            return -1;
        if (response_wait(&exchange->response))
            return give_up_waiting(exchange);
    }
}

static int forward(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    struct http_reader *request = &exchange->request;
    response_init(&exchange->response, connection, request, &exchange->echo);
    connection->attachment->requests++;
    bool failed = admit_request(connection, &request->head) || gather_body(exchange) ||
                  reach_server(exchange) || record_request(exchange) ||
                  inject_credentials(connection, request, &exchange->echo, &exchange->chunks) ||
                  relay(exchange);
    connection->attachment->requests--;
    return failed ? -1 : 0;
}

static void send_refusal(struct exchange *exchange)
{
    const struct refusal *refusal = exchange->connection->refusal;
    const char *method = exchange->request.head.method;
    AUTO_BUFFER struct buffer body = {0};
    AUTO_BUFFER struct buffer text = {0};
    buffer_format(&body, "carrel: %s\n", refusal->message);
    buffer_format(&text,
                  "HTTP/1.1 %d Refused by Carrel\r\n"
                  "Carrel-Refused: %s\r\n"
                  "Content-Type: text/plain\r\n"
                  "Content-Length: %zu\r\n"
                  "Cache-Control: no-store\r\n"
                  "Connection: close\r\n\r\n",
                  refusal->status, refusal->reason, body.length);
    if (!method || strcmp(method, "HEAD") != 0)
        buffer_append(&text, body.data, body.length);
    stream_write_buffer(&exchange->connection->guest, &text);
}

/* Returns whether another request may follow. */
static bool run_exchange(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    const struct response *response = &exchange->response;
    if (await_head(exchange) || forward(exchange)) {
        if (connection->refusal && !response->head_sent)
            send_refusal(exchange);
        return false;
    }
    tls_note_status(connection, response->reader.head.status);
    if (response->upgraded) {
        tunnel_run(connection, echo_is_possible(&exchange->echo) ? &exchange->echo : NULL);
        return false;
    }
    if (!response->keeps_server || !exchange->request_sent || connection->server.output.length > 0)
        stream_close(&connection->server);
    connection->server_is_fresh_until = connection_deadline(connection, TIMEOUT_FRESH);
    return response->keeps_guest;
}

void exchanges_serve(struct connection *connection)
{
    for (bool more = true; more;) {
        struct exchange exchange = {.connection = connection, .echo = {.connection = connection}};
        http_reader_init(&exchange.request, HTTP_EXPECT_REQUEST);
        more = run_exchange(&exchange);
        response_free(&exchange.response);
        echo_free(&exchange.echo);
        body_check_free(&exchange.check);
        http_reader_free(&exchange.request);
        free(connection->path);
        connection->path = NULL;
    }
}
