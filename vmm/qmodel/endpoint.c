#include "vmm/qmodel/endpoint.h"

#include <string.h>

#include "base/alloc.h"
#include "vmm/protocol/schema/qmodel_messages.h"
#include "vmm/protocol/schema/spec_qmodel.h"
#include "vmm/qmodel/http.h"
#include "vmm/qmodel/vendor.h"

struct endpoint {
    const struct vendor *vendor;
    const json_t *qmodel;
    const char *key;
    struct channel *supervisor;
    struct http *http;
};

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

static void describe_failure(const struct endpoint *endpoint, const struct http_outcome *outcome,
                             json_t *response, struct error *err)
{
    hide_key(endpoint->key, response);
    const char *flat = json_text_at(response, "error", json_text_at(response, "message", ""));
    const char *message = json_text_at(json_object_get(response, "error"), "message", flat);
    if (outcome->status == 0)
        error_set(err, "%s", outcome->failure);
    else if (outcome->status != 200)
        error_set(err, "HTTP %ld%s%.300s", outcome->status, *message ? ": " : "", message);
    else if (!response)
        error_set(err, "the response is not JSON");
    else
        endpoint->vendor->reply(response, err); /* again, as its cause may have quoted the key */
    if (outcome->attempts > 1)
        error_wrap(err, "after %u attempts", outcome->attempts);
}

static void request_done(void *context, uint32_t id, const struct http_outcome *outcome)
{
    struct endpoint *endpoint = context;
    struct error err;
    /* A NUL in a reply is for the broker to refuse. */
    AUTO_JSON json_t *response = json_loadb((char *)outcome->body->data, outcome->body->length,
                                            JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
    const json_t *reply = outcome->status == 200 ? endpoint->vendor->reply(response, &err) : NULL;
    if (reply) {
        channel_send_data(endpoint->supervisor, QMODEL_REPLY, id, json_string_value(reply),
                          MIN(json_string_length(reply), QMODEL_MAX_REPLY + 1));
        return;
    }
    describe_failure(endpoint, outcome, response, &err);
    channel_send_data(endpoint->supervisor, QMODEL_FAILED, id, err.text, strlen(err.text));
}

/* Takes a base URL with or without its "/v1", or the whole URL. */
static char *request_url(const struct endpoint *endpoint)
{
    const char *base = json_text_at(endpoint->qmodel, "url", endpoint->vendor->default_url);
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

struct endpoint *endpoint_new(struct loop *loop, struct channel *supervisor, const json_t *settings,
                              struct error *err)
{
    struct endpoint *endpoint = NEW(struct endpoint);
    endpoint->qmodel = json_object_get(settings, "qmodel");
    endpoint->vendor =
        qmodel_kind_of(endpoint->qmodel) == QMODEL_OPENAI ? &openai_vendor : &anthropic_vendor;
    endpoint->key = json_text_at(settings, "key", "");
    endpoint->supervisor = supervisor;

    AUTO_FREE char *url = request_url(endpoint);
    AUTO_FREE char *key_header = alloc_format("%s%s", endpoint->vendor->key_header, endpoint->key);
    const char *headers[] = {key_header, "Content-Type: application/json",
                             "Expect:", endpoint->vendor->header, NULL};
    struct http_plan plan = {.url = url,
                             .headers = *endpoint->key ? headers : headers + 1,
                             .ca_file = json_text_at(endpoint->qmodel, "ca_file", NULL),
                             .timeout_ms = (uint64_t)json_integer_at(settings, "timeout_ms", 0),
                             .done = request_done,
                             .context = endpoint};
    endpoint->http = http_new(loop, &plan, err);
    if (endpoint->http)
        return endpoint;
    free(endpoint);
    return NULL;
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

void endpoint_ask(struct endpoint *endpoint, uint32_t id, const char *question,
                  const struct schema *schema, const char *text, size_t length)
{
    AUTO_PROMPT struct prompt prompt;
    prompt_make(&prompt, question, schema, text, length);
    AUTO_JSON json_t *request = endpoint->vendor->request(endpoint->qmodel, &prompt);
    add_extra(request, json_object_get(endpoint->qmodel, "extra"));

    AUTO_BUFFER struct buffer body = {0};
    json_append(&body, request);
    http_post(endpoint->http, id, &body);
}

void endpoint_cancel(struct endpoint *endpoint, uint32_t id)
{
    http_cancel(endpoint->http, id);
}
