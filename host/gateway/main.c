/* carrel-gateway: the only way out of a fork tree, and the only holder of its real credentials.
 *
 * Each guest connection gets a thread, and passes through these files in order:
 *
 *   connection   is it TLS or HTTP, and must the TLS be opened?
 *   exchange     for each request:
 *     admit        do the rules allow it?
 *     dial         resolve the name, check the address, connect, verify the server
 *     inject       put in credentials and held cookies
 *     response     keep cookies, and turn echoed secrets back
 *   tunnel       bytes both ways, for TLS that is passed through and for WebSockets */
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "host/gateway/control.h"
#include "host/gateway/sandbox.h"
#include "host/gateway/spares.h"

/* Returns 1, or 0 if the supervisor hung up first. */
static int await_start(struct gateway *gateway, struct error *err)
{
    AUTO_BUFFER struct buffer storage = {0};
    AUTO_BUFFER struct buffer saved = {0};
    struct message message;
    int got = message_receive(GATEWAY_CHANNEL_FD, GATEWAY_MAX_MESSAGE, &storage, &message, err);
    if (got > 0 && message.type == GATEWAY_RESTORE) {
        buffer_append(&saved, message.data, message.length);
        got = message_receive(GATEWAY_CHANNEL_FD, GATEWAY_MAX_MESSAGE, &storage, &message, err);
    }
    if (got <= 0)
        return got;
    if (message.type != GATEWAY_START)
        return error_set(err, "the gateway got a message of type %u before its settings",
                         message.type);
    if (gateway_start(gateway, &message, &saved, err))
        return -1;
    spares_send(gateway, message.id);
    return 1;
}

static int serve(struct gateway *gateway, struct loop *loop, struct error *err)
{
    int started = await_start(gateway, err);
    if (started <= 0)
        return started;
    if (sandbox_enter(err) || gateway_save(gateway, err))
        return -1;
    const char *certificate = authority_certificate(gateway->authority);
    supervisor_send(gateway->supervisor, GATEWAY_READY, 0, certificate, strlen(certificate));
    return control_run(gateway, loop, GATEWAY_CHANNEL_FD, err);
}

int main(void)
{
    /* This also makes the channel blocking, however the supervisor made it. */
    if (fcntl(GATEWAY_CHANNEL_FD, F_SETFL, 0)) {
        log_line("this is a helper that 'carrel run' starts");
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    struct error err;
    struct gateway *gateway = NEW(struct gateway);
    gateway->supervisor = supervisor_new(GATEWAY_CHANNEL_FD);
    struct loop *loop = loop_new(&err);
    int result = loop ? serve(gateway, loop, &err) : -1;
    if (result)
        supervisor_send(gateway->supervisor, GATEWAY_FAILED, 0, err.text, strlen(err.text));
    /* Threads may be waiting on a name server or on the supervisor, and have nothing to save. */
    _exit(result ? EXIT_FAILURE : EXIT_SUCCESS);
}
