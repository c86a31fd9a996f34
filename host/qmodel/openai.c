/* Chat Completions, as OpenAI, llama-server, vLLM and Ollama serve it. */
#include <string.h>

#include "host/qmodel/vendor.h"

static json_t *openai_request(const struct qmodel *qmodel, const struct prompt *prompt,
                              unsigned refused)
{
    json_t *messages = json_pack("[{ss sO}]", "role", "system", "content", prompt->system);
    json_array_extend(messages, prompt->turns);
    json_t *request = json_pack("{ss so s{ss s{ss sb sO}}}", "model", qmodel->model, "messages",
                                messages, "response_format", "type", "json_schema", "json_schema",
                                "name", "answer", "strict", true, "schema", prompt->reply_schema);

    /* `max_tokens` is tried first, since a server that does not know `max_completion_tokens`
     * ignores it. */
    json_object_set_new(request,
                        refused & REFUSES_MAX_TOKENS ? "max_completion_tokens" : "max_tokens",
                        json_integer(vendor_max_tokens(qmodel)));
    if (!(refused & REFUSES_TEMPERATURE))
        json_object_set_new(request, "temperature", json_integer(0));
    return request;
}

/* OpenAI and Azure name the parameter in `param`; a proxy may pass on only their message. */
static unsigned openai_refused(const json_t *response)
{
    const json_t *error = json_object_get(response, "error");
    const char *message = vendor_error_message(response), *param = json_text_at(error, "param", "");
    if (!strstr(json_text_at(error, "code", ""), "unsupported") &&
        !strcasestr(message, "unsupported") && !strstr(message, "not support") &&
        !strstr(message, "n't support") && !strstr(message, "deprecated"))
        return 0;
    bool max_tokens = strstr(param, "max_tokens") || strstr(message, "max_tokens");
    bool temperature = strstr(param, "temperature") || strcasestr(message, "temperature");
    return (max_tokens ? REFUSES_MAX_TOKENS : 0) | (temperature ? REFUSES_TEMPERATURE : 0);
}

static const json_t *openai_reply(const json_t *response, struct error *err)
{
    const json_t *choice = json_array_get(json_object_get(response, "choices"), 0);
    const json_t *message = json_object_get(choice, "message");
    const json_t *content = json_object_get(message, "content");
    const char *finish = json_text_at(choice, "finish_reason", "stop");
    if (*json_text_at(message, "refusal", ""))
        error_set(err, "the model refused");
    else if (strcmp(finish, "length") == 0) /* 1299, cut off, could be a valid 12 */
        error_set(err, "the reply was cut off; raise qmodel.max_tokens");
    else if (strcmp(finish, "stop") != 0)
        error_set(err, "the model stopped for the reason '%.40s'", finish);
    else if (!json_is_string(content))
        error_set(err, "the response has no choices[0].message.content");
    else
        return content;
    return NULL;
}

const struct vendor openai_vendor = {
    .path = "/chat/completions",
    .key_header = "Authorization: Bearer ",
    .request = openai_request,
    .refused = openai_refused,
    .reply = openai_reply,
    .prompt_tokens = (const char *const[]){"prompt_tokens", NULL},
    .reply_tokens = (const char *const[]){"completion_tokens", NULL},
};
