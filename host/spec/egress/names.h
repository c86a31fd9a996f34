/* Host names, and the patterns that a spec matches them with. */
#pragma once

#include "base/error.h"

#define HOST_NAME_SIZE 254

struct authority {
    char host[HOST_NAME_SIZE];
    uint16_t port; /* 0 if none was given */
};

/* Writes the name in lower case, without a final dot. False unless it is labels of letters, digits,
 * '-' and '_'. An IP address, however it is spelled, is not a name. */
bool host_normalise(const char *text, size_t length, char out[HOST_NAME_SIZE]);

/* A pattern is a name, "*.name" (every name beneath it, at any depth) or "*". Returns 0 if it does
 * not match the normalised `host`, and otherwise more the more specific it is. */
size_t host_match(const char *pattern, const char *host);

/* Splits "host", "host:port" or "[v6]:port", and checks only the port and the length. */
bool authority_split(const char *text, struct authority *out);

/* Whether a name or an address, without brackets, always means this machine. */
bool host_is_loopback(const char *host);

struct web_origin {
    bool secure;
    char host[HOST_NAME_SIZE]; /* normalised */
    uint16_t port;
};

/* Reads "http://name" or "https://name", perhaps with a port and a final slash. */
bool web_origin_parse(const char *text, struct web_origin *out);
/* As a browser writes it. Free it. */
char *web_origin_text(const struct web_origin *origin);
