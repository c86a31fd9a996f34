#include "tools/cli/sessions.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "tools/cli/client.h"
#include "vmm/session/store/claim.h"

#define PATIENCE_SECONDS 5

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
    return json_pack("{ss sb ss ss ss? sn sn sO? sO? sO? sO? sb sO?}", "id", id, "in_store",
                     record_is_stub(record), "tenant", store->tenant, "state", "suspended",
                     "parent", *parent ? parent : NULL, "control_socket", "agent_socket", "image",
                     json_object_get(origin, "image"), "template",
                     json_object_get(origin, "template"), "cpus", json_object_get(record, "cpus"),
                     "memory", json_object_get(record, "memory_size"), "read_only",
                     json_true_at(record, "read_only"), "suspended",
                     json_object_get(record, "suspended"));
}

/* The kernel walks every page for this, so it is read here and not on the supervisor's loop. */
static json_t *private_bytes(int64_t pid)
{
    static const char label[] = "Private_Dirty:";
    struct error ignored;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *path = alloc_format("/proc/%lld/smaps_rollup", (long long)pid);
    const char *line = file_read(AT_FDCWD, path, 16 * KIB, &text, &ignored)
                           ? NULL
                           : strstr((char *)text.data, label);
    return line ? json_integer(strtoll(line + strlen(label), NULL, 10) * 1024) : json_null();
}

json_t *session_describe(const struct store *store, const char *id, struct error *err)
{
    AUTO_CLIENT struct client client = CLIENT_NONE;
    if (client_open(&client, store, id, err))
        return errno == ENOENT ? describe_suspended(store, id, err) : NULL;
    struct timeval patience = {.tv_sec = (time_t)clock_scaled(PATIENCE_SECONDS)};
    setsockopt(client.fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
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

struct census {
    const struct store *store;
    json_t *sessions;
};

static int64_t age_key(const json_t *session)
{
    return json_integer_at(session, "created", 0) * 65536 +
           json_integer_at(session, "number", 0) % 65536;
}

static int collect(void *context, const char *id)
{
    struct census *census = context;
    struct error ignored;
    json_t *session = session_describe(census->store, id, &ignored);
    if (!session)
        return 0;
    size_t at = json_array_size(census->sessions);
    while (at > 0 && age_key(json_array_get(census->sessions, at - 1)) > age_key(session))
        at--;
    json_array_insert_new(census->sessions, at, session);
    return 0;
}

json_t *sessions_describe(const struct store *store)
{
    struct census census = {store, json_array()};
    store_each(store, STORE_SESSIONS, collect, &census);
    return census.sessions;
}
