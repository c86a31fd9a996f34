/* The HTTP request that opens a WebSocket (RFC 6455, section 4.2), and the answers to it. */
#pragma once

#include "host/http/reader.h"

/* Loads what the hash needs, while files can still be opened. */
void handshake_prepare(void);

/* Reads a request's head from a blocking socket, and leaves in `rest` what came after it. */
bool handshake_read(struct http_reader *reader, int client, struct buffer *rest);

bool handshake_is_upgrade(const struct http_head *request);
/* What follows `path` in the request's target, or NULL if that starts otherwise. The time that it
 * takes says nothing about `path`. */
const char *handshake_after_path(const struct http_head *request, const char *path);

/* Each appends a whole response. */
void handshake_accept(const struct http_head *request, struct buffer *response);
void handshake_refuse(llhttp_status_t status, const char *why, struct buffer *response);
