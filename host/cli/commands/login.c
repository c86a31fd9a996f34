/* `login save`, `ls` and `rm`. */
#include "host/cli/client.h"
#include "host/cli/spec_file.h"
#include "host/spec/spec.h"
#include "host/supervisor/remote/logins.h"

static int save(struct invocation *call, struct error *err)
{
    if (name_check("login", call->arguments[1], err))
        return CLI_BAD_USAGE;
    json_t *params =
        json_pack("{ss sb}", "name", call->arguments[1], "replace", flag_given(call, "replace"));
    AUTO_JSON json_t *result =
        client_call(&call->store, call->arguments[0], "login.save", params, err);
    if (result && flag_given(call, "json"))
        print_json(result);
    return result ? 0 : -1;
}

static int list(struct invocation *call, struct error *err)
{
    AUTO_JSON json_t *document = spec_assemble(call, flag_value(call, "spec"), NULL, err);
    if (!document)
        return CLI_BAD_USAGE;
    AUTO_SPEC struct spec spec = spec_from(document);
    struct store store = store_beside(&call->store, spec.tenant);
    AUTO_JSON json_t *logins = logins_list(&store, &spec.store, err);
    if (!logins)
        return -1;
    AUTO_JSON json_t *rows = json_pack("[[ssss]]", "NAME", "SAVED", "SESSION", "STORE");
    size_t index;
    const json_t *login;
    json_array_foreach(logins, index, login) {
        json_array_append_new(rows, json_pack("[ssss]", json_text_at(login, "name", ""),
                                              json_text_at(login, "saved", "-"),
                                              json_text_at(login, "session", "-"),
                                              json_text_at(login, "store", "-")));
    }
    print_listing(call, logins, rows);
    return 0;
}

static int remove_login(struct invocation *call, struct error *err)
{
    const char *name = call->arguments[0];
    AUTO_JSON json_t *document = name_check("login", name, err)
                                     ? NULL
                                     : spec_assemble(call, flag_value(call, "spec"), NULL, err);
    if (!document)
        return CLI_BAD_USAGE;
    AUTO_SPEC struct spec spec = spec_from(document);
    struct store store = store_beside(&call->store, spec.tenant);
    if (login_remove(&(struct login_place){&store, &spec.store, name}, err))
        return error_wrap(err, "cannot remove the login '%s'", name);
    return 0;
}

#define SPEC_FLAG                                                                      \
    {                                                                                  \
        "spec", "FILE", "names a store to look in too (default: the tenant's ceiling)" \
    }

const struct command login_commands[] = {
    {
        .name = "login save",
        .usage = "ID NAME [--replace] [--json]",
        .summary = "Keep a session's cookies and local storage, for a spec's `login`",
        .flags =
            (const struct flag[]){
                {"replace", NULL, "also a login that this session neither started with nor saved"},
                {"json", NULL, "print how much was saved, as JSON"},
                {0}},
        .min_arguments = 2,
        .max_arguments = 2,
        .run = save,
    },
    {
        .name = "login ls",
        .usage = "[--spec FILE] [--json]",
        .summary = "List the saved logins",
        .flags = (const struct flag[]){SPEC_FLAG, {"json", NULL, "print JSON"}, {0}},
        .run = list,
    },
    {
        .name = "login rm",
        .usage = "NAME [--spec FILE]",
        .summary = "Remove a saved login; sessions that have it stay logged in",
        .flags = (const struct flag[]){SPEC_FLAG, {0}},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = remove_login,
    },
    {0},
};
