/* `fork`, `promote`, `rollback` and `pause`. */
#include <stdio.h>

#include "base/units.h"
#include "host/cli/client.h"
#include "host/spec/spec.h"

static int fork_session(struct invocation *call, struct error *err)
{
    uint64_t count = 1;
    if (flag_given(call, "count") &&
        units_parse_count(flag_value(call, "count"), 1, SPEC_MAX_SESSIONS - 1, &count, err))
        return cli_bad_usage(err, "--count: %s", err->text);
    if (flag_given(call, "read-only") && flag_given(call, "writable"))
        return cli_bad_usage(err, "give --read-only or --writable, not both");
    json_t *params =
        json_pack("{si sb sb sb}", "count", (int)count, "read_only", flag_given(call, "read-only"),
                  "writable", flag_given(call, "writable"), "paused", flag_given(call, "paused"));
    AUTO_JSON json_t *result = client_call(&call->store, call->arguments[0], "fork", params, err);
    if (result && flag_given(call, "json"))
        print_json(result);
    const json_t *ids = json_object_get(result, "ids");
    for (size_t i = 0; i < json_array_size(ids) && !flag_given(call, "json"); i++)
        puts(json_string_value(json_array_get(ids, i)));
    return result ? 0 : -1;
}

static int call_quietly(struct invocation *call, const char *method, json_t *params,
                        struct error *err)
{
    AUTO_JSON json_t *result = client_call(&call->store, call->arguments[0], method, params, err);
    return result ? 0 : -1;
}

static int promote(struct invocation *call, struct error *err)
{
    bool keep_siblings = flag_given(call, "keep-siblings");
    bool only = flag_given(call, "only");
    if (keep_siblings && only)
        return cli_bad_usage(err, "give --keep-siblings or --only, not both");
    return call_quietly(call, "promote",
                        json_pack("{sb sb}", "keep_siblings", keep_siblings, "only", only), err);
}

static int pause_session(struct invocation *call, struct error *err)
{
    return call_quietly(call, "pause", NULL, err);
}

static int rollback(struct invocation *call, struct error *err)
{
    if (name_check("snapshot", call->arguments[1], err))
        return CLI_BAD_USAGE;
    return call_quietly(call, "rollback", json_pack("{ss}", "snapshot", call->arguments[1]), err);
}

static const struct flag fork_flags[] = {
    {"count", "N", "how many forks (default: 1)"},
    {"read-only", NULL, "they may send only GET, HEAD and OPTIONS until promoted (the default)"},
    {"writable", NULL,
     "they may write at once, and so may repeat a request that the parent has begun"},
    {"paused", NULL, "they run only once they get a request"},
    {"json", NULL, "print JSON, with their agent sockets"},
    {0},
};

static const struct flag promote_flags[] = {
    {"keep-siblings", NULL, "end none"},
    {"only", NULL, "end every other fork of the tree, above and below it too"},
    {0},
};

const struct command life_commands[] = {
    {
        .name = "fork",
        .usage = "ID [OPTION]...",
        .summary = "Copy a running session, and print one new id a line",
        .flags = fork_flags,
        .min_arguments = 1,
        .max_arguments = 1,
        .run = fork_session,
    },
    {
        .name = "promote",
        .usage = "ID [--keep-siblings | --only]",
        .summary = "Let a fork write, and end its parent's other forks",
        .details = "The tree's volumes follow it from now on.",
        .flags = promote_flags,
        .min_arguments = 1,
        .max_arguments = 1,
        .run = promote,
    },
    {
        .name = "rollback",
        .usage = "ID SNAPSHOT",
        .summary = "Put a session back to a snapshot, keeping its id, spec and budget",
        .min_arguments = 2,
        .max_arguments = 2,
        .run = rollback,
    },
    {
        .name = "pause",
        .usage = "ID",
        .summary = "Stop a session's vCPUs until its next request",
        .details = "It keeps its memory. `fork` and `snapshot create` leave it paused.",
        .min_arguments = 1,
        .max_arguments = 1,
        .run = pause_session,
    },
    {0},
};
