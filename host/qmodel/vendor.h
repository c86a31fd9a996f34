/* The model APIs: how a question becomes a request, and a response becomes a reply. */
#pragma once

#include "host/broker/schema.h"
#include "host/spec/spec_qmodel.h"

/* One question, in the words that every vendor is sent. It has no tools, and nothing of any other
 * question. */
struct prompt {
    json_t *system;       /* a string */
    json_t *turns;        /* a list of {"role", "content"}: fixed examples, and then `user` */
    json_t *user;         /* a string, with the text and the question */
    json_t *reply_schema; /* JSON Schema, for {"value": ...} */
};

/* Any bytes may be in `text`. */
void prompt_make(struct prompt *prompt, const char *question, const struct schema *schema,
                 const char *text, size_t length);
void prompt_free(struct prompt *prompt);
/* Adds this many tokens, or more, at the end. */
void prompt_pad(struct prompt *prompt, size_t tokens);

/* The parameters that some models refuse, as bits. */
enum {
    REFUSES_MAX_TOKENS = 1,
    REFUSES_TEMPERATURE = 2
};

struct vendor {
    const char *default_url;
    const char *path;
    const char *key_header; /* the key follows it */
    const char *header;     /* or NULL */
    json_t *(*request)(const struct qmodel *qmodel, const struct prompt *prompt, unsigned refused);
    /* Which of them a response with status 400 refuses. NULL if request() sends none. */
    unsigned (*refused)(const json_t *response);
    /* The model's whole reply, as a string within `response`. The error is for the operator. */
    const json_t *(*reply)(const json_t *response, struct error *err);
    /* The keys of the response's `usage` that add up to each count, ending in NULL. */
    const char *const *prompt_tokens, *const *reply_tokens;
};

/* The message of an error response, wherever the server puts it; or "". */
static inline const char *vendor_error_message(const json_t *response)
{
    const char *flat = json_text_at(response, "error", json_text_at(response, "message", ""));
    return json_text_at(json_object_get(response, "error"), "message", flat);
}

/* Thinking tokens count against this limit, and many models think by default. */
#define VENDOR_DEFAULT_MAX_TOKENS 4096

static inline json_int_t vendor_max_tokens(const struct qmodel *qmodel)
{
    return qmodel->max_tokens ? qmodel->max_tokens : VENDOR_DEFAULT_MAX_TOKENS;
}

extern const struct vendor openai_vendor, anthropic_vendor;
