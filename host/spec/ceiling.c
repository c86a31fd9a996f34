#include "host/spec/ceiling.h"

#include <math.h>
#include <string.h>

#include "base/fields.h"
#include "base/units.h"
#include "host/spec/egress/spec_entries.h"
#include "host/spec/egress/within.h"
#include "host/spec/spec_login.h"
#include "host/spec/vocabulary/vocabulary.h"

/* A number that a spec may lower. A spec that leaves it out inherits the ceiling's. */
struct bound {
    const char *within; /* the object that holds it, or NULL for the spec itself */
    const char *key;
    enum field_kind kind;
};

#define LIMIT(name) KEY_OF(struct spec, limits), KEY_OF(struct spec_limits, name)
#define EGRESS_LIMIT(name) KEY_OF(struct egress, egress_limits), KEY_OF(struct egress_limits, name)

static const struct bound bounds[] = {
    {NULL, "timeout", FIELD_DURATION},
    {NULL, KEY_OF(struct spec, budget_bits), FIELD_NUMBER},
    {NULL, KEY_OF(struct spec, max_forks), FIELD_NUMBER},
    {LIMIT(cpu), FIELD_NUMBER},
    {LIMIT(memory), FIELD_SIZE},
    {LIMIT(processes), FIELD_NUMBER},
    {LIMIT(disk_rate), FIELD_SIZE},
    {LIMIT(network_rate), FIELD_SIZE},
    {LIMIT(audit_log), FIELD_SIZE},
    {EGRESS_LIMIT(connections), FIELD_NUMBER},
    {EGRESS_LIMIT(connections_per_second), FIELD_NUMBER},
    {EGRESS_LIMIT(requests_per_second), FIELD_NUMBER},
    {EGRESS_LIMIT(bytes_per_second), FIELD_SIZE},
};

/* A spec must have the same value as the ceiling, or leave the key out and inherit it. */
static const char *const services[] = {KEY_OF(struct spec, qmodel),
                                       KEY_OF(struct egress, upstream_proxy),
                                       KEY_OF(struct spec, store), KEY_OF(struct spec, kernel)};
/* A spec may have any of the ceiling's members. */
static const char *const maps[] = {"vsock", "uploads"};
/* These describe one run, so they bound nothing. */
static const char *const meaningless[] = {
    "tenant",     "name",           "image",   "from",          "env",         "trust",
    "volumes",    "idle_after",     "on_exit", "agent_forks",   "copy_masked", "read_only_allow",
    "entrypoint", "writable_forks", "browser", "early_console", "login",       "root_disk",
    "local_hosts"};

/* What a ceiling has and a spec does not: bounds on all of a tenant's sessions on one host, and the
 * files that their `trust` may name, and their logins. */
static const struct field own_fields[] = {
    {FIELD(struct ceiling, sessions, FIELD_INTEGER), .min = 1, .max = INT64_MAX},
    {FIELD(struct ceiling, disk, FIELD_SIZE)},
    {.key = "logins", .kind = FIELD_TEXT_LIST},
    {.key = "vocabularies", .kind = FIELD_TEXT_LIST},
    {0},
};

int ceiling_check(json_t *ceiling, const char *directory, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(meaningless); i++) {
        if (json_object_get(ceiling, meaningless[i])) {
            error_set(err, "'%s' has no meaning in a ceiling", meaningless[i]);
            return error_about(err, meaningless[i]);
        }
    }
    AUTO_JSON json_t *own = json_object();
    for (const struct field *field = own_fields; field->key; field++) {
        json_object_set(own, field->key, json_object_get(ceiling, field->key));
        json_object_del(ceiling, field->key);
    }
    if (fields_check(own, "", own_fields, err) || spec_check(ceiling, directory, err))
        return -1;
    size_t index;
    json_t *path;
    json_array_foreach(json_object_get(own, "vocabularies"), index, path)
        field_anchor_path(path, directory);
    return json_object_update(ceiling, own);
}

struct ceiling ceiling_from(json_t *document)
{
    struct ceiling ceiling = {
        .document = json_incref(document),
        .cpus = (uint32_t)json_integer_at(document, KEY_OF(struct spec, cpus), 0),
        .memory = field_size(document, KEY_OF(struct spec, memory), 0),
        .has_disk = json_object_get(document, KEY_OF(struct ceiling, disk)) != NULL,
    };
    fields_read(document, own_fields, &ceiling);
    return ceiling;
}

void ceiling_free(struct ceiling *ceiling)
{
    json_decref(ceiling->document);
    *ceiling = (struct ceiling){0};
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

/* The entries of the ceiling's `hold_cookies` that the spec lacks. */
static json_t *cookies_not_held(const json_t *ceiling, const json_t *spec)
{
    AUTO_JSON json_t *names_by_host = json_object();
    json_t *missing = json_array();
    size_t index;
    json_t *entry;
    json_array_foreach(json_object_get(spec, "hold_cookies"), index, entry)
        json_group_add(names_by_host, json_text_at(entry, "host", ""), entry);
    json_array_foreach(json_object_get(ceiling, "hold_cookies"), index, entry) {
        if (!json_list_has(json_object_get(names_by_host, json_text_at(entry, "host", "")), entry))
            json_array_append_new(missing, json_deep_copy(entry));
    }
    return missing;
}

static int complete(const json_t *ceiling, json_t *spec, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        inherit(ceiling, spec, bounds[i].within, bounds[i].key);
    for (size_t i = 0; i < COUNT_OF(services); i++)
        inherit(ceiling, spec, NULL, services[i]);
    inherit(ceiling, spec, "limits", "required");
    inherit(ceiling, spec, NULL, KEY_OF(struct spec, cpu_baseline));
    if (strcmp(json_text_at(ceiling, "disclosure", ""), "sealed") == 0)
        inherit(ceiling, spec, NULL, "disclosure");

    inherit(ceiling, spec, NULL, "hold_cookies");
    AUTO_JSON json_t *cookies = cookies_not_held(ceiling, spec);
    json_array_extend(json_object_get(spec, "hold_cookies"), cookies);

    size_t index;
    json_t *entry;
    json_t *credentials = json_object_get(spec, "credentials");
    json_array_foreach(credentials, index, entry) {
        const json_t *whole = credential_entry(ceiling, json_text_at(entry, "name", ""));
        if (whole && json_object_size(entry) == 1)
            json_array_set_new(credentials, index, json_deep_copy(whole));
    }
    json_array_foreach(json_object_get(spec, "trust"), index, entry) {
        if (json_object_get(entry, "untrusted_file")) {
            error_set(err, "under a ceiling, list the selectors in the spec");
            return error_at_item(err, "trust", index);
        }
    }
    return 0;
}

int ceiling_complete(const struct ceiling *ceiling, json_t *spec, struct error *err)
{
    return ceiling->document ? complete(ceiling->document, spec, err) : 0;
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

/* `within` is the object that holds `key`, or NULL for the spec itself. */
static int refuse(const char *within, const char *key, struct error *err)
{
    error_set(err, "%s%s%s" BEYOND_CEILING, within ? within : "", within ? "." : "", key);
    error_about(err, key);
    return within ? error_about(err, within) : -1;
}

static int admit_vocabularies(const json_t *ceiling, const struct page_spec *pages,
                              struct error *err)
{
    for (size_t i = 0; i < pages->trust_count; i++) {
        for (size_t j = 0; j < pages->trust[i].vocabulary_count; j++) {
            const char *name = pages->trust[i].vocabularies[j];
            AUTO_JSON json_t *path = json_string(name);
            if (strcmp(name, VOCABULARY_COMMON) != 0 &&
                !json_list_has(json_object_get(ceiling, "vocabularies"), path)) {
                error_set(err, "the vocabulary '%s'" BEYOND_CEILING, name);
                return error_about_item(err, "trust", i);
            }
        }
    }
    return 0;
}

static int admit_host_access(const json_t *ceiling, const json_t *spec, struct error *err)
{
    enum qmodel_kind answerer = qmodel_from(spec).kind;
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        bool stays_inside = i == 0 && (answerer == QMODEL_BUILTIN || answerer == QMODEL_GUEST);
        if (!stays_inside && !json_same_at(ceiling, spec, services[i]))
            return refuse(NULL, services[i], err);
    }
    const char *key;
    json_t *value;
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        json_object_foreach(json_object_get(spec, maps[i]), key, value) {
            if (!json_equal(value, json_object_get(json_object_get(ceiling, maps[i]), key)))
                return refuse(maps[i], key, err);
        }
    }
    size_t index;
    json_array_foreach(json_object_get(spec, "credentials"), index, value) {
        if (!json_list_has(json_object_get(ceiling, "credentials"), value))
            return error_set(err, "credential %s" BEYOND_CEILING, json_text_at(value, "name", ""));
    }
    return 0;
}

static int openness(const struct spec *spec)
{
    static const int rank[] = {
        [DISCLOSURE_SEALED] = 0, [DISCLOSURE_MASKED] = 1, [DISCLOSURE_OPEN] = 2};
    return rank[spec->disclosure];
}

static int admit_keys(const struct spec *ceiling, const struct spec *spec, struct error *err)
{
    for (const struct bound *bound = bounds; bound < bounds + COUNT_OF(bounds); bound++) {
        if (amount(spec->document, bound) > amount(ceiling->document, bound))
            return refuse(bound->within, bound->key, err);
    }
    if (holder(ceiling->document, KEY_OF(struct spec, limits)) && ceiling->limits.required &&
        !spec->limits.required)
        return refuse(LIMIT(required), err);
    if (!cpu_baseline_is_within(spec->cpu_baseline, ceiling->cpu_baseline))
        return refuse(NULL, KEY_OF(struct spec, cpu_baseline), err);
    if (openness(spec) > openness(ceiling)) {
        error_set(err, "disclosure \"%s\"" BEYOND_CEILING, disclosure_names[spec->disclosure]);
        return error_about(err, "disclosure");
    }
    AUTO_JSON json_t *cookies = cookies_not_held(ceiling->document, spec->document);
    if (json_array_size(cookies) > 0) {
        error_set(err, "hold_cookies without %s" BEYOND_CEILING,
                  json_text_at(json_array_get(cookies, 0), "name", ""));
        return error_about(err, "hold_cookies");
    }
    if (egress_check_within(&ceiling->egress, &spec->egress, err) ||
        admit_vocabularies(ceiling->document, &spec->pages, err) ||
        login_check_within(ceiling->document, spec, err))
        return -1;
    return admit_host_access(ceiling->document, spec->document, err);
}

int ceiling_admit(const struct ceiling *ceiling, const struct spec *spec, struct error *err)
{
    if (!ceiling->document)
        return 0;
    AUTO_SPEC struct spec widest = spec_from(ceiling->document);
    if (admit_keys(&widest, spec, err))
        return -1;
    uint64_t unrounded = field_size(spec->document, KEY_OF(struct spec, memory), 0);
    return ceiling_admit_machine(ceiling, spec->image ? spec->image : "", spec->cpus, unrounded,
                                 err);
}

int ceiling_admit_machine(const struct ceiling *ceiling, const char *image, uint32_t cpus,
                          uint64_t memory, struct error *err)
{
    if (ceiling->document && strchr(image, '/'))
        return error_set(err, "an image given by its path" BEYOND_CEILING);
    if (ceiling->memory && memory > ceiling->memory) {
        error_set(err, "memory of %s" BEYOND_CEILING " of %s", units_show_size(memory).text,
                  units_show_size(ceiling->memory).text);
        return error_about(err, "memory");
    }
    if (ceiling->cpus && cpus > ceiling->cpus)
        return error_set(err, "%u vCPUs go beyond the tenant's ceiling", cpus);
    return 0;
}
