/* JSON that the supervisor keeps for the gateway: AES-256-GCM, as nonce, ciphertext and tag. */
#pragma once

#include "base/json.h"
#include "host/gateway/messages.h"

/* Appends to `out`. */
int state_encrypt(const uint8_t key[GATEWAY_KEY_SIZE], const json_t *state, struct buffer *out,
                  struct error *err);
/* Fails with the wrong key, or if any byte was changed. */
int state_decrypt(const uint8_t key[GATEWAY_KEY_SIZE], const struct buffer *encrypted,
                  json_t **state, struct error *err);
