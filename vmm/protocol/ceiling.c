#include "vmm/protocol/ceiling.h"

#include <math.h>
#include <string.h>

#include "base/units.h"
#include "vmm/protocol/egress/credentials.h"
#include "vmm/protocol/egress/rules.h"
#include "vmm/protocol/fields.h"
#include "vmm/protocol/schema/spec_qmodel.h"
#include "vmm/protocol/spec.h"

/* A number that a spec may lower. One that it leaves out is the ceiling's. */
struct bound {
    const char *within; /* the object that holds it, or NULL for the spec itself */
    const char *key;
    enum field_kind kind;
};

static const struct bound bounds[] = {
    {NULL, "timeout", FIELD_DURATION},
    {NULL, "budget_bits", FIELD_NUMBER},
    {NULL, "max_forks", FIELD_NUMBER},
    {"limits", "cpu", FIELD_NUMBER},
    {"limits", "memory", FIELD_SIZE},
    {"limits", "processes", FIELD_NUMBER},
    {"limits", "disk_rate", FIELD_SIZE},
    {"limits", "network_rate", FIELD_SIZE},
    {"limits", "audit_log", FIELD_SIZE},
    {"egress_limits", "connections", FIELD_NUMBER},
    {"egress_limits", "connections_per_second", FIELD_NUMBER},
    {"egress_limits", "requests_per_second", FIELD_NUMBER},
    {"egress_limits", "bytes_per_second", FIELD_SIZE},
};

/* A spec has the ceiling's, or leaves it out and gets it. */
static const char *const services[] = {"qmodel", "upstream_proxy", "store", "kernel"};
/* A spec may have any of the ceiling's members. */
static const char *const maps[] = {"vsock", "uploads"};
/* These describe one run, so they bound nothing. */
static const char *const meaningless[] = {
    "tenant",       "name",       "image",   "from",        "env",         "trust",
    "volumes",      "idle_after", "on_exit", "agent_forks", "copy_masked", "read_only_allow",
    "hold_cookies", "entrypoint"};

int ceiling_check(json_t *ceiling, const char *directory, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(meaningless); i++) {
        if (json_object_get(ceiling, meaningless[i]))
            return error_set(err, "'%s' has no meaning in a ceiling", meaningless[i]);
    }
    AUTO_JSON json_t *sessions = json_incref(json_object_get(ceiling, "sessions"));
    if (sessions && json_integer_value(sessions) < 1)
        return error_set(err, "sessions: must be a whole number from 1");
    json_object_del(ceiling, "sessions");
    if (spec_check(ceiling, directory, err))
        return -1;
    return sessions ? json_object_set(ceiling, "sessions", sessions) : 0;
}

static json_t *holder(const json_t *spec, const char *within)
{
    return within ? json_object_get(spec, within) : (json_t *)spec;
}

static void inherit(const json_t *ceiling, json_t *spec, const char *within, const char *key)
{
    const json_t *value = json_object_get(holder(ceiling, within), key);
    if (value && !holder(spec, within))
        json_object_set_new(spec, within, json_object());
    if (value && !json_object_get(holder(spec, within), key))
        json_object_set_new(holder(spec, within), key, json_deep_copy(value));
}

int ceiling_complete(const json_t *ceiling, json_t *spec, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        inherit(ceiling, spec, bounds[i].within, bounds[i].key);
    for (size_t i = 0; i < COUNT_OF(services); i++)
        inherit(ceiling, spec, NULL, services[i]);
    inherit(ceiling, spec, "limits", "required");
    if (strcmp(json_text_at(ceiling, "disclosure", ""), "sealed") == 0)
        inherit(ceiling, spec, NULL, "disclosure");

    size_t index;
    json_t *entry;
    json_t *credentials = json_object_get(spec, "credentials");
    json_array_foreach(credentials, index, entry) {
        const json_t *whole = credential_find(ceiling, json_text_at(entry, "name", ""));
        if (whole && json_object_size(entry) == 1)
            json_array_set_new(credentials, index, json_deep_copy(whole));
    }
    json_array_foreach(json_object_get(spec, "trust"), index, entry) {
        if (json_object_get(entry, "untrusted_file"))
            return error_set(err, "trust[%zu]: under a ceiling, list the selectors in the spec",
                             index);
    }
    return 0;
}

static double amount(const json_t *spec, const struct bound *bound)
{
    const json_t *object = holder(spec, bound->within);
    if (!json_object_get(object, bound->key))
        return INFINITY;
    if (bound->kind == FIELD_NUMBER)
        return json_number_value(json_object_get(object, bound->key));
    uint64_t value = bound->kind == FIELD_SIZE ? field_size(object, bound->key, 0)
                                               : field_duration_ms(object, bound->key, 0);
    return value ? (double)value : INFINITY; /* a timeout of 0 is none */
}

static bool is_member(const json_t *value, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_equal(value, json_array_get(list, i)))
            return true;
    }
    return false;
}

static bool have_same(const json_t *one, const json_t *other, const char *key)
{
    const json_t *mine = json_object_get(one, key);
    return mine ? json_equal(mine, json_object_get(other, key)) : !json_object_get(other, key);
}

static bool has_port(const json_t *rule, int64_t port)
{
    int64_t own = json_integer_at(rule, "port", 0);
    return own ? own == port : port == 0 || port == 80 || port == 443;
}

/* "*.a.example" is matched as a name, which only a pattern that covers all of it can match. */
static bool rule_covers(const json_t *wide, const json_t *narrow)
{
    const char *host = json_text_at(narrow, "host", "");
    if (!host_match(json_text_at(wide, "host", ""), host) ||
        !has_port(wide, json_integer_at(narrow, "port", 0)) ||
        !have_same(wide, narrow, "connect_to") || !have_same(wide, narrow, "ca_file") ||
        (json_true_at(wide, "inspect") && !json_true_at(narrow, "inspect")))
        return false;
    const json_t *methods = json_object_get(narrow, "methods");
    const json_t *paths = json_object_get(narrow, "paths");
    bool covered = (methods || !json_object_get(wide, "methods")) &&
                   (paths || !json_object_get(wide, "paths"));
    for (size_t i = 0; i < json_array_size(methods) && json_object_get(wide, "methods"); i++)
        covered &= is_member(json_array_get(methods, i), json_object_get(wide, "methods"));
    for (size_t i = 0; i < json_array_size(paths); i++)
        covered &= egress_entry_covers_path(wide, json_string_value(json_array_get(paths, i)));
    return covered;
}

static bool overlap_in_port(const json_t *one, const json_t *other)
{
    return has_port(one, json_integer_at(other, "port", 0)) ||
           has_port(other, json_integer_at(one, "port", 0));
}

/* For any host only the most specific rules count, in the ceiling as in a spec. So `rule` has to
 * keep within those for its own pattern, and within those for each narrower pattern that the spec
 * leaves to it. */
static bool keeps_within(const json_t *wide_rules, const json_t *rule, const char *host)
{
    AUTO_JSON json_t *applied = json_deep_copy(rule);
    json_object_set_new(applied, "host", json_string(host));
    size_t best = 0;
    bool covered = false;
    size_t index;
    const json_t *wide;
    json_array_foreach(wide_rules, index, wide) {
        size_t match =
            overlap_in_port(wide, rule) ? host_match(json_text_at(wide, "host", ""), host) : 0;
        covered &= match <= best;
        best = MAX(best, match);
        covered |= match == best && rule_covers(wide, applied);
    }
    return covered;
}

static bool is_left_to(const json_t *rules, const json_t *rule, const char *host)
{
    size_t match = host_match(json_text_at(rule, "host", ""), host);
    int64_t port = json_integer_at(rule, "port", 0);
    size_t index;
    const json_t *other;
    json_array_foreach(rules, index, other) {
        if (match && has_port(other, port) &&
            host_match(json_text_at(other, "host", ""), host) > match)
            return false;
    }
    return match > 0;
}

static int admit_egress(const json_t *ceiling, const json_t *spec, struct error *err)
{
    const json_t *wide_rules = json_object_get(ceiling, "egress");
    const json_t *rules = json_object_get(spec, "egress");
    size_t index;
    const json_t *rule;
    json_array_foreach(rules, index, rule) {
        const char *host = json_text_at(rule, "host", "");
        bool admitted = keeps_within(wide_rules, rule, host);
        for (size_t i = 0; admitted && i < json_array_size(wide_rules); i++) {
            host = json_text_at(json_array_get(wide_rules, i), "host", "");
            admitted = !is_left_to(rules, rule, host) || keeps_within(wide_rules, rule, host);
        }
        if (!admitted)
            return error_set(err, "egress[%zu], for %s,", index, host);
    }
    return 0;
}

static int admit_host_access(const json_t *ceiling, const json_t *spec, struct error *err)
{
    enum qmodel_kind answerer = qmodel_kind_of(json_object_get(spec, "qmodel"));
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        bool stays_inside = i == 0 && (answerer == QMODEL_BUILTIN || answerer == QMODEL_GUEST);
        if (!stays_inside && !have_same(ceiling, spec, services[i]))
            return error_set(err, "%s", services[i]);
    }
    const char *key;
    json_t *value;
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        json_object_foreach(json_object_get(spec, maps[i]), key, value) {
            if (!json_equal(value, json_object_get(json_object_get(ceiling, maps[i]), key)))
                return error_set(err, "%s.%s", maps[i], key);
        }
    }
    size_t index;
    json_array_foreach(json_object_get(spec, "credentials"), index, value) {
        if (!is_member(value, json_object_get(ceiling, "credentials")))
            return error_set(err, "credential %s", json_text_at(value, "name", ""));
    }
    return strchr(json_text_at(spec, "image", ""), '/')
               ? error_set(err, "an image given by its path")
               : 0;
}

static int openness(const json_t *spec)
{
    static const char *const order[] = {"masked", "sealed", "open", NULL};
    static const int rank[] = {1, 0, 2};
    return rank[field_choice(spec, "disclosure", order)];
}

/* Leaves the name of the first thing that is too wide in `err`. */
static int find_excess(const json_t *ceiling, const json_t *spec, struct error *err)
{
    for (const struct bound *bound = bounds; bound < bounds + COUNT_OF(bounds); bound++) {
        if (amount(spec, bound) > amount(ceiling, bound))
            return error_set(err, "%s%s%s", bound->within ? bound->within : "",
                             bound->within ? "." : "", bound->key);
    }
    if (json_true_at(holder(ceiling, "limits"), "required") &&
        !json_true_at(holder(spec, "limits"), "required"))
        return error_set(err, "limits.required");
    if (openness(spec) > openness(ceiling))
        return error_set(err, "disclosure \"%s\"", json_text_at(spec, "disclosure", "masked"));
    return admit_egress(ceiling, spec, err) || admit_host_access(ceiling, spec, err) ? -1 : 0;
}

int ceiling_admit(const json_t *ceiling, const json_t *spec, struct error *err)
{
    struct error what;
    if (find_excess(ceiling, spec, &what))
        return error_set(err, "%s goes beyond the tenant's ceiling", what.text);
    return ceiling_admit_machine(ceiling, (uint32_t)json_integer_at(spec, "cpus", 0),
                                 field_size(spec, "memory", 0), err);
}

int ceiling_admit_machine(const json_t *ceiling, uint32_t cpus, uint64_t memory, struct error *err)
{
    uint64_t most = field_size(ceiling, "memory", UINT64_MAX);
    if (memory > most)
        return error_set(err, "memory of %s goes beyond the tenant's ceiling of %s",
                         units_show_size(memory).text, units_show_size(most).text);
    if (cpus > json_integer_at(ceiling, "cpus", cpus))
        return error_set(err, "%u vCPUs go beyond the tenant's ceiling", cpus);
    return 0;
}
