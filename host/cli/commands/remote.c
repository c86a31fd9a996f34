/* `upload` and `snapshot upload`: putting into the store what is only on this host. */
#include "host/cli/spec_file.h"
#include "host/state/claim.h"
#include "host/state/disks/tidy.h"
#include "host/state/record.h"
#include "host/supervisor/remote/lease.h"
#include "host/supervisor/remote/templates.h"

static int require_store(const struct store_settings *settings, struct error *err)
{
    return settings->document
               ? 0
               : error_set(err, "neither the spec nor the tenant's ceiling has a 'store'");
}

static int upload_session(struct invocation *call, struct error *err)
{
    const char *id = call->arguments[0];
    AUTO_JSON json_t *record =
        name_check("session", id, err) ? NULL : record_load(&call->store, id, err);
    AUTO_STORE_SETTINGS struct store_settings settings = store_settings_from(record_spec(record));
    struct lease lease = {&call->store, &settings, id, -1};
    if (!record || require_store(&settings, err) ||
        (lease.directory = claim_take(&call->store, id, err)) < 0)
        return -1;
    int result = lease_give_back(&lease, err);
    claim_release(&call->store, id, lease.directory);
    layers_tidy_up(&call->store);
    return result;
}

static int upload_template(struct invocation *call, struct error *err)
{
    AUTO_JSON json_t *document = spec_assemble(call, flag_value(call, "spec"), NULL, err);
    AUTO_SPEC struct spec spec = spec_from(document);
    if (!document || require_store(&spec.store, err))
        return CLI_BAD_USAGE;
    char id[TEMPLATE_ID_SIZE];
    struct store store = store_beside(&call->store, spec.tenant);
    AUTO_BUCKET struct bucket bucket = BUCKET_NONE;
    return bucket_open(&bucket, &store, &spec.store, err) || bucket_probe(&bucket, err)
               ? -1
               : template_upload(&bucket, call->arguments[0],
                                 flag_given(call, "replace") ? CLASH_REPLACE : CLASH_REFUSE, id,
                                 err);
}

const struct command remote_commands[] = {
    {
        .name = "upload",
        .usage = "ID",
        .summary = "Try again to put a suspended session into its store",
        .min_arguments = 1,
        .max_arguments = 1,
        .run = upload_session,
    },
    {
        .name = "snapshot upload",
        .usage = "NAME [--spec FILE] [--replace]",
        .summary = "Put a template into the store, for every host to start from",
        .flags =
            (const struct flag[]){
                {"spec", "FILE", "names the store (default: the tenant's ceiling)"},
                {"replace", NULL,
                 "take the name from another template; a host that has fetched that one keeps it"},
                {0}},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = upload_template,
    },
    {0},
};
