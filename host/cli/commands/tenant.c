/* `tenant create`, `ls` and `rm`. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/units.h"
#include "host/cli/cli.h"
#include "host/cli/spec_file.h"
#include "host/spec/ceiling.h"
#include "host/spec/document.h"
#include "host/state/quota.h"
#include "host/state/record.h"
#include "host/state/tenant.h"
#include "host/supervisor/remote/bucket.h"
#include "host/supervisor/remote/logins.h"

static int read_sharing(const char *word, enum sharing *sharing, struct error *err)
{
    for (int i = 0; word && sharing_names[i]; i++) {
        *sharing = (enum sharing)i;
        if (strcasecmp(word, sharing_names[i]) == 0)
            return 0;
    }
    return word ? error_set(err, "--sharing must be silo, bridge or pool") : 0;
}

static int read_key(const char *path, struct buffer *key, struct error *err)
{
    if (path && file_read(AT_FDCWD, path, KIB, key, err))
        return -1;
    if (path && key->length != TENANT_KEY_SIZE)
        return error_set(err, "--key: '%s' must hold exactly %d random bytes", path,
                         TENANT_KEY_SIZE);
    return 0;
}

static int read_ceiling(const char *path, struct ceiling *ceiling, struct error *err)
{
    if (!path)
        return 0;
    AUTO_FREE char *directory = NULL;
    AUTO_DOCUMENT struct document document = {0};
    AUTO_JSON json_t *given = spec_file_load(&document, path, &directory, err);
    if (!given)
        return -1;
    if (ceiling_check(given, directory, err))
        return document_blame(&document, err);
    *ceiling = ceiling_from(given);
    return 0;
}

static int create(struct invocation *call, struct error *err)
{
    AUTO_TENANT struct tenant tenant = {0};
    AUTO_BUFFER struct buffer key = {0};
    uint64_t user = 0;
    if (name_check("tenant", call->arguments[0], err) ||
        read_sharing(flag_value(call, "sharing"), &tenant.sharing, err) ||
        read_key(flag_value(call, "key"), &key, err) ||
        read_ceiling(flag_value(call, "ceiling"), &tenant.ceiling, err) ||
        (flag_given(call, "uid") &&
         units_parse_count(flag_value(call, "uid"), 0, INT32_MAX, &user, err)))
        return CLI_BAD_USAGE;
    tenant.user = (uid_t)user;
    struct store store = store_beside(&call->store, call->arguments[0]);
    return tenant_create(&store, &tenant, key.data, geteuid() == 0 && !flag_given(call, "uid"),
                         err);
}

static int describe(void *list, const struct store *store)
{
    struct error err;
    AUTO_TENANT struct tenant tenant;
    if (tenant_load(&tenant, store, &err))
        return json_array_append_new(
            list, json_pack("{ss ss}", "name", store->tenant, "error", err.text));
    json_t *row = json_pack(
        "{ss ss so? sO?}", "name", store->tenant, "sharing", sharing_names[tenant.sharing], "uid",
        tenant.user ? json_integer(tenant.user) : NULL, "ceiling", tenant.ceiling.document);
    if (tenant.ceiling.has_disk)
        json_object_set_new(row, "disk_bytes", json_integer((json_int_t)quota_used(store)));
    return json_array_append_new(list, row);
}

static int list(struct invocation *call, UNUSED struct error *err)
{
    AUTO_JSON json_t *tenants = json_array();
    AUTO_JSON json_t *rows = json_pack("[[ssss]]", "NAME", "SHARING", "UID", "CEILING");
    tenant_each(&call->store, describe, tenants);
    size_t index;
    const json_t *tenant;
    json_array_foreach(tenants, index, tenant) {
        long long user = json_integer_at(tenant, "uid", 0);
        json_array_append_new(
            rows, json_pack("[s s o? s]", json_text_at(tenant, "name", ""),
                            json_text_at(tenant, "sharing", "damaged"),
                            user ? json_sprintf("%lld", user) : NULL,
                            json_is_object(json_object_get(tenant, "ceiling")) ? "yes" : "no"));
    }
    print_listing(call, tenants, rows);
    return 0;
}

/* `specs` keeps one spec for each store, under the store's URL. */
static int note_store(json_t *specs, json_t *spec)
{
    AUTO_STORE_SETTINGS struct store_settings settings = store_settings_from(spec);
    return settings.document ? json_object_set(specs, settings.url, spec) : 0;
}

static int note_store_of_record(void *specs, UNUSED const char *id, const json_t *record)
{
    return note_store(specs, record_spec(record));
}

/* Each store that its ceiling, one of its sessions or one of its logins names. */
static int purge_stores(const struct store *store, struct error *err)
{
    AUTO_TENANT struct tenant tenant;
    tenant_load(&tenant, store, err);
    AUTO_JSON json_t *specs = json_object();
    note_store(specs, tenant.ceiling.document);
    record_each(store, note_store_of_record, specs);
    AUTO_JSON json_t *stubs = login_stubs(store);
    for (size_t i = 0; i < json_array_size(stubs); i++)
        note_store(specs, json_array_get(stubs, i));
    const char *url;
    json_t *spec;
    json_object_foreach(specs, url, spec) {
        AUTO_STORE_SETTINGS struct store_settings settings = store_settings_from(spec);
        AUTO_BUCKET struct bucket bucket = BUCKET_NONE;
        if (bucket_open(&bucket, store, &settings, err) ||
            bucket_purge(&bucket, "", err) != STORE_OK)
            return error_wrap(err, "cannot empty %s (--local leaves it)", url);
    }
    return 0;
}

static int remove_tenant(struct invocation *call, struct error *err)
{
    if (name_check("tenant", call->arguments[0], err))
        return CLI_BAD_USAGE;
    struct store store = store_beside(&call->store, call->arguments[0]);
    return tenant_remove(&store, flag_given(call, "local") ? NULL : purge_stores, err);
}

static const struct flag create_flags[] = {
    {"sharing", "silo|bridge|pool", "what it has in common with others (default: bridge)"},
    {"ceiling", "FILE", "a spec that the tenant's own can only narrow"},
    {"key", "FILE", "32 bytes; hosts that share a store need the same (default: random)"},
    {"uid", "N", "the user that its VMs run as; 0 for none (default, as root: a new one)"},
    {0},
};

const struct command tenant_commands[] = {
    {
        .name = "tenant create",
        .usage = "NAME [OPTION]...",
        .summary = "Give a tenant its ceiling, key and user id",
        .flags = create_flags,
        .min_arguments = 1,
        .max_arguments = 1,
        .run = create,
    },
    {.name = "tenant ls",
     .usage = "",
     .summary = "List the tenants",
     .flags = json_flag,
     .run = list},
    {
        .name = "tenant rm",
        .usage = "NAME",
        .summary = "Remove a tenant and all its state, audit logs included",
        .flags =
            (const struct flag[]){{"local", NULL, "only from this host, not from its store"}, {0}},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = remove_tenant,
    },
    {0},
};
