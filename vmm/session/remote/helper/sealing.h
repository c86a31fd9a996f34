/* A file as the store holds it: compressed, encrypted and authenticated, in constant memory.
 *
 * The object is a magic, a random salt, and pieces. Each piece is a u32 length, AES-256-GCM text
 * and its tag; the nonce is the piece's number. The key is an HMAC of the salt and the object's
 * name under the tenant's key, so an object is of no use under another name. A piece holds an
 * offset, a length and those bytes deflated; holes have none. The last has length 0, and the size
 * as offset. */
#pragma once

#include "base/error.h"
#include "vmm/protocol/store_messages.h"

#define SEALING_KEY_SIZE 32

/* Both use offsets from 0, and leave the files' own alone but for seeking holes in `plain`. What
 * they write never grows past `limit`. */
int seal_file(const uint8_t key[SEALING_KEY_SIZE], const char *name, int plain, int sealed,
              uint64_t limit, store_report *report, struct error *err);
/* `plain` must be empty. */
int unseal_file(const uint8_t key[SEALING_KEY_SIZE], const char *name, int sealed, int plain,
                uint64_t limit, store_report *report, struct error *err);
