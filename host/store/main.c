/* carrel-store. See host/store/messages.h. */
#include <string.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/confine.h"
#include "base/log.h"
#include "base/names.h"
#include "host/store/encryption.h"
#include "host/store/listing.h"
#include "host/store/probe.h"
#include "host/store/retry.h"

#define PART_SIZE (64 * MIB)
#define MAX_FOLDERS 256

struct helper {
    bool is_open;
    struct s3 s3;
    int first, later; /* see struct encryption */
    uint8_t key[ENCRYPTION_KEY_SIZE];
};

/* Releases `value`. */
static int tell(enum store_message type, json_t *value, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    json_append(&text, value);
    json_decref(value);
    return message_send(STORE_CHANNEL_FD,
                        &(struct message){.type = type, .data = text.data, .length = text.length},
                        err);
}

static void report(enum store_step step, uint64_t done, uint64_t total)
{
    tell(
        STORE_PROGRESS,
        json_pack("{si sI sI}", "step", step, "done", (json_int_t)done, "total", (json_int_t)total),
        &(struct error){0});
}

static json_t *ask_for_keys(struct error *err)
{
    AUTO_BUFFER struct buffer storage = {0};
    struct message message;
    if (tell(STORE_NEED_KEYS, json_object(), err) ||
        message_receive(STORE_CHANNEL_FD, STORE_MAX_MESSAGE, &storage, &message, err) <= 0)
        return NULL;
    AUTO_JSON json_t *answer = json_parse(message.data, message.length, err);
    error_set(err, "%s", json_text_at(answer, "error", "no new keys came"));
    return json_incref(json_object_get(answer, "keys"));
}

/* One request, and what its result will hold beside the outcome. */
struct job {
    struct helper *helper;
    struct message *message;
    json_t *params, *result;
    const char *name;
    json_t *parts_sent; /* their names */
};

static enum store_outcome serve_open(struct job *job, struct error *err)
{
    static const struct syscall_rule on_files[] = {
        {.number = SYS_pread64}, {.number = SYS_pwrite64}, {.number = SYS_ftruncate}};
    struct helper *helper = job->helper;
    int *fds = job->message->fds;
    helper->first = fd_take(&fds[0]);
    helper->later = fd_take(&fds[1]);
    error_set(err, "the key is missing");
    helper->is_open =
        read(fds[2], helper->key, sizeof(helper->key)) == sizeof(helper->key) &&
        (!json_object_get(job->params, "store") || s3_open(&helper->s3, job->params, err) == 0) &&
        confine_as_web_client(helper->s3.store.ca_file, on_files, COUNT_OF(on_files), err) == 0;
    return helper->is_open ? STORE_OK : STORE_FAILED;
}

static enum store_outcome serve_probe(struct job *job, struct error *err)
{
    struct s3 *s3 = &job->helper->s3;
    s3->google = json_true_at(job->params, "google");
    if (!json_object_get(job->params, "google") &&
        probe_server(s3, job->name, job->helper->first, err))
        return STORE_FAILED;
    json_object_set_new(job->result, "google", json_boolean(s3->google));
    return STORE_OK;
}

static enum store_outcome transfer(struct job *job, const char *name, struct s3_request request,
                                   struct error *err)
{
    AUTO_REPLY struct s3_reply reply = {0};
    AUTO_FREE char *path = s3_path(&job->helper->s3, name);
    request.path = path;
    enum store_outcome outcome = s3_perform(&job->helper->s3, &request, &reply, err);
    if (strcmp(name, job->name) == 0)
        json_object_set_new(job->result, "version", json_string(reply.version));
    return outcome;
}

static int move_later(void *context, const char *name, struct error *err)
{
    struct job *job = context;
    bool sends = job->message->type == STORE_PUT;
    struct s3_request request = {.method = sends ? "PUT" : "GET", .file = job->helper->later};
    if (sends)
        json_array_append_new(job->parts_sent, json_string(name));
    return transfer(job, name, request, err) == STORE_OK ? 0 : -1;
}

static struct encryption encryption_of(struct job *job)
{
    const struct helper *helper = job->helper;
    return (struct encryption){helper->key, job->name,  helper->first, helper->later,
                               PART_SIZE,   move_later, job,           report};
}

static enum store_outcome serve_put(struct job *job, struct error *err)
{
    struct encryption encryption = encryption_of(job);
    struct s3_request request = {.method = "PUT",
                                 .condition = json_text_at(job->params, "if", NULL),
                                 .file = encryption.first};
    if (encrypt_file(&encryption, job->message->fds[0], err))
        return STORE_FAILED;
    enum store_outcome outcome = transfer(job, job->name, request, err);
    for (size_t i = 0; outcome == STORE_CONFLICT && i < json_array_size(job->parts_sent); i++)
        remove_object(&job->helper->s3, json_string_value(json_array_get(job->parts_sent, i)),
                      &(struct error){0});
    return outcome;
}

static enum store_outcome serve_get(struct job *job, struct error *err)
{
    struct encryption encryption = encryption_of(job);
    uint64_t limit = (uint64_t)json_integer_at(job->params, "limit", 0);
    enum store_outcome outcome = transfer(
        job, job->name, (struct s3_request){.method = "GET", .file = encryption.first}, err);
    if (outcome == STORE_OK && decrypt_file(&encryption, job->message->fds[0], limit, err))
        return STORE_FAILED;
    return outcome;
}

/* Not a HEAD, whose answer has no room for an error code. */
static enum store_outcome serve_has(struct job *job, struct error *err)
{
    return transfer(job, job->name, (struct s3_request){.method = "GET", .file = -1}, err);
}

static enum store_outcome serve_folders(struct job *job, struct error *err)
{
    AUTO_JSON json_t *names =
        list_objects(&job->helper->s3, job->name, json_text_at(job->params, "after", NULL), err);
    json_t *folders = json_object();
    for (size_t i = 0; i < json_array_size(names) && json_object_size(folders) < MAX_FOLDERS; i++) {
        const char *name = json_string_value(json_array_get(names, i));
        size_t length = strcspn(name, "/");
        if (name[length] && length < NAME_SIZE)
            json_object_setn_new(folders, name, length, json_true());
    }
    json_object_set_new(job->result, "folders", folders);
    return names ? STORE_OK : STORE_FAILED;
}

static enum store_outcome serve_purge(struct job *job, struct error *err)
{
    return purge_objects(&job->helper->s3, job->name, err);
}

static int refuse_part(UNUSED void *context, UNUSED const char *name, struct error *err)
{
    return error_set(err, "the file ends");
}

static enum store_outcome serve_locally(struct job *job, struct error *err)
{
    int plain = job->message->fds[0];
    struct encryption encryption = encryption_of(job);
    encryption.first = job->message->fds[1];
    encryption.part_size = UINT64_MAX;
    encryption.move_later = refuse_part;
    uint64_t limit = (uint64_t)json_integer_at(job->params, "limit", 0);
    int failed = job->message->type == STORE_ENCRYPT ? encrypt_file(&encryption, plain, err)
                                                     : decrypt_file(&encryption, plain, limit, err);
    return failed ? STORE_FAILED : STORE_OK;
}

static const struct {
    size_t fd_count;
    enum store_outcome (*serve)(struct job *job, struct error *err);
} requests[] = {
    [STORE_OPEN] = {3, serve_open},       [STORE_PROBE] = {0, serve_probe},
    [STORE_PUT] = {1, serve_put},         [STORE_GET] = {1, serve_get},
    [STORE_HAS] = {0, serve_has},         [STORE_FOLDERS] = {0, serve_folders},
    [STORE_PURGE] = {0, serve_purge},     [STORE_ENCRYPT] = {2, serve_locally},
    [STORE_DECRYPT] = {2, serve_locally},
};

static bool is_in_turn(const struct helper *helper, uint16_t type)
{
    if (type == STORE_OPEN)
        return !helper->is_open && !helper->s3.curl;
    return helper->is_open && (helper->s3.curl || requests[type].serve == serve_locally);
}

static int answer(struct helper *helper, struct message *message, struct error *err)
{
    uint16_t type = message->type;
    AUTO_JSON json_t *params = json_parse(message->data, message->length, err);
    if (!params || type >= COUNT_OF(requests) || !requests[type].serve ||
        message->fd_count != requests[type].fd_count || !is_in_turn(helper, type))
        return error_set(err, "a request is malformed, or out of turn");
    AUTO_JSON json_t *parts_sent = json_array();
    struct job job = {helper,    message, params, json_object(), json_text_at(params, "name", ""),
                      parts_sent};
    enum store_outcome outcome = requests[type].serve(&job, err);
    while (message->fd_count > 0)
        fd_close(&message->fds[--message->fd_count]);
    json_object_set_new(job.result, "outcome", json_integer(outcome));
    if (outcome == STORE_FAILED)
        json_object_set_new(job.result, "error", json_string(err->text));
    return tell(STORE_RESULT, job.result, err);
}

int main(void)
{
    struct helper helper = {.s3 = {.report = report, .ask_for_keys = ask_for_keys}};
    struct message message;
    struct error err;
    AUTO_BUFFER struct buffer storage = {0};
    int result =
        curl_global_init(CURL_GLOBAL_DEFAULT) ? error_set(&err, "cannot start libcurl") : 0;
    while (result == 0 && (result = message_receive(STORE_CHANNEL_FD, STORE_MAX_MESSAGE, &storage,
                                                    &message, &err)) > 0)
        result = answer(&helper, &message, &err);
    if (result < 0)
        log_line("%s", err.text);
    s3_close(&helper.s3);
    return result < 0;
}
