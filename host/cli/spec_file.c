#include "host/cli/spec_file.h"

#include <libgen.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "host/cli/guest_command.h"
#include "host/spec/edit.h"
#include "host/spec/spec_trust.h"
#include "host/state/record.h"
#include "host/state/tenant.h"
#include "vmm/messages.h"

json_t *spec_file_load(struct document *document, const char *path, char **directory,
                       struct error *err)
{
    AUTO_JSON json_t *spec = document_load(document, path, DOCUMENT_MAX_SIZE, err);
    AUTO_FREE char *copy = alloc_text(path);
    bool is_stream = strncmp(path, "/dev/", 5) == 0 || strncmp(path, "/proc/", 6) == 0;
    if (spec && !json_is_object(spec))
        error_set(err, "%s: must be a JSON object", path);
    else if (spec && !(*directory = realpath(is_stream ? "." : dirname(copy), NULL)))
        error_errno(err, "cannot find the folder of '%s'", path);
    else
        return json_incref(spec);
    return NULL;
}

/* `hosts` and `env` are left to the caller. */
static int read_overrides(const struct invocation *call, struct spec_overrides *overrides,
                          struct error *err)
{
    uint64_t cpus = 0;
    if (flag_given(call, "cpus") &&
        units_parse_count(flag_value(call, "cpus"), 1, VMM_MAX_CPUS, &cpus, err))
        return error_wrap(err, "--cpus");
    *overrides = (struct spec_overrides){
        .name = flag_value(call, "name"),
        .tenant = flag_value(call, "tenant"),
        .image = flag_value(call, "image"),
        .from = flag_value(call, "from"),
        .kernel = flag_value(call, "kernel"),
        .memory = flag_value(call, "memory"),
        .root_disk = flag_value(call, "root-disk"),
        .timeout = flag_value(call, "timeout"),
        .on_exit = flag_value(call, "on-exit"),
        .idle_after = flag_value(call, "idle-after"),
        .cpu_baseline = flag_value(call, "cpu-baseline"),
        .cpus = (uint32_t)cpus,
        .early_console = flag_given(call, "early-console"),
    };
    return 0;
}

static int apply_flags(const struct invocation *call, json_t *spec, struct spec_overrides overrides,
                       struct error *err)
{
    AUTO_JSON json_t *hosts = flag_values(call, "allow");
    AUTO_JSON json_t *variables = guest_variables(call, err);
    overrides.hosts = hosts;
    overrides.env = variables;
    return variables ? spec_override(spec, &overrides, err) : -1;
}

static int check_for_tenant(const struct store *home, json_t *document, const char *directory,
                            struct error *err)
{
    const char *name = spec_tenant(document, err);
    if (!name)
        return -1;
    struct store store = store_beside(home, name);
    AUTO_TENANT struct tenant tenant;
    if (tenant_load(&tenant, &store, err) || ceiling_complete(&tenant.ceiling, document, err) ||
        spec_check(document, directory, err))
        return -1;
    AUTO_SPEC struct spec spec = spec_from(document);
    return ceiling_admit(&tenant.ceiling, &spec, err);
}

/* A record may have come from the store, so the tenant that it names is not believed. */
static json_t *spec_of_record(const struct store *store, const char *id, struct error *err)
{
    AUTO_JSON json_t *record = record_load(store, id, err);
    json_t *spec = json_incref(record_spec(record));
    spec_replace_tenant(spec, store->tenant);
    spec_drop_unsound_trust(spec);
    return spec;
}

json_t *spec_assemble(const struct invocation *call, const char *path, const char *resume,
                      struct error *err)
{
    AUTO_FREE char *directory = NULL;
    AUTO_DOCUMENT struct document document = {0};
    AUTO_JSON json_t *spec = path     ? spec_file_load(&document, path, &directory, err)
                             : resume ? spec_of_record(&call->store, resume, err)
                                      : json_object();
    struct spec_overrides overrides = {0};
    if (!spec || read_overrides(call, &overrides, err) || apply_flags(call, spec, overrides, err))
        return NULL;
    if (check_for_tenant(&call->store, spec, directory ? directory : "/", err) == 0 &&
        (!path || spec_check_qmodel_is_private(spec, err) == 0))
        return json_incref(spec);
    if (path && !spec_error_is_overridden(&overrides, err))
        document_blame(&document, err);
    return NULL;
}
