#include "host/supervisor/remote/bucket.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/install.h"
#include "base/process.h"
#include "base/progress.h"
#include "base/text.h"
#include "host/state/tenant.h"
#include "host/supervisor/remote/keys.h"

#define DEFAULT_TIMEOUT_MS 30000
#define MAX_JSON (32 * MIB)
#define PROBES "probes" /* a folder in the store, and one of the tenant's for the results */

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

/* Releases `value`. */
static int send_json(const struct bucket *bucket, struct message message, json_t *value,
                     struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    json_append(&text, value);
    json_decref(value);
    message.data = text.data;
    message.length = text.length;
    return message_send(bucket->channel, &message, err);
}

static int send_new_keys(const struct bucket *bucket, struct error *err)
{
    struct error why;
    json_t *keys = keys_fetch(bucket->settings, bucket->store->tenant, &why);
    return send_json(bucket, (struct message){.type = STORE_KEYS},
                     keys ? json_pack("{so}", "keys", keys) : json_pack("{ss}", "error", why.text),
                     err);
}

static json_t *await_result(const struct bucket *bucket, const char *name, struct error *err)
{
    AUTO_PROGRESS struct progress progress = progress_begin(0, "%s", name);
    AUTO_BUFFER struct buffer text = {0};
    struct message message;
    while (message_receive(bucket->channel, STORE_MAX_MESSAGE, &text, &message, err) > 0) {
        AUTO_JSON json_t *said = json_parse(message.data, message.length, err);
        if (!said || (message.type == STORE_NEED_KEYS && send_new_keys(bucket, err)))
            return NULL;
        if (message.type == STORE_PROGRESS)
            show_progress(&progress, name, said);
        else if (message.type != STORE_NEED_KEYS)
            return json_incref(said);
    }
    return NULL;
}

/* Releases `params`. Unless `whole` is NULL, it gets the result. */
static enum store_outcome exchange(struct bucket *bucket, struct message message, json_t *params,
                                   json_t **whole, struct error *err)
{
    AUTO_FREE char *name = alloc_text(json_text_at(params, "name", ""));
    error_set(err, "it ended without warning");
    AUTO_JSON json_t *result =
        send_json(bucket, message, params, err) ? NULL : await_result(bucket, name, err);
    if (!result) {
        error_wrap(err, "carrel-store");
        return STORE_FAILED;
    }
    if (whole)
        *whole = json_incref(result);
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

int bucket_open(struct bucket *bucket, const struct store *store,
                const struct store_settings *settings, struct error *err)
{
    bucket->store = store;
    bucket->settings = settings;
    AUTO_JSON json_t *keys =
        settings->document ? keys_fetch(settings, store->tenant, err) : json_object();
    AUTO_CLOSE int directory = keys ? store_directory(store, "", err) : -1;
    AUTO_CLOSE int first = directory < 0 ? -1 : file_draft(directory, err);
    AUTO_CLOSE int later = first < 0 ? -1 : file_draft(directory, err);
    AUTO_CLOSE int key = later < 0 ? -1 : key_pipe(store, err);
    if (key < 0 || start_helper(bucket, err))
        return -1;
    uint64_t timeout =
        settings->has_timeout ? settings->timeout_ms : clock_scaled(DEFAULT_TIMEOUT_MS);
    json_t *params = json_pack("{sO* sO sI}", "store", settings->document, "keys", keys,
                               "timeout_ms", (json_int_t)timeout);
    struct message message = {.type = STORE_OPEN, .fds = {first, later, key}, .fd_count = 3};
    return exchange(bucket, message, params, NULL, err) == STORE_OK ? 0
                                                                    : error_wrap(err, "the store");
}

void bucket_close(struct bucket *bucket)
{
    fd_close(&bucket->channel);
    if (bucket->helper > 0 && kill(bucket->helper, SIGKILL) == 0)
        waitpid(bucket->helper, NULL, 0);
    bucket->helper = 0;
}

static json_t *with_name(json_t *params, const struct bucket *bucket, const char *name)
{
    json_object_set_new(params, "name", json_sprintf("%s/%s", bucket->store->tenant, name));
    return params;
}

static enum store_outcome request(struct bucket *bucket, uint16_t type, const char *name, int fd,
                                  json_t *params, struct error *err)
{
    struct message message = {.type = type, .fds = {fd}, .fd_count = fd >= 0};
    enum store_outcome outcome =
        exchange(bucket, message, with_name(params, bucket, name), NULL, err);
    error_wrap(err, "the store, at '%s'", name);
    return outcome;
}

/* For a request that gives more than an outcome. Returns its result if that is STORE_OK. */
static json_t *query(struct bucket *bucket, uint16_t type, const char *name, json_t *params,
                     struct error *err)
{
    AUTO_JSON json_t *result = NULL;
    if (exchange(bucket, (struct message){.type = type}, with_name(params, bucket, name), &result,
                 err) == STORE_OK)
        return json_incref(result);
    error_wrap(err, "the store");
    return NULL;
}

/* A result that cannot be read or kept only means another probe. */
int bucket_probe(struct bucket *bucket, struct error *err)
{
    struct error ignored;
    char random[NAME_SIZE];
    if (name_random(random, err))
        return -1;
    const char *url = bucket->settings->url;
    AUTO_FREE char *object = alloc_format(PROBES "/%s", random);
    AUTO_FREE char *file = alloc_format("%08lx", crc32(0, (const Bytef *)url, (uInt)strlen(url)));
    AUTO_CLOSE int directory = store_directory(bucket->store, PROBES, &ignored);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_JSON json_t *kept = file_read(directory, file, STORE_MAX_MESSAGE, &text, &ignored)
                                 ? NULL
                                 : json_parse(text.data, text.length, &ignored);
    bool known = strcmp(json_text_at(kept, "url", ""), url) == 0;
    AUTO_JSON json_t *result =
        query(bucket, STORE_PROBE, object, known ? json_incref(kept) : json_object(), err);
    if (result && !known) {
        AUTO_JSON json_t *found =
            json_pack("{ss sb}", "url", url, "google", json_true_at(result, "google"));
        buffer_free(&text);
        json_append(&text, found);
        file_write(directory, file, text.data, text.length, &ignored);
    }
    return result ? 0 : -1;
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

json_t *bucket_folders(struct bucket *bucket, const char *folder, struct error *err)
{
    return bucket_folders_after(bucket, folder, NULL, err);
}

json_t *bucket_folders_after(struct bucket *bucket, const char *folder, const char *after,
                             struct error *err)
{
    AUTO_JSON json_t *result =
        query(bucket, STORE_FOLDERS, folder, json_pack("{ss*}", "after", after), err);
    return json_incref(json_object_get(result, "folders"));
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

int bucket_encrypt(struct bucket *bucket, const char *name, int plain, int encrypted,
                   struct error *err)
{
    struct message message = {.type = STORE_ENCRYPT, .fds = {plain, encrypted}, .fd_count = 2};
    json_t *params = with_name(json_object(), bucket, name);
    return exchange(bucket, message, params, NULL, err) == STORE_OK ? 0 : -1;
}

int bucket_decrypt(struct bucket *bucket, const char *name, int encrypted, int plain,
                   uint64_t limit, struct error *err)
{
    struct message message = {.type = STORE_DECRYPT, .fds = {plain, encrypted}, .fd_count = 2};
    json_t *params = with_name(json_pack("{sI}", "limit", (json_int_t)limit), bucket, name);
    return exchange(bucket, message, params, NULL, err) == STORE_OK ? 0 : -1;
}
