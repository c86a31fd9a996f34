#include "host/spec/egress/egress.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "host/spec/egress/credentials.h"
#include "host/spec/egress/paths.h"
#include "host/spec/egress/rules.h"
#include "host/spec/egress/spec_entries.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static const struct field egress_fields[] = {
    {FIELD(struct egress_rule, host, FIELD_TEXT), .required = true},
    {FIELD(struct egress_rule, port, FIELD_INTEGER), .min = 1, .max = UINT16_MAX},
    {FIELD(struct egress_rule, methods, FIELD_TEXT_LIST)},
    {FIELD(struct egress_rule, paths, FIELD_TEXT_LIST)},
    {FIELD(struct egress_rule, connect_to, FIELD_TEXT)},
    {FIELD(struct egress_rule, ca_file, FIELD_TEXT)},
    {FIELD(struct egress_rule, inspect, FIELD_BOOL)},
    {FIELD(struct egress_rule, passthrough, FIELD_BOOL)},
    {0},
};

static const struct field read_only_fields[] = {
    {FIELD(struct egress_rule, host, FIELD_TEXT), .required = true},
    {FIELD(struct egress_rule, port, FIELD_INTEGER), .min = 1, .max = UINT16_MAX},
    {FIELD(struct egress_rule, methods, FIELD_TEXT_LIST)},
    {FIELD(struct egress_rule, paths, FIELD_TEXT_LIST)},
    {0},
};

static const struct field proxy_fields[] = {
    {FIELD(struct upstream_proxy, url, FIELD_TEXT), .required = true},
    {.key = "login", .kind = FIELD_OBJECT},
    {FIELD(struct upstream_proxy, ca_file, FIELD_TEXT)},
    {FIELD(struct upstream_proxy, resolves_names, FIELD_BOOL)},
    {0},
};

static const struct field limit_fields[] = {
    {FIELD(struct egress_limits, connections, FIELD_INTEGER), .min = 1,
     .max = EGRESS_MAX_CONNECTIONS},
    {FIELD(struct egress_limits, connections_per_second, FIELD_INTEGER), .min = 1, .max = 1000000},
    {FIELD(struct egress_limits, requests_per_second, FIELD_INTEGER), .min = 1, .max = 1000000},
    {FIELD(struct egress_limits, bytes_per_second, FIELD_SIZE)},
    {0},
};

int entries_check(const char *key, size_t most, entry_check *check, struct entry_context context,
                  struct error *err)
{
    json_t *list = json_object_get(context.spec, key);
    if (list && !json_is_array(list))
        return error_set_at(err, key, "must be a list");
    if (json_array_size(list) > most)
        return error_set_at(err, key, "has more than %zu entries", most);
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (check(json_array_get(list, i), &context, err))
            return error_at_item(err, key, i);
    }
    return 0;
}

static const char *advice_on_host(const char *host)
{
    if (strchr(host, '/'))
        return "give the name alone, with no scheme or path";
    for (const char *at = host; *at; at++) {
        if (!isascii(*at))
            return "write an international name in its xn-- form";
    }
    if (host[0] == '[' || strstr(host, "::") || (*host && !host[strspn(host, "0123456789.:")]))
        return "a guest never chooses an address, so give it a name and put the address in "
               "'connect_to'";
    return "write it as shop.example or *.shop.example";
}

int entry_check_host(json_t *entry, struct error *err)
{
    const char *given = json_text_at(entry, "host", "");
    struct authority parts;
    char name[HOST_NAME_SIZE] = "*";
    bool split = authority_split(given, &parts);
    const char *wildcard = strncmp(parts.host, "*.", 2) == 0 ? "*." : "";
    const char *rest = parts.host + strlen(wildcard);
    if (!split || (strcmp(parts.host, "*") != 0 && !host_normalise(rest, strlen(rest), name)))
        return error_set_at(err, "host", "'%.80s' is not a host name; %s", given,
                            advice_on_host(given));
    if (parts.port && json_integer_at(entry, "port", parts.port) != parts.port) {
        error_set(err, "'host' and 'port' name different ports");
        return error_about(err, "host");
    }
    if (parts.port)
        json_object_set_new(entry, "port", json_integer(parts.port));
    return json_object_set_new(entry, "host", json_sprintf("%s%s", wildcard, name));
}

static int refuse_empty(const json_t *entry, const char *key, struct error *err)
{
    const json_t *list = json_object_get(entry, key);
    if (list && json_array_size(list) == 0)
        return error_set_at(err, key, "is empty; leave it out to allow all");
    return 0;
}

int entry_check_paths(json_t *entry, struct error *err)
{
    size_t index;
    json_t *path;
    json_array_foreach(json_object_get(entry, "paths"), index, path) {
        const char *given = json_string_value(path);
        if (given[0] != '/' || strpbrk(given, "?#*"))
            return error_set_at(err, "paths",
                                "'%.80s' must start with '/' and hold no '?', '#' or '*'; "
                                "a path covers all that is beneath it",
                                given);
        AUTO_FREE char *normal = path_normalise(given, strlen(given));
        json_string_set(path, normal);
    }
    return refuse_empty(entry, "paths", err);
}

static int check_methods(json_t *entry, struct error *err)
{
    size_t index;
    json_t *method;
    json_array_foreach(json_object_get(entry, "methods"), index, method) {
        AUTO_FREE char *name = alloc_text(json_string_value(method));
        if (!*name || name[strspn(name, LETTERS "-")])
            return error_set_at(err, "methods", "'%.32s' is not an HTTP method", name);
        for (char *at = name; *at; at++)
            *at = (char)toupper(*at);
        json_string_set(method, name);
    }
    return refuse_empty(entry, "methods", err);
}

static bool is_endpoint(const char *text)
{
    struct authority parts;
    return authority_split(text, &parts) &&
           !parts.host[strspn(parts.host, LETTERS "0123456789.:-_")];
}

static int check_scope(json_t *entry, const struct field *fields, struct error *err)
{
    if (fields_check(entry, "", fields, err) || entry_check_host(entry, err) ||
        check_methods(entry, err) || entry_check_paths(entry, err))
        return -1;
    return 0;
}

static int check_rule(json_t *entry, const struct entry_context *context, struct error *err)
{
    if (check_scope(entry, egress_fields, err))
        return -1;
    const char *connect_to = json_text_at(entry, "connect_to", NULL);
    if (connect_to && !is_endpoint(connect_to))
        return error_set_at(err, "connect_to",
                            "'%.80s' must look like 127.0.0.1:8080 or [::1]:8080", connect_to);
    field_anchor_path(json_object_get(entry, "ca_file"), context->directory);
    return 0;
}

static int check_read_only(json_t *entry, const struct entry_context *context UNUSED,
                           struct error *err)
{
    return check_scope(entry, read_only_fields, err);
}

static int check_local_host(json_t *pattern, const struct entry_context *context, struct error *err)
{
    const char *given = json_string_value(pattern);
    const char *wildcard = strncmp(given, "*.", 2) == 0 ? "*." : "";
    const char *rest = given + strlen(wildcard);
    char name[HOST_NAME_SIZE];
    if (!host_normalise(rest, strlen(rest), name))
        return error_set(err,
                         "'%.80s' is not a host name; give one such as shop.example or "
                         "*.shop.example, with no scheme or port",
                         given);
    AUTO_FREE char *normal = alloc_format("%s%s", wildcard, name);
    for (size_t i = 0; i < context->egress->rule_count; i++) {
        if (host_match(normal, context->egress->rules[i].host))
            return error_set(err,
                             "'%.80s' would hide egress[%zu]; a name is in the guest or outside it",
                             normal, i);
    }
    return json_string_set(pattern, normal);
}

static int check_ports(const struct egress *egress, struct error *err)
{
    uint16_t ports[EGRESS_MAX_PORTS];
    if (egress_ports(egress, ports) == EGRESS_MAX_PORTS)
        return error_set_at(err, "egress", "names more than %d different ports",
                            EGRESS_MAX_PORTS - 1);
    return 0;
}

/* Leaves the URL as "http://host:port". */
static int check_proxy_url(json_t *proxy, struct error *err)
{
    const char *url = json_text_at(proxy, "url", "");
    if (strchr(url, '@'))
        return error_set_at(err, "url", "must hold no password; use 'login'");
    size_t scheme = strncasecmp(url, "http://", 7) == 0 ? 7 : 0;
    AUTO_FREE char *endpoint = alloc_text(url + scheme);
    char *slash = strchr(endpoint, '/');
    if (slash && !slash[1])
        *slash = '\0';
    if (!is_endpoint(endpoint))
        return error_set_at(err, "url", "must look like http://proxy.example:3128");
    return json_object_set_new(proxy, "url", json_sprintf("http://%s", endpoint));
}

static int check_proxy(json_t *proxy, const char *directory, struct error *err)
{
    if (fields_check(proxy, "", proxy_fields, err) || check_proxy_url(proxy, err))
        return -1;
    field_anchor_path(json_object_get(proxy, "ca_file"), directory);
    json_t *login = json_object_get(proxy, "login");
    if (login &&
        (fields_check(login, "", source_fields, err) || entry_check_source(login, directory, err)))
        return error_at(err, "login");
    return 0;
}

static int check_limits(json_t *limits, struct error *err)
{
    if (limits && fields_check(limits, "", limit_fields, err))
        return -1;
    if (field_size(limits, "bytes_per_second", KIB) < KIB)
        return error_set_at(err, "bytes_per_second", "must be at least 1K");
    return 0;
}

/* Normalising can make them longer than the file was. */
static int check_size(const json_t *spec, struct error *err)
{
    AUTO_JSON json_t *settings = egress_settings(spec);
    if (json_dumpb(settings, NULL, 0, JSON_COMPACT) > EGRESS_MAX_SIZE)
        return error_set_at(err, "egress", "the rules and credentials exceed %llu KiB",
                            EGRESS_MAX_SIZE / KIB);
    return 0;
}

/* "shop.example" is short for {"host": "shop.example"}. */
static void expand_bare_hosts(json_t *list)
{
    size_t index;
    json_t *entry;
    json_array_foreach(list, index, entry) {
        if (json_is_string(entry))
            json_array_set_new(list, index, json_pack("{sO}", "host", entry));
    }
}

int spec_check_egress(json_t *spec, const char *directory, struct error *err)
{
    struct entry_context context = {.spec = spec, .directory = directory};
    expand_bare_hosts(json_object_get(spec, "egress"));
    expand_bare_hosts(json_object_get(spec, "read_only_allow"));
    if (entries_check("egress", EGRESS_MAX_ENTRIES, check_rule, context, err) ||
        entries_check("read_only_allow", EGRESS_MAX_ENTRIES, check_read_only, context, err))
        return -1;
    AUTO_JSON json_t *rules_alone = egress_rule_settings(spec);
    AUTO_EGRESS struct egress egress = egress_from(rules_alone);
    context.egress = &egress;
    if (entries_check("local_hosts", EGRESS_MAX_LOCAL_HOSTS, check_local_host, context, err) ||
        check_ports(&egress, err) || spec_check_credentials(context, err))
        return -1;
    json_t *proxy = json_object_get(spec, "upstream_proxy");
    if (json_is_string(proxy))
        json_object_set_new(spec, "upstream_proxy", proxy = json_pack("{sO}", "url", proxy));
    if (proxy && check_proxy(proxy, directory, err))
        return error_at(err, "upstream_proxy");
    if (check_limits(json_object_get(spec, "egress_limits"), err))
        return error_at(err, "egress_limits");
    return spec_check_passthrough(spec, err) ? -1 : check_size(spec, err);
}

static struct egress_rule *read_rules(const json_t *list, size_t *count)
{
    *count = json_array_size(list);
    struct egress_rule *rules = alloc_zeroed(*count + 1, sizeof(*rules));
    for (size_t i = 0; i < *count; i++) {
        rules[i].host = "";
        fields_read(json_array_get(list, i), egress_fields, &rules[i]);
    }
    return rules;
}

static void free_rules(struct egress_rule *rules, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fields_free(egress_fields, &rules[i]);
    free(rules);
}

struct egress egress_from(json_t *spec)
{
    struct egress egress = {.document = json_incref(spec)};
    const json_t *proxy = json_object_get(spec, KEY_OF(struct egress, upstream_proxy));
    egress.rules = read_rules(json_object_get(spec, "egress"), &egress.rule_count);
    egress.read_only_allow =
        read_rules(json_object_get(spec, KEY_OF(struct egress, read_only_allow)),
                   &egress.read_only_allow_count);
    egress_read_credentials(&egress);
    fields_read(proxy, proxy_fields, &egress.upstream_proxy);
    egress.upstream_proxy.login =
        entry_read_source(json_object_get(proxy, KEY_OF(struct upstream_proxy, login)),
                          SECRET_PROXY_LOGIN, SECRET_LINE);
    fields_read(json_object_get(spec, KEY_OF(struct egress, egress_limits)), limit_fields,
                &egress.egress_limits);
    return egress;
}

void egress_free(struct egress *egress)
{
    free_rules(egress->rules, egress->rule_count);
    free_rules(egress->read_only_allow, egress->read_only_allow_count);
    egress_free_credentials(egress);
    source_free(&egress->upstream_proxy.login);
    json_decref(egress->document);
    *egress = (struct egress){0};
}

json_t *egress_rule_settings(const json_t *spec)
{
    return json_pack("{sO* sO*}", "egress", json_object_get(spec, "egress"), "local_hosts",
                     json_object_get(spec, "local_hosts"));
}

json_t *egress_settings(const json_t *spec)
{
    const char *const keys[] = {
        KEY_OF(struct egress, credentials), KEY_OF(struct egress, hold_cookies),
        KEY_OF(struct egress, read_only_allow), KEY_OF(struct egress, upstream_proxy),
        KEY_OF(struct egress, egress_limits)};
    json_t *settings = egress_rule_settings(spec);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_t *value = json_object_get(spec, keys[i]);
        if (value)
            json_object_set(settings, keys[i], value);
    }
    return settings;
}
