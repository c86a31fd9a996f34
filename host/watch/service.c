#include "host/watch/service.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/alloc.h"
#include "host/watch/files.h"
#include "host/watch/messages.h"
#include "host/websocket/handshake.h"

#define SOCKET_NAME "socket"
#define PING_MS 10000

/* The page runs only its own files, talks only to its own socket, and can turn no string into
 * markup. Its address has the token, so that is sent nowhere and stored in no cache. */
static const char *const protections[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
    {"X-Content-Type-Options", "nosniff"},
    {"X-Frame-Options", "DENY"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
};

/* Whoever owns a name can point it at this address, and so share the page's origin. Any port will
 * do, since a tunnel may have its own. */
static bool is_address_or_localhost(const char *host)
{
    struct in6_addr address;
    bool is_v6 = *host == '[';
    AUTO_FREE char *name =
        alloc_format("%.*s", (int)strcspn(host + is_v6, is_v6 ? "]" : ":"), host + is_v6);
    const char *port = host + strlen(name) + (is_v6 && strchr(host, ']') ? 2 : is_v6);
    if (*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")]))
        return false;
    return inet_pton(is_v6 ? AF_INET6 : AF_INET, name, &address) == 1 ||
           (!is_v6 && strcasecmp(name, "localhost") == 0);
}

static bool is_from_own_origin(const struct http_head *request)
{
    AUTO_FREE char *own = alloc_format("http://%s", http_get(request, "Host"));
    const char *origin = http_get(request, "Origin");
    return !origin || (http_count(request, "Origin") == 1 && strcasecmp(origin, own) == 0);
}

static void send_file(const struct watch_file *file, bool with_body, struct buffer *response)
{
    struct http_head head = {.status = HTTP_STATUS_OK, .reason = alloc_text("OK")};
    AUTO_FREE char *type = alloc_format("%s; charset=utf-8", file->type);
    http_add(&head, "Content-Type", type);
    for (size_t i = 0; i < COUNT_OF(protections); i++)
        http_add(&head, protections[i][0], protections[i][1]);
    http_add(&head, "Connection", "close");
    http_frame(&head, HTTP_BODY_SIZED, file->length);
    http_write_head(response, &head);
    buffer_append(response, file->bytes, with_body ? file->length : 0);
    http_head_free(&head);
}

static enum web_verdict forbid(enum web_verdict verdict, const char *why, struct buffer *response)
{
    handshake_refuse(HTTP_STATUS_FORBIDDEN, why, response);
    return verdict;
}

static enum web_verdict judge(const struct http_head *request, const char *path,
                              struct buffer *response)
{
    const char *name = handshake_after_path(request, path);
    if (http_count(request, "Host") != 1 || !is_address_or_localhost(http_get(request, "Host")))
        return forbid(WEB_WRONG_HOST, "open this page by an IP address or localhost", response);
    if (!is_from_own_origin(request))
        return forbid(WEB_WRONG_ORIGIN, "this request comes from another site", response);
    if (!name)
        return forbid(WEB_WRONG_TOKEN, "wrong token; use the whole URL that `carrel watch` prints",
                      response);
    if (strcmp(name, SOCKET_NAME) == 0 && handshake_is_upgrade(request))
        return WEB_WELCOME;

    const struct watch_file *file = watch_file_find(name);
    bool is_get = strcmp(request->method, "GET") == 0;
    if (file && (is_get || strcmp(request->method, "HEAD") == 0))
        send_file(file, is_get, response);
    else
        handshake_refuse(HTTP_STATUS_NOT_FOUND, "there is no such file to get", response);
    return WEB_SERVED;
}

const struct web_service watch_service = {
    .judge = judge,
    .relay = {.separator = '\n',
              .max_from_client = WATCH_MAX_CALL,
              .max_from_stream = WATCH_MAX_RESULT,
              .ping_ms = PING_MS,
              .stream_name = "the session"},
};
