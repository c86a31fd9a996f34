#include "host/cli/sessions.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "host/cli/client.h"
#include "host/state/disks/volume.h"
#include "host/state/lineage.h"
#include "host/state/origin.h"
#include "host/state/record.h"
#include "host/supervisor/children/proc_file.h"

#define REPLY_TIMEOUT_SECONDS 5
#define NUMBERS_PER_TREE 65536 /* that a listing puts in order */

static json_t *describe_suspended(const struct store *store, const char *id, struct error *err)
{
    struct error why;
    AUTO_JSON json_t *record = record_load(store, id, &why);
    if (!record && errno == ENOENT)
        return NULL;
    if (!record) {
        *err = why;
        return json_pack("{ss ss ss sn ss}", "id", id, "tenant", store->tenant, "state", "damaged",
                         "parent", "error", why.text);
    }
    const json_t *origin = json_object_get(record, "origin");
    const char *parent = json_text_at(record, "parent", "");
    json_t *row = json_pack(
        "{ss sb ss ss ss? sn sn sO? sO? sO? sO? sb sO?}", "id", id, "in_store",
        record_is_stub(record), "tenant", store->tenant, "state",
        volumes_match_memory(store, record) ? "suspended" : "crashed", "parent",
        *parent ? parent : NULL, "control_socket", "agent_socket", "image",
        json_object_get(origin, "image"), "template", json_object_get(origin, "template"), "cpus",
        json_object_get(record, "cpus"), "memory", json_object_get(record, "memory_size"),
        "read_only", json_true_at(record, "read_only"), "suspended",
        json_object_get(record, "suspended"));
    json_object_set_new(row, "crashed", json_boolean(record_has_crashed(record)));
    json_object_set_new(row, "ancestors", lineage_in_record(record));
    json_object_set_new(row, "kept", json_true());
    json_object_set_new(row, "cpu_baseline",
                        json_string(cpu_baseline_names[cpu_baseline_in(origin)]));
    return makers_show(row, makers_in(origin));
}

/* The kernel walks every page for this, so it is read here and not on the supervisor's loop. */
static json_t *private_bytes(int64_t pid)
{
    AUTO_BUFFER struct buffer text = {0};
    const char *rollup = proc_file_read(&text, "/proc/%lld/smaps_rollup", (long long)pid);
    return *rollup ? json_integer((json_int_t)proc_file_number(rollup, "Private_Dirty:"))
                   : json_null();
}

json_t *session_describe(const struct store *store, const char *id, struct error *err)
{
    AUTO_CLIENT struct client client = CLIENT_NONE;
    if (client_open(&client, store, id, err))
        return errno == ENOENT ? describe_suspended(store, id, err) : NULL;
    struct timeval timeout = {.tv_sec = (time_t)clock_scaled(REPLY_TIMEOUT_SECONDS)};
    setsockopt(client.fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    errno = 0;
    AUTO_JSON json_t *session =
        client_send(&client, "inspect", NULL, NULL, err) ? NULL : client_receive(&client, err);
    if (!session && errno == EAGAIN)
        return json_pack("{ss ss ss sn}", "id", id, "tenant", store->tenant, "state",
                         "unresponsive", "parent");
    if (strcmp(json_text_at(session, "state", "ending"), "ending") != 0) {
        json_object_set_new(session, "private_bytes",
                            private_bytes(json_integer_at(session, "vmm_pid", 0)));
        return json_incref(session);
    }
    error_set(err, "session '%s' has ended", id);
    return describe_suspended(store, id, err);
}

struct dated_session {
    int64_t age;
    json_t *session;
};

struct listing {
    const struct store *store;
    struct buffer found; /* of struct dated_session */
};

static int64_t age_key(const json_t *session)
{
    return json_integer_at(session, "created", 0) * NUMBERS_PER_TREE +
           json_integer_at(session, "number", 0) % NUMBERS_PER_TREE;
}

static int collect(void *context, const char *id)
{
    struct listing *listing = context;
    struct error ignored;
    json_t *session = session_describe(listing->store, id, &ignored);
    if (session)
        buffer_append(&listing->found, &(struct dated_session){age_key(session), session},
                      sizeof(struct dated_session));
    return 0;
}

static int compare_ages(const void *one, const void *other)
{
    const struct dated_session *first = one;
    const struct dated_session *second = other;
    if (first->age != second->age)
        return first->age < second->age ? -1 : 1;
    return strverscmp(json_text_at(first->session, "id", ""),
                      json_text_at(second->session, "id", ""));
}

json_t *sessions_describe(const struct store *store)
{
    struct listing listing = {.store = store};
    store_each(store, STORE_SESSIONS, collect, &listing);
    struct dated_session *all = (struct dated_session *)listing.found.data;
    size_t count = listing.found.length / sizeof(*all);
    if (count > 0)
        qsort(all, count, sizeof(*all), compare_ages);
    json_t *sessions = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(sessions, all[i].session);
    buffer_free(&listing.found);
    return sessions;
}

/* Adds those ancestors of `session` that are not yet `known`, the oldest first. */
static void add_ancestors(json_t *all, json_t *known, const json_t *session)
{
    const json_t *ancestors = json_object_get(session, "ancestors");
    for (size_t i = json_array_size(ancestors); i-- > 0;) {
        const char *id = json_string_value(json_array_get(ancestors, i));
        if (!id || json_object_get(known, id))
            continue;
        json_object_set_new(known, id, json_true());
        json_array_append_new(all, json_pack("{ss ss ss sO?}", "id", id, "tenant",
                                             json_text_at(session, "tenant", ""), "state", "ended",
                                             "parent", json_array_get(ancestors, i + 1)));
    }
}

json_t *sessions_with_ancestors(const json_t *sessions)
{
    AUTO_JSON json_t *known = json_object();
    json_t *all = json_array();
    size_t i;
    json_t *session;
    json_array_foreach(sessions, i, session)
        json_object_set_new(known, json_text_at(session, "id", ""), json_true());
    json_array_foreach(sessions, i, session) {
        add_ancestors(all, known, session);
        json_array_append(all, session);
    }
    return all;
}
