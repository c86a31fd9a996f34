/* A server may cut a prompt that is longer than the model's context window, and answer as if it had
 * not: Ollama keeps the end, so padding on a page removes the instructions. Its count of tokens
 * alone cannot show that, since the page chooses how many bytes make a token. But every prompt that
 * is cut gets the same count. So a long prompt is sent a second time, longer by the size of the
 * reply, and the reply is passed on only if the count grew by that much. */
#include "host/qmodel/endpoint.h"

#include <string.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "host/qmodel/http.h"
#include "host/qmodel/messages.h"
#include "host/qmodel/vendor.h"

/* Bytes of the last turn and the reply. Even at a token for each, a window of 2,048 tokens has room
 * left for the instructions, the examples and a chat template, which take about 450. */
#define SURELY_FITS 1280
#define SPARE_PADDING 8 /* a tokenizer may join the padding's first word to the text */
#define MAX_REPLY_TOKENS (256 * KIB)

struct question {
    LIST_ENTRY(question) link;
    uint32_t id;
    uint64_t deadline_ns;
    struct prompt prompt;
    unsigned refused;
    json_t *reply;         /* held back while the padded prompt is tried */
    int64_t tokens_needed; /* the count that the padded prompt has to reach */
};

struct endpoint {
    const struct vendor *vendor;
    const struct qmodel *qmodel;
    const char *key;
    uint64_t timeout_ms;
    struct channel *supervisor;
    struct http *http;
    unsigned refused; /* as learned from a request that then succeeded */
    LIST_HEAD(, question) questions;
};

static struct question *question_find(const struct endpoint *endpoint, uint32_t id)
{
    struct question *question = LIST_FIRST(&endpoint->questions);
    while (question && question->id != id)
        question = LIST_NEXT(question, link);
    return question;
}

static void question_free(struct question *question)
{
    LIST_REMOVE(question, link);
    prompt_free(&question->prompt);
    json_decref(question->reply);
    free(question);
}

/* The spec's `extra` joins the request, and a null in it takes a key out. */
static void add_extra(json_t *request, json_t *extra)
{
    const char *key;
    json_t *value;
    json_object_update_recursive(request, extra);
    json_object_foreach(extra, key, value) {
        if (json_is_null(value))
            json_object_del(request, key);
    }
}

static void post(struct endpoint *endpoint, const struct question *question)
{
    AUTO_JSON json_t *request =
        endpoint->vendor->request(endpoint->qmodel, &question->prompt, question->refused);
    add_extra(request, endpoint->qmodel->extra);
    AUTO_BUFFER struct buffer body = {0};
    json_append(&body, request);
    http_post(endpoint->http, question->id, &body, question->deadline_ns);
}

/* A server that rejects a key often quotes it. */
static void hide_key(const char *key, json_t *value)
{
    size_t index;
    const char *name;
    json_t *member;
    json_array_foreach(value, index, member)
        hide_key(key, member);
    json_object_foreach(value, name, member)
        hide_key(key, member);
    if (!*key || !json_is_string(value))
        return;
    AUTO_FREE char *text = alloc_text(json_string_value(value));
    for (char *at = text; (at = strstr(at, key)); at += strlen(key))
        memset(at, '*', strlen(key));
    json_string_set_nocheck(value, text);
}

static int describe_failure(const struct endpoint *endpoint, const struct http_outcome *outcome,
                            json_t *response, struct error *err)
{
    hide_key(endpoint->key, response);
    const char *message = vendor_error_message(response);
    if (outcome->status == 0)
        error_set(err, "%s", outcome->failure);
    else if (outcome->status != 200)
        error_set(err, "HTTP %ld%s%.300s", outcome->status, *message ? ": " : "", message);
    else if (!response)
        error_set(err, "the response is not JSON");
    else
        endpoint->vendor->reply(response, err); /* again: the first error may quote the key */
    if (outcome->attempts > 1)
        error_wrap(err, "after %u attempts", outcome->attempts);
    return -1;
}

static int64_t tokens_used(const json_t *response, const char *const *keys)
{
    int64_t sum = 0;
    for (; *keys; keys++)
        sum +=
            MIN(MAX(json_integer_at(json_object_get(response, "usage"), *keys, 0), 0), INT32_MAX);
    return sum;
}

/* Each of these three returns 0 if the question has its reply, and SEND_AGAIN if it has changed. */
#define SEND_AGAIN 1

static int take_reply(const struct vendor *vendor, struct question *question, const json_t *reply,
                      const json_t *response, struct error *err)
{
    int64_t prompt_tokens = tokens_used(response, vendor->prompt_tokens);
    size_t reply_tokens =
        MIN((size_t)tokens_used(response, vendor->reply_tokens), MAX_REPLY_TOKENS);
    question->reply = json_deep_copy(reply);
    if (json_string_length(question->prompt.user) + reply_tokens <= SURELY_FITS)
        return 0;
    if (prompt_tokens == 0)
        return error_set(err, "the response has no count of tokens in 'usage', so nothing shows "
                              "that the model read all of a long prompt");
    question->tokens_needed = prompt_tokens + (int64_t)MAX(reply_tokens, 1);
    prompt_pad(&question->prompt, reply_tokens + SPARE_PADDING);
    return SEND_AGAIN;
}

static int check_fit(const struct vendor *vendor, const struct question *question,
                     const json_t *response, struct error *err)
{
    int64_t tokens = tokens_used(response, vendor->prompt_tokens);
    if (tokens >= question->tokens_needed)
        return 0;
    return error_set(err,
                     "the server cut the prompt to %jd tokens, so the model may not have seen all "
                     "of it; ask about less text, or raise the server's context length",
                     (intmax_t)tokens);
}

static int take_outcome(struct endpoint *endpoint, struct question *question,
                        const struct http_outcome *outcome, struct error *err)
{
    const struct vendor *vendor = endpoint->vendor;
    /* A NUL in a reply is for the broker to refuse. */
    AUTO_JSON json_t *response = json_loadb((char *)outcome->body->data, outcome->body->length,
                                            JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
    unsigned refused = outcome->status == 400 && vendor->refused ? vendor->refused(response) : 0;
    if (refused & ~question->refused) {
        question->refused |= refused;
        return SEND_AGAIN;
    }
    if (outcome->status != 200 || !response)
        return describe_failure(endpoint, outcome, response, err);
    endpoint->refused |= question->refused;
    if (question->reply)
        return check_fit(vendor, question, response, err);
    const json_t *reply = vendor->reply(response, err);
    return reply ? take_reply(vendor, question, reply, response, err)
                 : describe_failure(endpoint, outcome, response, err);
}

static void request_done(void *context, uint32_t id, const struct http_outcome *outcome)
{
    struct endpoint *endpoint = context;
    struct question *question = question_find(endpoint, id);
    struct error err;
    int result = take_outcome(endpoint, question, outcome, &err);
    if (result == SEND_AGAIN) {
        post(endpoint, question);
        return;
    }
    if (result == 0)
        channel_send_data(endpoint->supervisor, QMODEL_REPLY, id,
                          json_string_value(question->reply),
                          MIN(json_string_length(question->reply), QMODEL_MAX_REPLY + 1));
    else
        channel_send_data(endpoint->supervisor, QMODEL_FAILED, id, err.text, strlen(err.text));
    question_free(question);
}

/* Takes a base URL with or without its "/v1", or the whole URL. */
static char *request_url(const struct endpoint *endpoint)
{
    const char *base =
        endpoint->qmodel->url ? endpoint->qmodel->url : endpoint->vendor->default_url;
    const char *path = endpoint->vendor->path;
    size_t length = strlen(base);
    while (base[length - 1] == '/')
        length--;
    if (length > strlen(path) && memcmp(base + length - strlen(path), path, strlen(path)) == 0)
        return alloc_format("%.*s", (int)length, base);
    const char *slash = strchr(base + strlen("https://"), '/');
    bool has_path = slash && slash < base + length;
    return alloc_format("%.*s%s%s", (int)length, base, has_path ? "" : "/v1", path);
}

struct endpoint *endpoint_new(struct loop *loop, struct channel *supervisor,
                              const struct qmodel *qmodel, const json_t *settings,
                              struct error *err)
{
    struct endpoint *endpoint = NEW(struct endpoint);
    endpoint->qmodel = qmodel;
    endpoint->vendor = qmodel->kind == QMODEL_OPENAI ? &openai_vendor : &anthropic_vendor;
    endpoint->key = json_text_at(settings, "key", "");
    endpoint->timeout_ms = (uint64_t)json_integer_at(settings, "timeout_ms", 0);
    endpoint->supervisor = supervisor;

    AUTO_FREE char *url = request_url(endpoint);
    AUTO_FREE char *key_header = alloc_format("%s%s", endpoint->vendor->key_header, endpoint->key);
    const char *headers[] = {key_header, "Content-Type: application/json",
                             "Expect:", endpoint->vendor->header, NULL};
    struct http_plan plan = {.url = url,
                             .headers = *endpoint->key ? headers : headers + 1,
                             .ca_file = qmodel->ca_file,
                             .done = request_done,
                             .context = endpoint};
    endpoint->http = http_new(loop, &plan, err);
    if (endpoint->http)
        return endpoint;
    free(endpoint);
    return NULL;
}

void endpoint_ask(struct endpoint *endpoint, uint32_t id, const char *wording,
                  const struct schema *schema, const char *text, size_t length)
{
    struct question *question = NEW(struct question);
    question->id = id;
    question->deadline_ns = clock_monotonic_ns() + endpoint->timeout_ms * NS_PER_MS;
    question->refused = endpoint->refused;
    prompt_make(&question->prompt, wording, schema, text, length);
    LIST_INSERT_HEAD(&endpoint->questions, question, link);
    post(endpoint, question);
}

void endpoint_cancel(struct endpoint *endpoint, uint32_t id)
{
    struct question *question = question_find(endpoint, id);
    http_cancel(endpoint->http, id);
    if (question)
        question_free(question);
}
