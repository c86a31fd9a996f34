/* Carries a WebSocket's text messages to and from a stream, and does not parse them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct relay_rules {
    char separator; /* ends each message on the stream */
    size_t max_from_client, max_from_stream;
    /* When the client leaves, the stream gets an empty message, and is left to close by itself. */
    bool says_goodbye;
    /* If set, the client is pinged this often, and dropped once RELAY_SILENT_PINGS go unanswered.
     */
    int ping_ms;
    const char *stream_name; /* for the reason of a close */
};

#define RELAY_SILENT_PINGS 3

/* Returns when both have closed. `early` is what has already been read from the client. */
int relay_run(const struct relay_rules *rules, int client, int stream, struct buffer *early,
              struct error *err);
