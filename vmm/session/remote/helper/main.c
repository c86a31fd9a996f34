/* carrel-store. See vmm/protocol/store_messages.h. */
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/confine.h"
#include "base/log.h"
#include "vmm/session/remote/helper/purge.h"
#include "vmm/session/remote/helper/s3.h"
#include "vmm/session/remote/helper/sealing.h"

struct helper {
    struct s3 s3;
    uint8_t key[SEALING_KEY_SIZE];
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

static enum store_outcome open_store(struct helper *helper, json_t *settings,
                                     struct message *message, struct error *err)
{
    static const struct syscall_rule on_files[] = {
        {.number = SYS_pread64}, {.number = SYS_pwrite64}, {.number = SYS_ftruncate}};
    error_set(err, "the key is missing");
    bool ok =
        message->fd_count == 2 && !helper->s3.curl &&
        read(message->fds[1], helper->key, sizeof(helper->key)) == sizeof(helper->key) &&
        s3_open(&helper->s3, settings, fd_take(&message->fds[0]), err) == 0 &&
        confine_as_web_client(json_text_at(json_object_get(settings, "store"), "ca_file", NULL),
                              on_files, COUNT_OF(on_files), err) == 0;
    return ok ? STORE_OK : STORE_FAILED;
}

static enum store_outcome serve(struct helper *helper, const struct message *message,
                                const json_t *params, struct s3_request *request, struct error *err)
{
    struct s3 *s3 = &helper->s3;
    const char *name = json_text_at(params, "name", "");
    int file = message->fd_count > 0 ? message->fds[0] : -1;
    if (message->type == STORE_PURGE)
        return purge_objects(s3, request->key, err);
    request->method = message->type == STORE_PUT   ? "PUT"
                      : message->type == STORE_GET ? "GET"
                                                   : "HEAD";
    request->version = json_text_at(params, "if", NULL);
    if (message->type == STORE_PUT &&
        (ftruncate(s3->staging, 0)
             ? error_errno(err, "cannot stage it")
             : seal_file(helper->key, name, file, s3->staging, STORE_MAX_OBJECT, report, err)))
        return STORE_FAILED;
    enum store_outcome outcome = s3_perform(s3, request, err);
    if (outcome == STORE_OK && message->type == STORE_GET &&
        unseal_file(helper->key, name, s3->staging, file,
                    (uint64_t)json_integer_at(params, "limit", 0), report, err))
        return STORE_FAILED;
    return outcome;
}

static int answer(struct helper *helper, struct message *message, struct error *err)
{
    AUTO_JSON json_t *params = json_parse(message->data, message->length, err);
    AUTO_FREE char *key =
        helper->s3.curl ? alloc_format("%s%s", helper->s3.prefix, json_text_at(params, "name", ""))
                        : NULL;
    struct s3_request request = {.key = key};
    if (!params || (!key && message->type != STORE_OPEN))
        return error_set(err, "a request is malformed, or out of turn");
    enum store_outcome outcome = message->type == STORE_OPEN
                                     ? open_store(helper, params, message, err)
                                     : serve(helper, message, params, &request, err);
    while (message->fd_count > 0)
        fd_close(&message->fds[--message->fd_count]);

    json_t *result = json_pack("{si ss ss*}", "outcome", outcome, "version", request.etag, "error",
                               outcome == STORE_FAILED ? err->text : NULL);
    return tell(STORE_RESULT, result, err);
}

int main(void)
{
    struct helper helper = {.s3.report = report};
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
