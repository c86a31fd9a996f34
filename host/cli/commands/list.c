/* `ls`, `inspect` and `logs`. None of them wakes a session. */
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "host/cli/client.h"
#include "host/cli/sessions.h"

#define DEEPEST_INDENT 24

struct listing {
    json_t *forks; /* for each id, the sessions that name it as their parent, oldest first */
    json_t *ids;   /* each id, and whether it has its row yet */
    json_t *ordered, *rows;
};

static void add_row(struct listing *listing, json_t *session, const char *branch)
{
    AUTO_FREE char *name = alloc_format("%s%s", branch, json_text_at(session, "id", ""));
    const char *now = json_text_at(session, "state", "");
    bool fell_back = json_true_at(session, "crashed") && strcmp(now, "crashed") != 0;
    AUTO_FREE char *state = alloc_format("%s%s%s", now, fell_back ? ", crashed" : "",
                                         json_true_at(session, "read_only") ? ", read-only" : "");
    AUTO_FREE char *cpus = alloc_format("%d", (int)json_integer_at(session, "cpus", 0));
    struct size_text memory = units_show_size((uint64_t)json_integer_at(session, "memory", 0));
    uint64_t own = (uint64_t)json_integer_at(session, "private_bytes", 0);
    struct size_text private = units_show_size(own);
    bool ended = strcmp(now, "ended") == 0;
    json_array_append(listing->ordered, session);
    json_array_append_new(listing->rows,
                          json_pack("[s s s? s? s? s? s?]", name, state,
                                    json_text_at(session, "image", NULL),
                                    json_text_at(session, "template", NULL), ended ? NULL : cpus,
                                    ended ? NULL : memory.text, own ? private.text : NULL));
}

/* Adds a session and then its forks. Names can be reused, so the parent links may form a cycle. */
static void add_subtree(struct listing *listing, json_t *session, const char *branch,
                        const char *indent)
{
    const char *id = json_text_at(session, "id", "");
    if (json_true_at(listing->ids, id))
        return;
    json_object_set_new(listing->ids, id, json_true());
    add_row(listing, session, branch);

    const json_t *forks = json_object_get(listing->forks, id);
    size_t i;
    json_t *other;
    json_array_foreach(forks, i, other) {
        bool last = i + 1 == json_array_size(forks);
        bool room = strlen(indent) < 3 * DEEPEST_INDENT;
        AUTO_FREE char *fork_branch = alloc_format("%s%s", indent, last ? "└─ " : "├─ ");
        AUTO_FREE char *deeper = alloc_format("%s%s", indent, !room ? "" : last ? "   " : "│  ");
        add_subtree(listing, other, fork_branch, deeper);
    }
}

static int list(struct invocation *call, UNUSED struct error *err)
{
    AUTO_JSON json_t *present = sessions_describe(&call->store);
    AUTO_JSON json_t *sessions =
        flag_given(call, "all") ? sessions_with_ancestors(present) : json_incref(present);
    AUTO_JSON json_t *forks = json_object();
    AUTO_JSON json_t *ids = json_object();
    AUTO_JSON json_t *ordered = json_array();
    AUTO_JSON json_t *rows =
        json_pack("[[sssssss]]", "ID", "STATE", "IMAGE", "TEMPLATE", "CPUS", "MEMORY", "PRIVATE");
    struct listing listing = {forks, ids, ordered, rows};

    size_t i;
    json_t *session;
    json_array_foreach(sessions, i, session) {
        json_object_set_new(ids, json_text_at(session, "id", ""), json_false());
        json_group_add(forks, json_text_at(session, "parent", ""), session);
    }
    json_array_foreach(sessions, i, session) {
        if (!json_object_get(ids, json_text_at(session, "parent", "")))
            add_subtree(&listing, session, "", "");
    }
    json_array_foreach(sessions, i, session)
        add_subtree(&listing, session, "", "");
    print_listing(call, ordered, rows);
    return 0;
}

static int inspect(struct invocation *call, struct error *err)
{
    AUTO_JSON json_t *session = session_describe(&call->store, call->arguments[0], err);
    if (!session)
        return -1;
    if (flag_given(call, "json")) {
        print_json(session);
        return 0;
    }
    AUTO_JSON json_t *rows = json_array();
    const char *key;
    json_t *value;
    json_object_foreach(session, key, value) {
        AUTO_BUFFER struct buffer text = {0};
        json_append(&text, value);
        bool plain = json_is_string(value) || json_is_null(value);
        json_array_append_new(
            rows, json_pack("[so]", key,
                            plain ? json_incref(value) : json_from_bytes(text.data, text.length)));
    }
    print_table(rows);
    return 0;
}

static int logs(struct invocation *call, struct error *err)
{
    AUTO_JSON json_t *result = client_call(&call->store, call->arguments[0], "logs", NULL, err);
    if (!result)
        return -1;
    if (flag_given(call, "json")) {
        print_json(result);
        return 0;
    }
    const char *guest = json_text_at(result, "guest", "");
    print_text(guest, strlen(guest));
    const char *notes = json_text_at(result, "carrel", "");
    if (*guest && *notes && guest[strlen(guest) - 1] != '\n')
        putchar('\n');
    for (const char *end; (end = strchr(notes, '\n')); notes = end + 1) {
        fputs("carrel: ", stdout);
        print_text(notes, (size_t)(end + 1 - notes));
    }
    return 0;
}

static const struct flag list_flags[] = {
    {"all", NULL, "add their ancestors that have ended"},
    {"json", NULL, "print JSON"},
    {0},
};

const struct command list_commands[] = {
    {
        .name = "ls",
        .usage = "[OPTION]...",
        .summary = "List the sessions, each above its forks",
        .flags = list_flags,
        .run = list,
    },
    {
        .name = "inspect",
        .usage = "ID",
        .summary = "Show a session's state, parent and sockets",
        .flags = json_flag,
        .min_arguments = 1,
        .max_arguments = 1,
        .run = inspect,
    },
    {
        .name = "logs",
        .usage = "ID",
        .summary = "Show a session's console, detached output and Carrel's notes",
        .details =
            "The last 256 KiB are kept, until the session ends. Control characters are escaped.",
        .flags = json_flag,
        .min_arguments = 1,
        .max_arguments = 1,
        .run = logs,
    },
    {0},
};
