/* `suspend` and `stop`, for a session that is running and for one that is not. */
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/log.h"
#include "host/audit/audit.h"
#include "host/cli/client.h"
#include "host/cli/commands/commands.h"
#include "host/state/claim.h"
#include "host/state/collect.h"
#include "host/state/disks/tidy.h"
#include "host/state/disks/volume.h"
#include "host/supervisor/remote/lease.h"

#define CONNECT_TIMEOUT_MS 2000
#define CONNECT_RETRY_MS 20

/* If the session was its tree's last, returns only once the supervisor has gone too. */
static json_t *call_to_end(struct client *client, const char *method, json_t *params,
                           struct error *err)
{
    struct ucred peer = {0};
    getsockopt(client->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    AUTO_CLOSE int supervisor = (int)syscall(SYS_pidfd_open, peer.pid, 0);
    json_t *result =
        client_send(client, method, params, NULL, err) ? NULL : client_receive(client, err);
    if (json_true_at(result, "last") && supervisor >= 0)
        poll(&(struct pollfd){.fd = supervisor, .events = POLLIN}, 1, -1);
    return result;
}

static int suspend(struct invocation *call, struct error *err)
{
    AUTO_CLIENT struct client client = CLIENT_NONE;
    if (client_open(&client, &call->store, call->arguments[0], err))
        return -1;
    AUTO_JSON json_t *result = call_to_end(&client, "suspend", NULL, err);
    return result ? 0 : -1;
}

/* The removal goes ahead even if it cannot be logged, since it may be what frees the disk. */
static void record_removal(const struct store *store, const char *id)
{
    struct error err;
    AUTO_CLOSE int directory = store_directory(store, STORE_AUDIT, &err);
    struct audit *audit = directory < 0 ? NULL : audit_open(directory, store->tenant, id, &err);
    if (!audit || audit_record(audit, "end", json_pack("{ss}", "reason", "stopped"), &err))
        log_line("%s", err.text);
    audit_close(audit);
}

static int remove_record(const struct store *store, const char *id, struct error *err)
{
    int directory = claim_take(store, id, err);
    if (directory < 0)
        return -1;
    AUTO_JSON json_t *record = record_load(store, id, &(struct error){0});
    AUTO_STORE_SETTINGS struct store_settings settings = store_settings_from(record_spec(record));
    struct lease lease = {store, &settings, id, directory};
    int result =
        settings.document && lease_remove(&lease, err) ? -1 : record_remove(directory, err);
    if (result == 0)
        record_removal(store, id);
    claim_release(store, id, directory);
    if (record)
        ledger_sweep(store, json_text_at(record, "tree", ""));
    layers_tidy_up(store);
    return result;
}

/* Volumes outlast their session, so writes that only its saved memory has must reach them first. */
static bool may_hold_writes(const struct store *store, const json_t *record)
{
    return volumes_follow_record(store, record) && !record_has_crashed(record) &&
           (!json_true_at(record, "flushed") || record_has_jobs(record));
}

/* `err` already says that the session is not running. */
static int stop_at_rest(const struct invocation *call, const char *id, struct error *err)
{
    AUTO_JSON json_t *record = record_load(&call->store, id, &(struct error){0});
    if (!record && errno == ENOENT)
        return -1;
    if (!flag_given(call, "destroy")) {
        log_line("session '%s' %s, and is kept; `carrel stop --destroy %s` removes it", id,
                 record_has_crashed(record) ? "has crashed" : "is suspended already", id);
        return 0;
    }
    if (may_hold_writes(&call->store, record)) {
        if (run_to_destroy(call, id))
            return 0;
        log_line("the volumes of '%s' may lack its last writes", id);
    }
    return remove_record(&call->store, id, err);
}

/* A supervisor holds the name before its socket opens, and briefly after it closes. */
static int connect_unless_at_rest(struct client *client, const struct store *store, const char *id,
                                  struct error *err)
{
    for (uint64_t waited = 0; client_open(client, store, id, err); waited += CONNECT_RETRY_MS) {
        if (errno != ENOENT)
            return -1;
        if (!claim_is_held(store, id))
            return 0;
        if (waited >= clock_scaled(CONNECT_TIMEOUT_MS))
            return error_set(err, "session '%s' is still starting, or being moved; try again", id);
        poll(NULL, 0, CONNECT_RETRY_MS);
    }
    return 0;
}

static int stop_one(const struct invocation *call, const char *id, struct error *err)
{
    bool destroy = flag_given(call, "destroy");
    AUTO_CLIENT struct client client = CLIENT_NONE;
    if (connect_unless_at_rest(&client, &call->store, id, err))
        return -1;
    if (client.fd < 0)
        return stop_at_rest(call, id, err);
    AUTO_JSON json_t *result =
        call_to_end(&client, "stop", json_pack("{sb}", "destroy", destroy), err);
    if (!result)
        return -1;
    /* It was saved before the request came. */
    if (destroy && strcmp(json_text_at(result, "state", ""), "suspended") == 0)
        return stop_at_rest(call, id, err);
    return 0;
}

static int stop(struct invocation *call, struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < call->argument_count; i++) {
        if (stop_one(call, call->arguments[i], err)) {
            log_line("%s", err->text);
            status = 1;
        }
    }
    return status;
}

const struct command stop_commands[] = {
    {
        .name = "suspend",
        .usage = "ID",
        .summary = "Save a session under its name, and end its processes",
        .details = "From then on it is kept: only `stop --destroy` removes it.",
        .min_arguments = 1,
        .max_arguments = 1,
        .run = suspend,
    },
    {
        .name = "stop",
        .usage = "ID... [--destroy]",
        .summary = "End sessions, but not their forks",
        .details = "A session whose on_exit is suspend, or that has ever been suspended, is kept:\n"
                   "it is suspended, and if that fails it runs on. Any other is destroyed.",
        .flags = (const struct flag[]){{"destroy", NULL, "remove it, even if it is kept"}, {0}},
        .min_arguments = 1,
        .max_arguments = CLI_ANY,
        .run = stop,
    },
    {0},
};
