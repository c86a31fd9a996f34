/* The host's CAs. OpenSSL 3 takes over a million instructions to parse one, and a host has over a
 * hundred, so each is parsed only when a server's chain names it. Threads may share a bundle. */
#pragma once

#include <openssl/x509.h>

#include "base/common.h"

#define MAX_BUNDLE (16 * MIB) /* and any other file of CAs */

struct bundle;

/* A host with no bundle trusts no public server, and each attempt says so. */
struct bundle *bundle_read(void);
/* Adds to the store of `check` each CA that its chain could end at. */
void bundle_supply(struct bundle *bundle, X509_STORE_CTX *check);
