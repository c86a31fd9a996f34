#include "host/supervisor/web/address.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"

static bool parse_host(struct tcp_address *address, char *host, uint16_t port)
{
    size_t length = strlen(host);
    *address = (struct tcp_address){.v6 = {0}};
    if (length > 0 && host[0] == '[' && host[length - 1] == ']') {
        host[length - 1] = '\0';
        address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
    }
    address->v4 = (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    return length == 0 || strcasecmp(host, "localhost") == 0 ||
           inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

int tcp_address_parse(struct tcp_address *address, const char *text, struct error *err)
{
    bool port_alone = *text && !text[strspn(text, "0123456789")];
    AUTO_FREE char *host = alloc_format("%s%s", port_alone ? ":" : "", text);
    char *colon = strrchr(host, ':');
    uint64_t port = 0;
    if (colon && !strchr(colon, ']')) {
        *colon = '\0';
        if (units_parse_count(colon + 1, 0, UINT16_MAX, &port, err))
            return error_wrap(err, "the port in '%.64s'", text);
    }
    if (!parse_host(address, host, (uint16_t)port))
        return error_set(err, "'%.64s' is not an address such as 127.0.0.1:9222 or [::1]:9222",
                         text);
    return 0;
}

struct tcp_address_text tcp_address_show(const struct tcp_address *address)
{
    struct tcp_address_text shown;
    char host[INET6_ADDRSTRLEN];
    if (address->any.sa_family == AF_INET6)
        snprintf(shown.text, sizeof(shown.text), "[%s]:%u",
                 inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
                 ntohs(address->v6.sin6_port));
    else
        snprintf(shown.text, sizeof(shown.text), "%s:%u",
                 inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
                 ntohs(address->v4.sin_port));
    return shown;
}

int tcp_listen(struct tcp_address *address, struct error *err)
{
    static const int on = 1;
    socklen_t size = sizeof(*address);
    AUTO_CLOSE int fd =
        socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* Connections inherit TCP_NODELAY. */
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) ||
        bind(fd, &address->any, size) || listen(fd, SOMAXCONN) ||
        getsockname(fd, &address->any, &size))
        return error_errno(err, "cannot listen on %s", tcp_address_show(address).text);
    return fd_take(&fd);
}
