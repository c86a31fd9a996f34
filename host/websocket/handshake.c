#include "host/websocket/handshake.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>

#include "base/alloc.h"

#define WEBSOCKET_GUID "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
#define KEY_LENGTH 24
#define READ_SIZE (16 * KIB)

struct key_answer {
    char text[32];
};

static struct key_answer answer_key(const char *key)
{
    struct key_answer answer;
    AUTO_FREE char *joined = alloc_format("%s" WEBSOCKET_GUID, key);
    uint8_t digest[SHA_DIGEST_LENGTH] = {0};
    SHA1((const uint8_t *)joined, strlen(joined), digest);
    EVP_EncodeBlock((uint8_t *)answer.text, digest, sizeof(digest));
    return answer;
}

void handshake_prepare(void)
{
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);
    answer_key("");
}

bool handshake_read(struct http_reader *reader, int client, struct buffer *rest)
{
    struct error ignored;
    while (!reader->has_head) {
        if (buffer_read(rest, client, READ_SIZE) <= 0 || http_read(reader, rest, false, &ignored))
            return false;
    }
    return true;
}

bool handshake_is_upgrade(const struct http_head *request)
{
    const char *key = http_get(request, "Sec-WebSocket-Key");
    return strcmp(request->method, "GET") == 0 && !request->is_1_0 &&
           request->framing == HTTP_BODY_NONE && http_lists(request, "Connection", "upgrade") &&
           http_lists(request, "Upgrade", "websocket") &&
           http_lists(request, "Sec-WebSocket-Version", "13") && key && strlen(key) == KEY_LENGTH;
}

const char *handshake_after_path(const struct http_head *request, const char *path)
{
    size_t length = strlen(path);
    bool starts =
        strlen(request->target) >= length && CRYPTO_memcmp(request->target, path, length) == 0;
    return starts ? request->target + length : NULL;
}

void handshake_accept(const struct http_head *request, struct buffer *response)
{
    struct http_head head = {.status = HTTP_STATUS_SWITCHING_PROTOCOLS,
                             .reason = alloc_text("Switching Protocols")};
    http_add(&head, "Upgrade", "websocket");
    http_add(&head, "Connection", "Upgrade");
    http_add(&head, "Sec-WebSocket-Accept",
             answer_key(http_get(request, "Sec-WebSocket-Key")).text);
    http_write_head(response, &head);
    http_head_free(&head);
}

static const char *reason_for(llhttp_status_t status)
{
    switch (status) {
    case HTTP_STATUS_FORBIDDEN:
        return "Forbidden";
    case HTTP_STATUS_NOT_FOUND:
        return "Not Found";
    case HTTP_STATUS_SERVICE_UNAVAILABLE:
        return "Service Unavailable";
    default:
        return "Bad Request";
    }
}

void handshake_refuse(llhttp_status_t status, const char *why, struct buffer *response)
{
    AUTO_FREE char *body = alloc_format("carrel: %s\n", why);
    struct http_head head = {.status = (int)status, .reason = alloc_text(reason_for(status))};
    http_add(&head, "Content-Type", "text/plain; charset=utf-8");
    http_add(&head, "Connection", "close");
    http_frame(&head, HTTP_BODY_SIZED, strlen(body));
    http_write_head(response, &head);
    buffer_format(response, "%s", body);
    http_head_free(&head);
}
