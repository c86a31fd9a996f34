/* host/http/ reads and writes HTTP/1 messages for carrel-gateway and host/websocket/. It works on
 * buffers of hostile bytes, does no I/O, and may include only base/.
 *
 * This header holds a message's head as fields, and writes a new head from them. */
#pragma once

#include "base/buffer.h"

enum http_framing {
    HTTP_BODY_NONE,
    HTTP_BODY_SIZED,
    HTTP_BODY_CHUNKED,
    HTTP_BODY_UNTIL_CLOSE,
};

struct http_field {
    char *name, *value;
};

/* All zeros is empty. It owns its strings, except `method`. */
struct http_head {
    const char *method; /* NULL in a response */
    char *target;
    int status;
    char *reason;
    bool is_1_0, keep_alive;
    enum http_framing framing;
    uint64_t length; /* of a sized body */
    struct http_field *fields;
    size_t field_count;
};

void http_head_free(struct http_head *head);

/* Names match ignoring case, and with '_' for '-', which many servers cannot tell apart. */
bool http_field_is(const struct http_field *field, const char *name);
/* The first value, or NULL. */
const char *http_get(const struct http_head *head, const char *name);
size_t http_count(const struct http_head *head, const char *name);
/* Whether a comma-separated field lists `token`. */
bool http_lists(const struct http_head *head, const char *name, const char *token);

void http_field_set(struct http_field *field, const char *value);
void http_add(struct http_head *head, const char *name, const char *value);
/* Leaves exactly one such field, where the first one was. */
void http_set(struct http_head *head, const char *name, const char *value);
void http_remove_at(struct http_head *head, size_t index);
void http_remove(struct http_head *head, const char *name);
/* Removes the hop-by-hop fields. */
void http_remove_hop_fields(struct http_head *head);
/* Sets `framing`, and the one field that announces it. */
void http_frame(struct http_head *head, enum http_framing framing, uint64_t length);

/* Always as HTTP/1.1. */
void http_write_head(struct buffer *out, const struct http_head *head);
/* Moves `piece` of the body to `out`, framed as the head says. */
void http_write_body(struct buffer *out, const struct http_head *head, struct buffer *piece,
                     bool last);
