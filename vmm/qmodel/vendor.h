/* The model APIs: how a question becomes a request, and a response becomes a reply. */
#pragma once

#include "vmm/protocol/schema/schema.h"

/* One question, in the words that every vendor is sent. There is no history and there are no tools.
 */
struct prompt {
    json_t *system, *user; /* strings */
    json_t *reply_schema;  /* JSON Schema, for {"value": ...} */
};

#define AUTO_PROMPT __attribute__((cleanup(prompt_free)))

/* Any bytes may be in `text`. */
void prompt_make(struct prompt *prompt, const char *question, const struct schema *schema,
                 const char *text, size_t length);
void prompt_free(struct prompt *prompt);

struct vendor {
    const char *default_url;
    const char *path;
    const char *key_header; /* the key follows it */
    const char *header;     /* or NULL */
    /* `qmodel` is the spec's object. */
    json_t *(*request)(const json_t *qmodel, const struct prompt *prompt);
    /* The model's whole reply, as a string within `response`. The error is for the operator. */
    const json_t *(*reply)(const json_t *response, struct error *err);
};

/* Thinking counts against it, and many models think unasked. */
#define VENDOR_DEFAULT_MAX_TOKENS 4096

extern const struct vendor openai_vendor, anthropic_vendor;
