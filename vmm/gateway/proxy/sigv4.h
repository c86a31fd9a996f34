/* AWS Signature Version 4, for a request that a guest has signed with placeholder keys. */
#pragma once

#include <time.h>

#include "vmm/gateway/proxy/http_head.h"

#define SIGV4_HEX_SIZE 65
#define SIGV4_PAYLOAD_FIELD "X-Amz-Content-Sha256"

struct sigv4_scope {
    char region[64], service[64];
};

struct aws_keys {
    const char *id, *secret;
    const char *token; /* or "" */
};

/* Whether the request is signed with this key id; if so, for what. */
bool sigv4_read_scope(const struct http_head *head, const char *key_id, struct sigv4_scope *scope);
bool sigv4_is_s3(const struct sigv4_scope *scope);
void sigv4_hash(const void *data, size_t length, char hex[SIGV4_HEX_SIZE]);

/* Replaces the date, token and signature. It signs Host, every X-Amz-* header, and those others
 * that the guest had signed. `payload` is the body's hash, or a word such as UNSIGNED-PAYLOAD. */
void sigv4_sign(struct http_head *head, const struct aws_keys *keys,
                const struct sigv4_scope *scope, const char *payload, time_t now);
