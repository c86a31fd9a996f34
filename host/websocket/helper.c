#include "host/websocket/helper.h"

#include <signal.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/confine.h"
#include "base/file.h"
#include "base/log.h"
#include "host/websocket/handshake.h"

struct visit {
    const struct web_service *service;
    int channel, client;
    struct http_reader reader;
    struct buffer rest, response;
};

/* Leaves the message's data in *text, to be freed, and its descriptor or -1 in *fd. */
static int receive_from_supervisor(int channel, char **text, int *fd, struct error *err)
{
    AUTO_BUFFER struct buffer storage = {0};
    struct message message;
    int got = message_receive(channel, WEB_MAX_MESSAGE, &storage, &message, err);
    if (got <= 0)
        return got < 0 ? -1 : error_set(err, "the supervisor hung up");
    *text = alloc_format("%.*s", (int)message.length, message.length ? (char *)message.data : "");
    *fd = message.fd_count == 1 ? message.fds[0] : -1;
    return 0;
}

/* A client that has gone is noticed on reading. */
static void respond(const struct visit *visit)
{
    fd_write_all(visit->client, visit->response.data, visit->response.length);
}

static enum web_verdict judge(struct visit *visit, const char *path)
{
    if (handshake_read(&visit->reader, visit->client, &visit->rest))
        return visit->service->judge(&visit->reader.head, path, &visit->response);
    /* A browser opens connections that it may never use. */
    if (!visit->reader.started && visit->rest.length == 0)
        return WEB_SERVED;
    handshake_refuse(HTTP_STATUS_BAD_REQUEST,
                     "this address takes only WebSocket connections and plain HTTP",
                     &visit->response);
    return WEB_NOT_WEBSOCKET;
}

static int welcome(struct visit *visit, struct error *err)
{
    AUTO_FREE char *failure = NULL;
    int stream = -1;
    if (message_send(visit->channel, &(struct message){.type = WEB_ADMITTED}, err) ||
        receive_from_supervisor(visit->channel, &failure, &stream, err))
        return -1;
    if (stream < 0)
        handshake_refuse(HTTP_STATUS_SERVICE_UNAVAILABLE, failure, &visit->response);
    else
        handshake_accept(&visit->reader.head, &visit->response);
    respond(visit);
    if (stream < 0)
        return 0;
    return relay_run(&visit->service->relay, fd_take(&visit->client), stream, &visit->rest, err);
}

static int serve(struct visit *visit, struct error *err)
{
    AUTO_FREE char *path = NULL;
    if (receive_from_supervisor(visit->channel, &path, &visit->client, err))
        return -1;
    enum web_verdict verdict = judge(visit, path);
    if (verdict == WEB_WELCOME)
        return welcome(visit, err);
    if (verdict != WEB_SERVED &&
        message_send(visit->channel, &(struct message){.type = WEB_REFUSED, .id = verdict}, err))
        return -1;
    respond(visit);
    return 0;
}

int helper_serve(const struct web_service *service, int channel, struct error *err)
{
    struct visit visit = {.service = service, .channel = channel, .client = -1};
    http_reader_init(&visit.reader, HTTP_EXPECT_REQUEST);
    int result = serve(&visit, err);
    fd_close(&visit.client);
    http_reader_free(&visit.reader);
    buffer_free(&visit.rest);
    buffer_free(&visit.response);
    return result;
}

int helper_main(const struct web_service *service)
{
    struct error err;
    signal(SIGPIPE, SIG_IGN);
    handshake_prepare();
    bool failed = confine_privileges(&err) || confine_syscalls(NULL, 0, CONFINE_EPERM, &err) ||
                  helper_serve(service, WEB_CHANNEL_FD, &err);
    if (failed)
        log_line("%s", err.text);
    return failed;
}
