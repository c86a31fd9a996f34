#include "host/spec/egress/rules.h"

#include <fnmatch.h>
#include <string.h>

#include "host/spec/egress/paths.h"

static const uint16_t default_ports[] = {80, 443};

bool egress_allows_name(const struct egress *egress, const char *name)
{
    char host[HOST_NAME_SIZE];
    if (!host_normalise(name, strlen(name), host))
        return false;
    for (size_t i = 0; i < egress->rule_count; i++) {
        if (host_match(egress->rules[i].host, host))
            return true;
    }
    return false;
}

static void add_port(uint16_t ports[EGRESS_MAX_PORTS], size_t *count, uint16_t port)
{
    for (size_t i = 0; i < *count; i++) {
        if (ports[i] == port)
            return;
    }
    if (*count < EGRESS_MAX_PORTS)
        ports[(*count)++] = port;
}

static void add_ports(uint16_t ports[EGRESS_MAX_PORTS], size_t *count,
                      const struct egress_rule *rule)
{
    for (size_t i = 0; i < COUNT_OF(default_ports); i++)
        add_port(ports, count, rule->port ? rule->port : default_ports[i]);
}

size_t egress_rule_ports(const struct egress_rule *rule, uint16_t ports[EGRESS_MAX_PORTS])
{
    size_t count = 0;
    add_ports(ports, &count, rule);
    return count;
}

size_t egress_ports(const struct egress *egress, uint16_t ports[EGRESS_MAX_PORTS])
{
    size_t count = 0;
    for (size_t i = 0; i < egress->rule_count; i++)
        add_ports(ports, &count, &egress->rules[i]);
    return count;
}

bool egress_opens_tls(const struct egress *egress)
{
    for (size_t i = 0; i < egress->rule_count; i++) {
        if (!egress->rules[i].passthrough)
            return true;
    }
    return false;
}

bool egress_has_ca_file(const struct egress *egress)
{
    for (size_t i = 0; i < egress->rule_count; i++) {
        if (egress->rules[i].ca_file)
            return true;
    }
    return egress->upstream_proxy.ca_file;
}

static size_t match_rule(const struct egress_rule *rule, const char *host, uint16_t port)
{
    bool on_port =
        rule->port ? rule->port == port : port == default_ports[0] || port == default_ports[1];
    return on_port ? host_match(rule->host, host) : 0;
}

static size_t best_match(const struct egress *egress, const char *host, uint16_t port)
{
    size_t best = 0;
    for (size_t i = 0; i < egress->rule_count; i++) {
        size_t match = match_rule(&egress->rules[i], host, port);
        best = MAX(best, match);
    }
    return best;
}

bool egress_route(const struct egress *egress, const char *host, uint16_t port, struct route *route)
{
    size_t best = best_match(egress, host, port);
    if (!best)
        return false;
    *route = (struct route){.passthrough = true};
    for (size_t i = egress->rule_count; i-- > 0;) {
        const struct egress_rule *rule = &egress->rules[i];
        if (match_rule(rule, host, port) != best)
            continue;
        route->rule = i;
        route->connect_to = rule->connect_to ? rule->connect_to : route->connect_to;
        route->ca_file = rule->ca_file ? rule->ca_file : route->ca_file;
        route->inspect |= rule->inspect;
        route->limits_methods |= rule->methods != NULL;
        route->limits_paths |= rule->paths != NULL;
        route->passthrough &= rule->passthrough;
    }
    return true;
}

bool egress_is_local(const struct egress *egress, const char *name)
{
    char host[HOST_NAME_SIZE];
    size_t index;
    const json_t *pattern;
    if (!host_normalise(name, strlen(name), host))
        return false;
    json_array_foreach(json_object_get(egress->document, "local_hosts"), index, pattern) {
        if (json_is_string(pattern) && host_match(json_string_value(pattern), host))
            return true;
    }
    return host_match("*.localhost", host) && !egress_allows_name(egress, host);
}

bool egress_passes_through(const struct egress *egress, const char *host)
{
    uint16_t ports[EGRESS_MAX_PORTS];
    size_t count = 0;
    for (size_t i = 0; i < egress->rule_count; i++) {
        if (egress->rules[i].passthrough && host_match(egress->rules[i].host, host))
            add_ports(ports, &count, &egress->rules[i]);
    }
    struct route route;
    for (size_t i = 0; i < count; i++) {
        if (egress_route(egress, host, ports[i], &route) && route.passthrough)
            return true;
    }
    return false;
}

static bool methods_cover(const char *const *methods, const char *method)
{
    for (size_t i = 0; methods && methods[i]; i++) {
        if (strcasecmp(methods[i], method) == 0)
            return true;
    }
    return !methods;
}

bool egress_paths_cover(const char *const *paths, const char *path)
{
    for (size_t i = 0; paths && paths[i]; i++) {
        if (path_is_under(paths[i], path))
            return !path_is_ambiguous(path);
    }
    return !paths;
}

static enum egress_verdict judge_rule(const struct egress_rule *rule,
                                      const struct egress_request *request)
{
    if (!methods_cover(rule->methods, request->method))
        return EGRESS_NO_METHOD;
    return egress_paths_cover(rule->paths, request->path) ? EGRESS_ALLOWED : EGRESS_NO_PATH;
}

enum egress_verdict egress_judge(const struct egress *egress, const struct egress_request *request)
{
    size_t best = best_match(egress, request->host, request->port);
    enum egress_verdict nearest = EGRESS_NO_HOST;
    for (size_t i = 0; best && i < egress->rule_count; i++) {
        if (match_rule(&egress->rules[i], request->host, request->port) == best) {
            enum egress_verdict verdict = judge_rule(&egress->rules[i], request);
            nearest = MAX(nearest, verdict);
        }
    }
    return nearest;
}

bool egress_read_only_allows(const struct egress *egress, const struct egress_request *request)
{
    for (size_t i = 0; i < egress->read_only_allow_count; i++) {
        const struct egress_rule *rule = &egress->read_only_allow[i];
        if (host_match(rule->host, request->host) && (!rule->port || rule->port == request->port) &&
            judge_rule(rule, request) == EGRESS_ALLOWED)
            return true;
    }
    return false;
}

bool egress_holds_cookie(const struct egress *egress, const char *host, const char *name)
{
    for (size_t i = 0; i < egress->hold_cookie_count; i++) {
        const struct held_cookie *cookie = &egress->hold_cookies[i];
        if (host_match(cookie->host, host) &&
            (!name || fnmatch(cookie->name, name, FNM_CASEFOLD) == 0))
            return true;
    }
    return false;
}
