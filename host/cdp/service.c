#include "host/cdp/service.h"

#include "guest/page/messages.h"
#include "host/websocket/handshake.h"

static enum web_verdict judge(const struct http_head *request, const char *path,
                              struct buffer *response)
{
    const char *rest = handshake_after_path(request, path);
    /* A browser puts an Origin on every WebSocket, and a page cannot remove it. */
    if (http_get(request, "Origin")) {
        handshake_refuse(HTTP_STATUS_FORBIDDEN,
                         "a request with an Origin header may come from a web page", response);
        return WEB_WRONG_ORIGIN;
    }
    if (!rest || *rest) {
        handshake_refuse(HTTP_STATUS_FORBIDDEN,
                         "wrong token; use the whole URL that `carrel cdp` prints", response);
        return WEB_WRONG_TOKEN;
    }
    if (handshake_is_upgrade(request))
        return WEB_WELCOME;
    handshake_refuse(HTTP_STATUS_BAD_REQUEST,
                     "this address takes only WebSocket connections, of version 13", response);
    return WEB_NOT_WEBSOCKET;
}

const struct web_service cdp_service = {
    .judge = judge,
    .relay = {.separator = '\0',
              .max_from_client = PAGE_MAX_DEVTOOLS_MESSAGE,
              .max_from_stream = PAGE_MAX_DEVTOOLS_MESSAGE,
              .says_goodbye = true,
              .stream_name = "the browser"},
};
