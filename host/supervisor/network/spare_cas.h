/* A tenant's stock of CAs that no tree has used. With one, a tree needs no gateway until its guest
 * sends a frame. Each is a file that holds a GATEWAY_SPARE, whose private key is encrypted. */
#pragma once

#include "base/buffer.h"
#include "host/state/store.h"

#define SPARE_CAS 15 /* that a gateway makes, when its tree has found none */

/* Removes one from the stock, so that no other tree gets it. Returns its certificate, to be freed,
 * and appends the gateway's state to `state`. NULL if there is none. */
char *spare_ca_take(const struct store *store, struct buffer *state);
/* A failure only leaves the stock smaller. */
void spare_ca_keep(const struct store *store, const void *spare, size_t length);
