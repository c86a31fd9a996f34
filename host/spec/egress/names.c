#include "host/spec/egress/names.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/socket.h"

enum {
    MAX_LABEL = 63
};

/* As in a URL, a name whose last label is a number is an IPv4 address: 127.1, 0x7f000001. */
static bool ends_in_number(const char *name)
{
    const char *dot = strrchr(name, '.');
    const char *label = dot ? dot + 1 : name;
    if (strncmp(label, "0x", 2) == 0)
        return label[2 + strspn(label + 2, "0123456789abcdef")] == '\0';
    return label[strspn(label, "0123456789")] == '\0';
}

bool host_normalise(const char *text, size_t length, char out[HOST_NAME_SIZE])
{
    if (length > 0 && text[length - 1] == '.')
        length--;
    if (length >= HOST_NAME_SIZE)
        return false;
    size_t label = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)text[i];
        if (c == '.' && label > 0)
            label = 0;
        else if (!(isalnum(c) || c == '-' || c == '_') || ++label > MAX_LABEL)
            return false;
        out[i] = (char)tolower(c);
    }
    out[length] = '\0';
    return label > 0 && !ends_in_number(out);
}

size_t host_match(const char *pattern, const char *host)
{
    if (pattern[0] != '*')
        return strcmp(pattern, host) == 0 ? HOST_NAME_SIZE + 1 : 0;
    size_t suffix = strlen(pattern + 1);
    size_t length = strlen(host);
    return length > suffix && strcmp(host + length - suffix, pattern + 1) == 0 ? suffix + 1 : 0;
}

static bool read_port(const char *text, uint16_t *port)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long number = digits <= 5 && !text[digits] ? strtoul(text, NULL, 10) : 0;
    *port = (uint16_t)number;
    return number >= 1 && number <= UINT16_MAX;
}

bool authority_split(const char *text, struct authority *out)
{
    *out = (struct authority){0};
    bool bracketed = text[0] == '[';
    const char *host = text + bracketed;
    size_t length = strcspn(host, bracketed ? "]" : ":");
    if (length == 0 || length >= sizeof(out->host) || (bracketed && !host[length]))
        return false;
    memcpy(out->host, host, length);
    const char *rest = host + length + bracketed;
    return !*rest || (*rest == ':' && read_port(rest + 1, &out->port));
}

bool host_is_loopback(const char *host)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};
    const char *dot = strrchr(host, '.');
    if (inet_pton(AF_INET, host, &v4.sin_addr) == 1)
        return socket_address_is_loopback((struct sockaddr *)&v4);
    if (inet_pton(AF_INET6, host, &v6.sin6_addr) == 1)
        return socket_address_is_loopback((struct sockaddr *)&v6);
    return strcasecmp(dot ? dot + 1 : host, "localhost") == 0;
}

bool web_origin_parse(const char *text, struct web_origin *out)
{
    out->secure = strncasecmp(text, "https://", strlen("https://")) == 0;
    const char *scheme = out->secure ? "https://" : "http://";
    if (strncasecmp(text, scheme, strlen(scheme)) != 0)
        return false;
    AUTO_FREE char *rest = alloc_text(text + strlen(scheme));
    char *slash = strchr(rest, '/');
    if (slash && !slash[1])
        *slash = '\0';
    struct authority parts;
    if (!authority_split(rest, &parts))
        return false;
    out->port = parts.port ? parts.port : out->secure ? 443 : 80;
    return host_normalise(parts.host, strlen(parts.host), out->host);
}

char *web_origin_text(const struct web_origin *origin)
{
    bool usual_port = origin->port == (origin->secure ? 443 : 80);
    return alloc_format(usual_port ? "%s://%s" : "%s://%s:%u", origin->secure ? "https" : "http",
                        origin->host, origin->port);
}
