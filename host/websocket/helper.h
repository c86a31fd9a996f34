/* host/websocket/ is what carrel-cdp and carrel-watch share. Each serves one TCP connection: it
 * judges the request and its token, and then relays a WebSocket's messages to and from a stream.
 *
 * It may include host/http/ and base/. Such a program can open nothing: the supervisor sends it the
 * client's connection, and the stream only once the client has shown the token. */
#pragma once

#include "host/http/head.h"
#include "host/websocket/messages.h"
#include "host/websocket/relay.h"

struct web_service {
    /* `path` holds the token. Appends the response, unless the verdict is WEB_WELCOME, which is
     * only for a request that handshake_is_upgrade(). */
    enum web_verdict (*judge)(const struct http_head *request, const char *path,
                              struct buffer *response);
    struct relay_rules relay;
};

/* Serves the connection that the supervisor sends on `channel`. */
int helper_serve(const struct web_service *service, int channel, struct error *err);
/* All of such a program: confines the process, serves, and returns the exit status. */
int helper_main(const struct web_service *service);
