#pragma once

#include "vmm/protocol/egress/gateway_messages.h"
#include "vmm/session/store/store.h"

/* The tenant's key for what a gateway leaves with a suspended session. It is made on first use, and
 * lies apart from the sessions, so a copy of one gives away no cookie. */
int gateway_key_load(const struct store *store, uint8_t key[GATEWAY_KEY_SIZE], struct error *err);
