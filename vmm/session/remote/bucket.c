#include "vmm/session/remote/bucket.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/install.h"
#include "base/process.h"
#include "base/progress.h"
#include "base/text.h"
#include "vmm/protocol/fields.h"
#include "vmm/session/store/tenant.h"

#define DEFAULT_TIMEOUT_MS 30000
#define MAX_JSON (32 * MIB)

static void show_progress(struct progress *progress, const char *name, const json_t *report)
{
    static const char *const steps[STORE_STEP_COUNT] = {"encrypting", "uploading", "downloading",
                                                        "decrypting"};
    uint64_t step = (uint64_t)json_integer_at(report, "step", 0) % STORE_STEP_COUNT;
    progress_describe(progress, "%s '%s'", steps[step], name);
    progress->total = (uint64_t)json_integer_at(report, "total", 0);
    progress->done = (uint64_t)json_integer_at(report, "done", 0);
    progress_add(progress, 0);
}

static json_t *await_result(struct bucket *bucket, const char *name, struct error *err)
{
    AUTO_PROGRESS struct progress progress = progress_begin(0, "%s", name);
    AUTO_BUFFER struct buffer text = {0};
    struct message message;
    while (message_receive(bucket->channel, STORE_MAX_MESSAGE, &text, &message, err) > 0) {
        AUTO_JSON json_t *said = json_parse(message.data, message.length, err);
        if (!said || message.type != STORE_PROGRESS)
            return json_incref(said);
        show_progress(&progress, name, said);
    }
    return NULL;
}

/* Releases `params`. */
static enum store_outcome converse(struct bucket *bucket, struct message *message, json_t *params,
                                   struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    json_append(&text, params);
    AUTO_FREE char *name = alloc_text(json_text_at(params, "name", ""));
    json_decref(params);
    message->data = text.data;
    message->length = text.length;
    error_set(err, "it ended without warning");
    AUTO_JSON json_t *result =
        message_send(bucket->channel, message, err) ? NULL : await_result(bucket, name, err);
    if (!result) {
        error_wrap(err, "carrel-store");
        return STORE_FAILED;
    }
    int64_t outcome = json_integer_at(result, "outcome", STORE_FAILED);
    const char *version = json_text_at(result, "version", "");
    text_escape(bucket->version, sizeof(bucket->version), version, strlen(version));
    error_set(err, "%s", json_text_at(result, "error", "it is not there"));
    return outcome >= STORE_OK && outcome <= STORE_CONFLICT ? (enum store_outcome)outcome
                                                            : STORE_FAILED;
}

static int key_pipe(const struct store *store, struct error *err)
{
    uint8_t key[TENANT_KEY_SIZE];
    int ends[2];
    if (tenant_key_load(store, key, err))
        return -1;
    if (pipe2(ends, O_CLOEXEC))
        return error_errno(err, "cannot make a pipe");
    fd_write_all(ends[1], key, sizeof(key));
    close(ends[1]);
    return ends[0];
}

static int start_helper(struct bucket *bucket, struct error *err)
{
    AUTO_TENANT struct tenant tenant;
    AUTO_CLOSE int theirs = -1;
    if (tenant_load(&tenant, bucket->store, err) ||
        socket_pair(SOCK_STREAM, &bucket->channel, &theirs, err))
        return -1;
    AUTO_FREE char *path = install_path(INSTALL_PROGRAMS, "carrel-store");
    struct process_plan plan = {
        .path = path, .fds = (int[]){-1, -1, -1, theirs}, .fd_count = 4, .user = tenant.user};
    bucket->helper = process_spawn(&plan, err);
    return bucket->helper < 0 ? -1 : 0;
}

int bucket_open(struct bucket *bucket, const struct store *store, const json_t *settings,
                struct error *err)
{
    bucket->store = store;
    if (!getenv("AWS_ACCESS_KEY_ID") || !getenv("AWS_SECRET_ACCESS_KEY"))
        return error_set(err, "the store needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    AUTO_CLOSE int directory = store_directory(store, "", err);
    AUTO_CLOSE int staging = directory < 0 ? -1 : file_draft(directory, err);
    AUTO_CLOSE int key = staging < 0 ? -1 : key_pipe(store, err);
    if (key < 0 || start_helper(bucket, err))
        return -1;
    uint64_t timeout = field_duration_ms(settings, "timeout", clock_scaled(DEFAULT_TIMEOUT_MS));
    json_t *params =
        json_pack("{sO ss ss ss* sI}", "store", settings, "key_id", getenv("AWS_ACCESS_KEY_ID"),
                  "secret", getenv("AWS_SECRET_ACCESS_KEY"), "token", getenv("AWS_SESSION_TOKEN"),
                  "timeout_ms", (json_int_t)timeout);
    struct message message = {.type = STORE_OPEN, .fds = {staging, key}, .fd_count = 2};
    return converse(bucket, &message, params, err) == STORE_OK ? 0 : error_wrap(err, "the store");
}

void bucket_close(struct bucket *bucket)
{
    fd_close(&bucket->channel);
    if (bucket->helper > 0 && kill(bucket->helper, SIGKILL) == 0)
        waitpid(bucket->helper, NULL, 0);
    bucket->helper = 0;
}

static enum store_outcome request(struct bucket *bucket, uint16_t type, const char *name, int fd,
                                  json_t *params, struct error *err)
{
    json_object_set_new(params, "name", json_sprintf("%s/%s", bucket->store->tenant, name));
    struct message message = {.type = type, .fds = {fd}, .fd_count = fd >= 0};
    enum store_outcome outcome = converse(bucket, &message, params, err);
    error_wrap(err, "the store, at '%s'", name);
    return outcome;
}

enum store_outcome bucket_put(struct bucket *bucket, const char *name, int fd, const char *version,
                              struct error *err)
{
    return request(bucket, STORE_PUT, name, fd, json_pack("{ss*}", "if", version), err);
}

enum store_outcome bucket_get(struct bucket *bucket, const char *name, int fd, uint64_t limit,
                              struct error *err)
{
    return request(bucket, STORE_GET, name, fd, json_pack("{sI}", "limit", (json_int_t)limit), err);
}

enum store_outcome bucket_has(struct bucket *bucket, const char *name, struct error *err)
{
    return request(bucket, STORE_HAS, name, -1, json_object(), err);
}

enum store_outcome bucket_purge(struct bucket *bucket, const char *prefix, struct error *err)
{
    return request(bucket, STORE_PURGE, prefix, -1, json_object(), err);
}

enum store_outcome bucket_put_json(struct bucket *bucket, const char *name, const json_t *value,
                                   const char *version, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_CLOSE int fd = memfd_create("object", MFD_CLOEXEC);
    json_append(&text, value);
    if (fd >= 0 && fd_write_all(fd, text.data, text.length) == 0)
        return bucket_put(bucket, name, fd, version, err);
    error_errno(err, "cannot stage '%s'", name);
    return STORE_FAILED;
}

enum store_outcome bucket_get_json(struct bucket *bucket, const char *name, json_t **value,
                                   struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_CLOSE int fd = memfd_create("object", MFD_CLOEXEC);
    enum store_outcome outcome = bucket_get(bucket, name, fd, MAX_JSON, err);
    if (outcome == STORE_OK &&
        (fd_read_all(fd, MAX_JSON, &text) || !(*value = json_parse(text.data, text.length, err)))) {
        error_set(err, "the store, at '%s': it is not JSON", name);
        return STORE_FAILED;
    }
    return outcome;
}
