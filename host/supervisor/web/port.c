#include "host/supervisor/web/port.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/socket.h"
#include "base/text.h"
#include "host/supervisor/web/address.h"
#include "host/websocket/messages.h"

#define TOKEN_BYTES 16
#define ACCEPT_RETRY_MS 100
#define MAX_UNADMITTED 16
#define HANDSHAKE_MS 10000

struct web_port {
    const struct web_kind *kind;
    void *owner;
    struct tree *tree;
    int listener;
    struct tcp_address address;
    char *path;
    struct watch *watch;
    struct timer *retry;
    TAILQ_HEAD(, web_client) clients;
};

struct web_client {
    struct web_port *port; /* NULL once it has left */
    struct tcp_address_text address;
    struct child *helper;
    struct channel *channel;
    struct timer *handshake_deadline;
    bool admitted, connected;
    bool awaits_answer; /* that wait cannot be cancelled, so the client is freed after it */
    void *data;
    TAILQ_ENTRY(web_client) link;
};

const struct field web_port_params[] = {{.key = "listen", .kind = FIELD_TEXT}, {0}};

static int record(const struct web_kind *kind, void *owner, const char *what, const char *address,
                  struct error *err)
{
    struct session *session = kind->audited_session(owner);
    AUTO_FREE char *event = alloc_format("%s.%s", kind->name, what);
    if (!session)
        return error_set(err, "the session has ended");
    return session_record(session, event, json_pack("{ss*}", "address", address), err);
}

/* An end cannot be refused, so a record that cannot be written is only reported. */
static void record_end(const struct web_port *port, const char *what, const char *address)
{
    struct error err;
    if (port->kind->audited_session(port->owner) &&
        record(port->kind, port->owner, what, address, &err))
        tree_log(port->tree, "%s", err.text);
}

static void leave(struct web_client *client)
{
    struct web_port *port = client->port;
    if (client->connected && port->kind->left)
        port->kind->left(port->owner, client->data);
    if (client->connected)
        record_end(port, "disconnect", client->address.text);
    TAILQ_REMOVE(&port->clients, client, link);
    client->port = NULL;
    channel_free(client->channel);
    child_release(client->helper);
    timer_free(client->handshake_deadline);
    if (!client->awaits_answer)
        free(client);
}

bool web_client_answer(struct web_client *client, int stream, const char *failure, void *data)
{
    const struct web_port *port = client->port;
    struct error err;
    client->awaits_answer = false;
    if (!port) {
        free(client);
        return false;
    }
    if (stream >= 0 && record(port->kind, port->owner, "connect", client->address.text, &err))
        failure = err.text;
    client->connected = !failure;
    client->data = data;
    if (failure)
        channel_send_data(client->channel, WEB_UNAVAILABLE, 0, failure, strlen(failure));
    else
        channel_send(client->channel,
                     &(struct message){.type = WEB_STREAM, .fds = {stream}, .fd_count = 1});
    return client->connected;
}

const char *web_client_address(const struct web_client *client)
{
    return client->address.text;
}

static void record_denial(const struct web_port *port, enum web_verdict verdict)
{
    static const char *const reasons[WEB_REFUSAL_COUNT] = {
        [WEB_NOT_WEBSOCKET] = "not_websocket",
        [WEB_WRONG_ORIGIN] = "origin",
        [WEB_WRONG_TOKEN] = "token",
        [WEB_WRONG_HOST] = "host",
    };
    struct session *session = port->kind->audited_session(port->owner);
    AUTO_FREE char *event = alloc_format("%s.denied", port->kind->name);
    if (session)
        session_record_denial(session, event, json_pack("{ss}", "reason", reasons[verdict]));
}

static void on_message(void *context, struct message *message)
{
    struct web_client *client = context;
    if (message->type == WEB_ADMITTED && !client->admitted) {
        client->admitted = client->awaits_answer = true;
        timer_stop(client->handshake_deadline);
        client->port->kind->admitted(client->port->owner, client);
    } else if (message->type == WEB_REFUSED && message->id < WEB_REFUSAL_COUNT) {
        record_denial(client->port, message->id);
    } else {
        leave(client);
    }
}

static void on_closed(void *client, UNUSED const char *why)
{
    leave(client);
}

static void on_handshake_deadline(void *client)
{
    leave(client);
}

/* Drops the oldest client that has not shown the token, so that silent connections cannot keep a
 * client out. */
static void make_room(struct web_port *port)
{
    struct web_client *client;
    struct web_client *oldest = NULL;
    size_t unadmitted = 0;
    TAILQ_FOREACH(client, &port->clients, link) {
        if (!client->admitted && unadmitted++ == 0)
            oldest = client;
    }
    if (unadmitted >= MAX_UNADMITTED)
        leave(oldest);
}

static void greet(struct web_port *port, int connection, const struct tcp_address *from)
{
    static const struct channel_ops ops = {.message = on_message, .closed = on_closed};
    struct error err;
    int channel;
    make_room(port);
    struct child *helper =
        tree_start_helper(port->tree, port->kind->helper, NULL, NULL, &channel, &err);
    if (!helper) {
        tree_log(port->tree, "%s", err.text);
        return;
    }
    struct web_client *client = NEW(struct web_client);
    *client =
        (struct web_client){.port = port, .address = tcp_address_show(from), .helper = helper};
    TAILQ_INSERT_TAIL(&port->clients, client, link);
    client->channel = channel_new(port->tree->loop, channel, 0, &ops, client);
    client->handshake_deadline = timer_new(port->tree->loop, on_handshake_deadline, client);
    timer_start(client->handshake_deadline, clock_scaled(HANDSHAKE_MS));
    channel_send(client->channel, &(struct message){.type = WEB_GREET,
                                                    .data = port->path,
                                                    .length = strlen(port->path),
                                                    .fds = {connection},
                                                    .fd_count = 1});
}

static void on_connection(void *context, UNUSED uint32_t events)
{
    struct web_port *port = context;
    struct tcp_address from = {.v6 = {0}};
    AUTO_CLOSE int connection =
        accept4(port->listener, &from.any, &(socklen_t){sizeof(from)}, SOCK_CLOEXEC);
    if (connection >= 0) {
        greet(port, connection, &from);
        return;
    }
    watch_set(port->watch, 0);
    timer_start(port->retry, ACCEPT_RETRY_MS);
}

static void on_retry(void *context)
{
    watch_set(((struct web_port *)context)->watch, EPOLLIN);
}

static int wanted_address(const struct request *request, struct tcp_address *address,
                          struct error *err)
{
    return tcp_address_parse(address, json_text_at(request->params, "listen", ""), err);
}

bool web_port_check(struct request *request)
{
    struct tcp_address address;
    struct error err;
    if (wanted_address(request, &address, &err) == 0)
        return true;
    request_refuse(request, RPC_BAD_PARAMS, "%s", err.text);
    return false;
}

bool web_port_suits(const struct web_port *port, const struct request *request)
{
    struct tcp_address wanted;
    struct error ignored;
    if (!port || !json_object_get(request->params, "listen"))
        return port != NULL;
    if (wanted_address(request, &wanted, &ignored))
        return false;
    if (wanted.v4.sin_port == 0) /* both families keep it in the same place */
        wanted.v4.sin_port = port->address.v4.sin_port;
    return strcmp(tcp_address_show(&wanted).text, tcp_address_show(&port->address).text) == 0;
}

int web_port_open(struct web_port **port, const struct web_kind *kind, void *owner,
                  const struct request *request, struct error *err)
{
    struct tree *tree = request->session->tree;
    struct tcp_address address;
    uint8_t token[TOKEN_BYTES];
    char digits[2 * TOKEN_BYTES + 1];
    if (web_port_suits(*port, request))
        return 0;
    AUTO_CLOSE int listener =
        wanted_address(request, &address, err) ? -1 : tcp_listen(&address, err);
    if (listener < 0 || random_fill(token, sizeof(token), err) ||
        record(kind, owner, "listen", tcp_address_show(&address).text, err))
        return -1;
    web_port_free(port);
    text_hex(digits, token, sizeof(token));
    struct web_port *made = *port = NEW(struct web_port);
    *made = (struct web_port){
        .kind = kind,
        .owner = owner,
        .tree = tree,
        .listener = fd_take(&listener),
        .address = address,
        .path = alloc_format("%s%s%s", kind->before_token, digits, kind->after_token)};
    made->watch = watch_new(tree->loop, made->listener, EPOLLIN, on_connection, made);
    made->retry = timer_new(tree->loop, on_retry, made);
    TAILQ_INIT(&made->clients);
    return 0;
}

json_t *web_port_url(const struct web_port *port, const char *suffix)
{
    json_t *url = json_sprintf("%s://%s%s%s", port->kind->scheme,
                               tcp_address_show(&port->address).text, port->path, suffix);
    return json_pack("{so sb}", "url", url, "loopback",
                     socket_address_is_loopback(&port->address.any));
}

json_t *web_port_inspect(const struct web_port *port)
{
    return json_pack("{ss si}", "address", tcp_address_show(&port->address).text, "clients",
                     (int)web_port_clients(port));
}

size_t web_port_clients(const struct web_port *port)
{
    size_t count = 0;
    for (const struct web_client *client = port ? TAILQ_FIRST(&port->clients) : NULL; client;
         client = TAILQ_NEXT(client, link))
        count += client->admitted;
    return count;
}

void web_port_drop_clients(struct web_port *port)
{
    for (struct web_client *client = port ? TAILQ_FIRST(&port->clients) : NULL, *next; client;
         client = next) {
        next = TAILQ_NEXT(client, link);
        leave(client);
    }
}

void web_port_close(struct web_port **port)
{
    web_port_drop_clients(*port);
    if (*port)
        record_end(*port, "close", NULL);
    web_port_free(port);
}

void web_port_free(struct web_port **port)
{
    struct web_port *old = *port;
    if (!old)
        return;
    web_port_drop_clients(old);
    watch_free(old->watch);
    timer_free(old->retry);
    fd_close(&old->listener);
    free(old->path);
    free(old);
    *port = NULL;
}
