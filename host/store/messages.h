/* Between the supervisor and carrel-store, on a blocking channel that is the helper's descriptor 3.
 *
 * The helper moves files to and from an S3-compatible store, compressed and encrypted, and knows
 * nothing of what they mean. Each message is JSON. Each request gets one STORE_RESULT,
 * after any number of STORE_PROGRESS and STORE_NEED_KEYS. */
#pragma once

#include "base/common.h"

#define STORE_CHANNEL_FD 3
#define STORE_MAX_MESSAGE (64 * KIB)

enum store_message {
    /* {"store": the spec's key, "keys": as a credential_process prints them, "timeout_ms"}.
     * Descriptors: two empty files to stage objects in, and a pipe that holds the tenant's key.
     * Without "store" it can only encrypt and decrypt. */
    STORE_OPEN = 1,
    /* {"name": of an object to try things on}, giving "google": whether the server is Google's.
     * Given "google" from an earlier probe, the helper records that and does not probe. It must
     * come before any "if". */
    STORE_PROBE,
    /* {"name", "if"}, with the file. "if" is optional: the object's version, or "" for none yet. */
    STORE_PUT,
    /* {"name", "limit"}, with an empty file, which is of no use unless the result is STORE_OK. */
    STORE_GET,
    STORE_HAS,     /* {"name"} */
    STORE_FOLDERS, /* {"name": of a folder, perhaps "after": an object in it}, giving "folders": the
                      next ones, as keys */
    STORE_PURGE,   /* {"name"}: removes every object whose name starts with it */
    STORE_KEYS,    /* the answer to STORE_NEED_KEYS: {"keys"}, or {"error"} */
    /* For a file that stays on this host. {"name"}, and to decrypt "limit", with the plain file and
     * the encrypted one. The one to be written is empty. */
    STORE_ENCRYPT,
    STORE_DECRYPT,

    STORE_RESULT = 100, /* {"outcome", "version", "error"}, and what the request gives */
    STORE_PROGRESS,     /* {"step", "done", "total"}, in bytes; a total of 0 is unknown */
    STORE_NEED_KEYS,    /* {}: the server has refused the keys */
};

enum store_step {
    STORE_ENCRYPTING,
    STORE_SENDING,
    STORE_FETCHING,
    STORE_DECRYPTING,
    STORE_STEP_COUNT,
};

/* The callback through which the helper's own code reports progress. */
typedef void store_report(enum store_step step, uint64_t done, uint64_t total);

enum store_outcome {
    STORE_FAILED,
    STORE_OK,
    STORE_MISSING,
    STORE_CONFLICT, /* "if" did not hold */
};
