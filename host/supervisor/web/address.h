/* A TCP address as a user writes it, and a socket that listens there. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

struct tcp_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
};

struct tcp_address_text {
    char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* HOST:PORT, HOST, :PORT or PORT, where HOST is an IP address or "localhost". What is left out is
 * 127.0.0.1, and port 0. */
int tcp_address_parse(struct tcp_address *address, const char *text, struct error *err);
struct tcp_address_text tcp_address_show(const struct tcp_address *address);

/* A non-blocking listener. A port of 0 in `address` becomes the one that was chosen. */
int tcp_listen(struct tcp_address *address, struct error *err);
