/* host/gateway/tls/ is the gateway's TLS, through OpenSSL: reading a guest's hello, making the
 * certificates that a guest is shown, verifying servers, and explaining failed handshakes. It may
 * include what host/gateway/ may. Only trust_new() opens files, before the gateway confines itself.
 *
 * This header is a fork tree's certificate authority, which lets the gateway answer a guest under a
 * server's name. Threads may share it. */
#pragma once

#include <openssl/ssl.h>

#include "base/error.h"

struct certificate_authority;

/* `saved` is what authority_saved() gave before, or NULL for a new authority. */
struct certificate_authority *authority_new(const char *saved, struct error *err);
/* A new one that can be saved, but cannot stand in for a server. */
struct certificate_authority *authority_new_unused(struct error *err);
/* Accepts NULL. */
void authority_free(struct certificate_authority *authority);

/* As PEM: the certificate alone, and the certificate with its private key. */
const char *authority_certificate(const struct certificate_authority *authority);
const char *authority_saved(const struct certificate_authority *authority);

/* The server's side of a TLS connection that shows a certificate for `host` and offers HTTP/1.1. */
SSL *authority_stand_in(const struct certificate_authority *authority, const char *host,
                        struct error *err);
