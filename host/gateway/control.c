#include "host/gateway/control.h"

#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "host/gateway/connection.h"
#include "host/gateway/secrets/login.h"

enum {
    REPORT_EVERY_MS = 500
};

struct link {
    struct attachment *attachment;
    int fd;
    struct watch *watch;
    struct timer *report;
    struct gateway_activity reported;
    /* Connections past a limit are reported at most once a tick, however many a guest makes. */
    json_t *refusal;
    json_int_t refusals;
    bool refused_this_tick;
    LIST_ENTRY(link) entry;
};

struct control {
    struct gateway *gateway;
    int fd;
    struct loop *loop;
    struct buffer storage;
    LIST_HEAD(, link) links;
    int outcome; /* 1 while running; then what control_run() returns */
    struct error *err;
};

static void report_refusals(struct link *link)
{
    link->refused_this_tick = link->refusal;
    if (!link->refusal)
        return;
    if (link->refusals > 1)
        json_object_set_new(link->refusal, "count", json_integer(link->refusals));
    supervisor_tell(link->attachment->gateway->supervisor, link->refusal);
    json_decref(link->refusal);
    link->refusal = NULL;
    link->refusals = 0;
}

static void report_activity(void *context)
{
    struct link *link = context;
    struct attachment *attachment = link->attachment;
    /* Read the connection count first, so that the byte counts include every closed connection. */
    struct gateway_activity now = {.connections = attachment->connections};
    now.requests = attachment->requests;
    now.bytes_sent = attachment->traffic.read;
    now.bytes_received = attachment->traffic.written;
    if (memcmp(&now, &link->reported, sizeof(now)) != 0)
        supervisor_send(attachment->gateway->supervisor, GATEWAY_ACTIVITY, attachment->number, &now,
                        sizeof(now));
    link->reported = now;
    report_refusals(link);
    if (now.connections > 0 || link->refused_this_tick)
        timer_start(link->report, REPORT_EVERY_MS);
}

static void note_refusal(struct link *link, uint16_t port, const char *reason, const char *detail)
{
    json_decref(link->refusal);
    link->refusal = json_pack("{sIsssissss}", "session", (json_int_t)link->attachment->number,
                              "event", "denied", "port", port, "reason", reason, "detail", detail);
    link->refusals++;
    if (!link->refused_this_tick)
        report_refusals(link);
    if (!timer_running(link->report))
        timer_start(link->report, REPORT_EVERY_MS);
}

static void stop_listening(struct link *link)
{
    watch_free(link->watch);
    link->watch = NULL;
    fd_close(&link->fd);
}

/* A compromised gateway could connect an unconnected socket to any path, so accept none. */
static bool is_connected_unix_stream(int fd)
{
    struct sockaddr_storage peer = {0};
    int type = 0;
    return getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) == 0 &&
           peer.ss_family == AF_UNIX &&
           getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) == 0 &&
           type == SOCK_STREAM;
}

static void start_connection(struct link *link, int *fd, uint16_t port)
{
    struct error err;
    if (attachment_open_connection(link->attachment, &err)) {
        note_refusal(link, port, "limit", err.text);
        return;
    }
    if (!timer_running(link->report))
        report_activity(link);
    if (connection_start(link->attachment, fd_take(fd), port, &err))
        note_refusal(link, port, "limit", err.text);
}

static void on_link_ready(void *context, uint32_t events UNUSED)
{
    struct link *link = context;
    struct gateway_connection packet = {0};
    AUTO_CLOSE int fd = -1;
    size_t fd_count = 1;
    ssize_t got =
        socket_receive(link->fd, &packet, sizeof(packet), &fd, &fd_count, MSG_DONTWAIT | MSG_TRUNC);
    if (got < 0 && errno == EAGAIN)
        return;
    if (got < 0 && errno == EMFILE) {
        note_refusal(link, packet.port, "limit", "the gateway has no room for its descriptors");
    } else if (got <= 0) {
        stop_listening(link);
    } else if (got != sizeof(packet) || !is_connected_unix_stream(fd)) {
        note_refusal(link, 0, "link", "carrel-net sent something other than a connection");
        stop_listening(link);
    } else {
        start_connection(link, &fd, packet.port);
    }
}

static struct link *find_link(const struct control *control, uint32_t number)
{
    struct link *link;
    LIST_FOREACH(link, &control->links, entry) {
        if (link->attachment->number == number)
            break;
    }
    return link;
}

static void detach(struct link *link)
{
    if (!link)
        return;
    LIST_REMOVE(link, entry);
    report_refusals(link);
    stop_listening(link);
    timer_free(link->report);
    attachment_detach(link->attachment);
    free(link);
}

static int attach(struct control *control, struct message *message, struct error *err)
{
    struct gateway_attach settings;
    if (!message_copy(message, &settings, sizeof(settings)) || message->fd_count != 1)
        return error_set(err, "a request to attach a session is malformed");
    detach(find_link(control, message->id));
    struct attachment *attachment =
        attachment_new(control->gateway, message->id, settings.read_only, err);
    if (!attachment)
        return -1;
    struct link *link = NEW(struct link);
    link->attachment = attachment;
    link->fd = fd_take(&message->fds[0]);
    link->watch = watch_new(control->loop, link->fd, EPOLLIN, on_link_ready, link);
    link->report = timer_new(control->loop, report_activity, link);
    LIST_INSERT_HEAD(&control->links, link, entry);
    return 0;
}

static void promote(struct control *control, uint32_t number)
{
    struct link *link = find_link(control, number);
    if (link)
        link->attachment->read_only = false;
    supervisor_send(control->gateway->supervisor, GATEWAY_PROMOTED, number, NULL, 0);
}

static int set_secret(struct gateway *gateway, const struct message *message, struct error *err)
{
    AUTO_FREE char *text = alloc_zeroed(message->length + 1, 1);
    memcpy(text, message->data, message->length);
    size_t name_length = strlen(text);
    if (name_length == message->length)
        return error_set(err, "a secret came without a name");
    vault_set(gateway->vault, text, text + name_length + 1);
    return 0;
}

static int pass_login(struct gateway *gateway, const struct message *message, struct error *err)
{
    bool imports = message->type == GATEWAY_IMPORT;
    AUTO_JSON json_t *login = json_parse(message->data, message->length, err);
    if (!login)
        return error_set(err, "a login's cookies are malformed");
    AUTO_JSON json_t *answer = (imports ? login_import : login_export)(gateway->jar, login);
    if (imports && gateway_save(gateway, err))
        return -1;
    AUTO_BUFFER struct buffer text = {0};
    json_append(&text, answer);
    /* An empty answer fails only its own request. */
    supervisor_send(gateway->supervisor, GATEWAY_ANSWER, message->id, text.data,
                    text.length <= GATEWAY_MAX_MESSAGE ? text.length : 0);
    return 0;
}

static int obey(struct control *control, struct message *message, struct error *err)
{
    switch (message->type) {
    case GATEWAY_SECRET:
        return set_secret(control->gateway, message, err);
    case GATEWAY_EXPORT:
    case GATEWAY_IMPORT:
        return pass_login(control->gateway, message, err);
    case GATEWAY_ATTACH:
        return attach(control, message, err);
    case GATEWAY_PROMOTE:
        promote(control, message->id);
        return 0;
    case GATEWAY_HOLD_ALL:
        jar_hold_all(control->gateway->jar);
        return 0;
    case GATEWAY_DETACH:
        detach(find_link(control, message->id));
        return 0;
    case GATEWAY_RECORDED:
    case GATEWAY_NOT_RECORDED:
        supervisor_answered(control->gateway->supervisor, message->id,
                            message->type == GATEWAY_RECORDED);
        return 0;
    default:
        return error_set(err, "the gateway did not expect a message of type %u", message->type);
    }
}

static void on_channel_ready(void *context, uint32_t events UNUSED)
{
    struct control *control = context;
    struct message message;
    control->outcome = message_receive(control->fd, GATEWAY_MAX_MESSAGE, &control->storage,
                                       &message, control->err);
    if (control->outcome > 0 && obey(control, &message, control->err))
        control->outcome = -1;
    for (size_t i = 0; i < message.fd_count; i++)
        fd_close(&message.fds[i]);
}

int control_run(struct gateway *gateway, struct loop *loop, int fd, struct error *err)
{
    struct control control = {.gateway = gateway, .fd = fd, .loop = loop, .outcome = 1, .err = err};
    struct watch *watch = watch_new(loop, fd, EPOLLIN, on_channel_ready, &control);
    while (control.outcome > 0)
        loop_run_once(loop, -1);
    for (struct link *link = LIST_FIRST(&control.links), *next; link; link = next) {
        next = LIST_NEXT(link, entry);
        detach(link);
    }
    watch_free(watch);
    buffer_free(&control.storage);
    return control.outcome;
}
