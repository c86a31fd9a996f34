#include "host/spec/spec.h"

#include <stdio.h>
#include <string.h>

#include "base/fields.h"
#include "base/names.h"
#include "base/units.h"

#define DEFAULT_BUDGET_BITS 65536
#define MAX_BUDGET_BITS 1e12
#define DEFAULT_SESSIONS 256
#define DEFAULT_VOLUME_SIZE GIB
#define MIN_VOLUME_SIZE (16 * MIB)
#define MAX_VOLUME_SIZE (1024 * GIB)

const char *const disclosure_names[] = {"masked", "open", "sealed", NULL};
static const char *const exits[] = {"destroy", "suspend", NULL};

static const struct field spec_fields[] = {
    {FIELD(struct spec, tenant, FIELD_TEXT)},
    {FIELD(struct spec, name, FIELD_TEXT)},
    {FIELD(struct spec, image, FIELD_TEXT)},
    {FIELD(struct spec, from, FIELD_TEXT)},
    {FIELD(struct spec, kernel, FIELD_TEXT)},
    {FIELD(struct spec, cpus, FIELD_INTEGER), .min = 1, .max = VMM_MAX_CPUS},
    {FIELD(struct spec, memory, FIELD_SIZE)},
    {FIELD(struct spec, cpu_baseline, FIELD_CHOICE), .choices = cpu_baseline_names},
    {FIELD(struct spec, early_console, FIELD_BOOL)},
    {FIELD_MS(struct spec, timeout)},
    {FIELD_MS(struct spec, idle_after)},
    {.key = "on_exit", .kind = FIELD_CHOICE, .choices = exits},
    {FIELD(struct spec, disclosure, FIELD_CHOICE), .choices = disclosure_names},
    {FIELD(struct spec, budget_bits, FIELD_NUMBER)},
    {FIELD(struct spec, max_forks, FIELD_INTEGER), .max = SPEC_MAX_SESSIONS - 1},
    {.key = "agent_forks"},
    {FIELD(struct spec, writable_forks, FIELD_BOOL)},
    {FIELD(struct spec, entrypoint, FIELD_TEXT_LIST)},
    {FIELD(struct spec, env, FIELD_OBJECT)},
    {FIELD(struct spec, root_disk, FIELD_SIZE)},
    {.key = "volumes", .kind = FIELD_LIST},
    {FIELD(struct spec, vsock, FIELD_OBJECT)},
    {.key = "limits", .kind = FIELD_OBJECT},
    /* These have checks of their own. */
    {.key = "browser", .kind = FIELD_OBJECT},
    {.key = "login", .kind = FIELD_TEXT},
    {.key = "store"},
    {.key = "qmodel"},
    {.key = "trust"},
    {.key = "copy_masked"},
    {.key = "uploads"},
    {.key = "egress"},
    {.key = "credentials"},
    {.key = "hold_cookies"},
    {.key = "read_only_allow"},
    {.key = "local_hosts", .kind = FIELD_TEXT_LIST},
    {.key = "upstream_proxy"},
    {.key = "egress_limits"},
    {0},
};

static const struct field volume_fields[] = {
    {FIELD(struct spec_volume, name, FIELD_TEXT), .required = true},
    {FIELD(struct spec_volume, path, FIELD_TEXT), .required = true},
    {FIELD(struct spec_volume, size, FIELD_SIZE)},
    {0},
};

static const struct field limit_fields[] = {
    {FIELD(struct spec_limits, cpu, FIELD_NUMBER)},
    {FIELD(struct spec_limits, memory, FIELD_SIZE)},
    {FIELD(struct spec_limits, processes, FIELD_INTEGER), .min = 8, .max = 1 << 22},
    {FIELD(struct spec_limits, disk_rate, FIELD_SIZE)},
    {FIELD(struct spec_limits, network_rate, FIELD_SIZE)},
    {FIELD(struct spec_limits, audit_log, FIELD_SIZE)},
    {FIELD(struct spec_limits, required, FIELD_BOOL)},
    {0},
};

static int check_name(const json_t *document, const char *key, const char *what, struct error *err)
{
    const char *name = json_text_at(document, key, NULL);
    return name && name_check(what, name, err) ? error_at(err, key) : 0;
}

static int check_origin(json_t *document, const char *directory, struct error *err)
{
    if (json_object_get(document, "image") && json_object_get(document, "from"))
        return error_set(err, "give 'image' or 'from', not both");
    field_anchor_path(json_object_get(document, "kernel"), directory);
    if (strchr(json_text_at(document, "image", ""), '/'))
        field_anchor_path(json_object_get(document, "image"), directory);
    else if (check_name(document, "image", "image", err))
        return -1;
    return check_name(document, "from", "snapshot", err);
}

static int check_amounts(json_t *document, struct error *err)
{
    uint64_t memory = field_size(document, "memory", VMM_MIN_MEMORY);
    if (memory < VMM_MIN_MEMORY || memory > VMM_MAX_MEMORY)
        return error_set_at(err, "memory", "%s is not between 64M and 16G",
                            units_show_size(memory).text);
    double bits = json_number_value(json_object_get(document, "budget_bits"));
    if (bits < 0 || bits > MAX_BUDGET_BITS)
        return error_set_at(err, "budget_bits", "must be from 0 to %.0f", MAX_BUDGET_BITS);
    const json_t *forks = field_make_whole(document, "agent_forks");
    if (forks && !json_is_boolean(forks) && json_integer_at(document, "agent_forks", -1) < 0)
        return error_set_at(err, "agent_forks", "must be true, false or a number of forks");
    return 0;
}

static int check_limits(json_t *limits, struct error *err)
{
    static const struct {
        const char *key;
        uint64_t least;
    } sizes[] = {{"memory", 16 * MIB},
                 {"disk_rate", 64 * KIB},
                 {"network_rate", KIB},
                 {"audit_log", 64 * KIB}};
    if (!limits)
        return 0;
    if (fields_check(limits, "", limit_fields, err))
        return -1;
    const json_t *cpu = json_object_get(limits, "cpu");
    if (cpu && (json_number_value(cpu) < 0.01 || json_number_value(cpu) > 4096))
        return error_set_at(err, "cpu", "must be from 0.01 to 4096 processors");
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (field_size(limits, sizes[i].key, sizes[i].least) < sizes[i].least)
            return error_set_at(err, sizes[i].key, "must be at least %s",
                                units_show_size(sizes[i].least).text);
    }
    return 0;
}

/* No cgroup sees the guest's traffic, so the gateway enforces this limit. */
static void hand_network_rate_to_gateway(json_t *document)
{
    const json_t *limits = json_object_get(document, "limits");
    uint64_t rate = field_size(limits, "network_rate", 0);
    if (rate && !json_object_get(document, "egress_limits"))
        json_object_set_new(document, "egress_limits", json_object());
    json_t *gateway = json_object_get(document, "egress_limits");
    if (rate && rate < field_size(gateway, "bytes_per_second", UINT64_MAX))
        json_object_set_new(gateway, "bytes_per_second", json_integer((json_int_t)rate));
}

int spec_check_environment(json_t *variables, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach(variables, name, value) {
        if (!*name || strchr(name, '=')) {
            error_set(err, "'%.64s' cannot name a variable", name);
            error_about(err, name);
            return error_at(err, "env");
        }
        if (!json_is_string(value)) {
            error_set_at(err, name, "must be a string");
            return error_at(err, "env");
        }
    }
    return 0;
}

static int check_disk_size(const json_t *object, const char *key, struct error *err)
{
    uint64_t size = field_size(object, key, MIN_VOLUME_SIZE);
    return size < MIN_VOLUME_SIZE || size > MAX_VOLUME_SIZE
               ? error_set_at(err, key, "must be between 16M and 1T")
               : 0;
}

static int check_volume(json_t *volumes, size_t index, struct error *err)
{
    json_t *volume = json_array_get(volumes, index);
    if (fields_check(volume, "", volume_fields, err))
        return -1;
    if (check_name(volume, "name", "volume", err))
        return -1;
    const char *path = json_text_at(volume, "path", "");
    if (path[0] != '/' || !path[strspn(path, "/")] || strlen(path) > SPEC_MAX_VOLUME_PATH)
        return error_set_at(err, "path", "must be an absolute path below /, such as /data");
    if (check_disk_size(volume, "size", err))
        return -1;
    for (size_t i = 0; i < index; i++) {
        const json_t *other = json_array_get(volumes, i);
        if (json_equal(json_object_get(other, "name"), json_object_get(volume, "name")) ||
            json_equal(json_object_get(other, "path"), json_object_get(volume, "path")))
            return error_set(err, "repeats the name or path of volumes[%zu]", i);
    }
    return 0;
}

static int check_volumes(json_t *document, struct error *err)
{
    json_t *volumes = json_object_get(document, "volumes");
    if (json_array_size(volumes) > SPEC_MAX_VOLUMES)
        return error_set_at(err, "volumes", "at most %d are allowed", SPEC_MAX_VOLUMES);
    for (size_t i = 0; i < json_array_size(volumes); i++) {
        if (check_volume(volumes, i, err))
            return error_at_item(err, "volumes", i);
    }
    return check_disk_size(document, "root_disk", err);
}

static int check_vsock(json_t *map, const char *directory, struct error *err)
{
    const char *port;
    json_t *path;
    json_object_foreach(map, port, path) {
        uint64_t number;
        if (units_parse_count(port, SPEC_FIRST_MAPPED_PORT, UINT32_MAX - 1, &number, err)) {
            error_wrap(err, "bad port");
            return error_about(err, port);
        }
        if (port[0] == '0' || json_string_length(path) == 0)
            return error_set_at(err, port, "must be a port with no leading zero, and a path");
        field_anchor_path(path, directory);
    }
    return 0;
}

int spec_check(json_t *document, const char *directory, struct error *err)
{
    if (fields_check(document, "", spec_fields, err) ||
        check_name(document, "tenant", "tenant", err) ||
        check_name(document, "name", "session", err) || check_origin(document, directory, err) ||
        check_amounts(document, err))
        return -1;
    if (check_limits(json_object_get(document, "limits"), err))
        return error_at(err, "limits");
    if (spec_check_environment(json_object_get(document, "env"), err) ||
        check_volumes(document, err) || spec_check_store(document, directory, err))
        return -1;
    if (check_vsock(json_object_get(document, "vsock"), directory, err))
        return error_at(err, "vsock");
    if (check_name(document, "login", "login", err) || spec_check_browser(document, err) ||
        spec_check_qmodel(document, directory, err) ||
        spec_check_egress(document, directory, err) || spec_check_trust(document, directory, err))
        return -1;
    hand_network_rate_to_gateway(document);
    return 0;
}

struct spec_volumes spec_volumes_from(const json_t *document)
{
    const json_t *list = json_object_get(document, KEY_OF(struct spec, volumes));
    struct spec_volumes volumes = {.count = MIN(json_array_size(list), SPEC_MAX_VOLUMES)};
    for (size_t i = 0; i < volumes.count; i++) {
        volumes.items[i] = (struct spec_volume){"", "", DEFAULT_VOLUME_SIZE};
        fields_read(json_array_get(list, i), volume_fields, &volumes.items[i]);
    }
    return volumes;
}

struct spec spec_from(json_t *document)
{
    const json_t *agent_forks = json_object_get(document, KEY_OF(struct spec, agent_forks));
    struct spec spec = {
        .document = json_incref(document),
        .tenant = "default",
        .suspend_on_exit = field_choice(document, "on_exit", exits) == 1,
        .budget_bits = DEFAULT_BUDGET_BITS,
        .max_forks = DEFAULT_SESSIONS - 1,
        .agent_forks =
            json_is_true(agent_forks) ? SPEC_MAX_SESSIONS : (size_t)json_integer_value(agent_forks),
        .volumes = spec_volumes_from(document),
        .limits = {.required = true},
        .egress = egress_from(document),
        .qmodel = qmodel_from(document),
        .store = store_settings_from(document),
        .pages = page_spec_from(document),
        .browser = browser_settings_from(document),
    };
    fields_read(document, spec_fields, &spec);
    fields_read(json_object_get(document, KEY_OF(struct spec, limits)), limit_fields, &spec.limits);
    spec.memory = roundup(spec.memory, MIB);
    spec.root_disk = roundup(spec.root_disk, MIB);
    return spec;
}

void spec_free(struct spec *spec)
{
    page_spec_free(&spec->pages);
    egress_free(&spec->egress);
    store_settings_free(&spec->store);
    json_decref(spec->document);
    *spec = (struct spec){0};
}

const char *spec_mapped_socket(const struct spec *spec, uint32_t port)
{
    char digits[16];
    snprintf(digits, sizeof(digits), "%u", port);
    return json_text_at(spec->vsock, digits, NULL);
}
