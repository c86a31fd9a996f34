#include "host/spec/spec_qmodel.h"

#include <string.h>

#include "base/alloc.h"
#include "base/fields.h"
#include "host/spec/egress/names.h"

#define MAX_TIMEOUT_MS (3600 * 1000ULL)

const char *const qmodel_kind_names[] = {"builtin", "openai", "anthropic", "guest", NULL};

static const struct field fields[] = {
    {FIELD(struct qmodel, kind, FIELD_CHOICE), .choices = qmodel_kind_names},
    {FIELD_MS(struct qmodel, timeout)},
    {FIELD(struct qmodel, concurrency, FIELD_INTEGER), .min = 1, .max = 64},
    {FIELD(struct qmodel, url, FIELD_TEXT)},
    {FIELD(struct qmodel, model, FIELD_TEXT)},
    {FIELD(struct qmodel, key_env, FIELD_TEXT)},
    {FIELD(struct qmodel, key_file, FIELD_TEXT)},
    {FIELD(struct qmodel, ca_file, FIELD_TEXT)},
    {FIELD(struct qmodel, max_tokens, FIELD_INTEGER), .min = 1, .max = 65536},
    {FIELD(struct qmodel, extra, FIELD_OBJECT)},
    {FIELD(struct qmodel, port, FIELD_INTEGER), .min = 1024, .max = INT32_MAX},
    {FIELD(struct qmodel, command, FIELD_TEXT_LIST)},
    {0},
};

static const char *const endpoint_keys[] = {"url",     "model",      "key_env", "key_file",
                                            "ca_file", "max_tokens", "extra",   NULL};
static const char *const guest_keys[] = {"port", "command", NULL};

/* With these an answerer would have a history, tools, or a reply of another shape. */
static const char *const reserved_request_keys[] = {
    "messages", "system", "tools", "functions", "mcp_servers", "stream", "response_format", NULL};

struct qmodel qmodel_from(const json_t *spec)
{
    struct qmodel qmodel = {.document = json_object_get(spec, "qmodel"),
                            .concurrency = QMODEL_DEFAULT_CONCURRENCY,
                            .port = QMODEL_DEFAULT_GUEST_PORT};
    fields_read(qmodel.document, fields, &qmodel);
    return qmodel;
}

static enum qmodel_kind qmodel_kind_of(const json_t *qmodel)
{
    return (enum qmodel_kind)field_choice(qmodel, "kind", qmodel_kind_names);
}

static const char *first_present(const json_t *object, const char *const *keys)
{
    while (*keys && !json_object_get(object, *keys))
        keys++;
    return *keys;
}

static int refuse_keys(const json_t *qmodel, const char *const *keys, struct error *err)
{
    const char *key = first_present(qmodel, keys);
    if (!key)
        return 0;
    error_set(err, "'%s' does not go with kind \"%s\"", key,
              qmodel_kind_names[qmodel_kind_of(qmodel)]);
    return error_about(err, key);
}

static int check_url(const char *url, struct error *err)
{
    size_t scheme = strncasecmp(url, "https://", 8) == 0  ? 8
                    : strncasecmp(url, "http://", 7) == 0 ? 7
                                                          : 0;
    size_t authority = strcspn(url + scheme, "/");
    if (!scheme || !authority)
        return error_set_at(err, "url", "must be like \"http://127.0.0.1:8000/v1\"");
    if (memchr(url + scheme, '@', authority))
        return error_set_at(err, "url", "must hold no password; use 'key_env' or 'key_file'");
    for (const char *at = url; *at; at++) {
        if ((unsigned char)*at <= ' ' || *at == '#' || *at == '?')
            return error_set_at(err, "url", "must hold no space, query or fragment");
    }
    return 0;
}

static int check_endpoint(json_t *qmodel, const char *directory, struct error *err)
{
    const char *url = json_text_at(qmodel, "url", NULL);
    const char *reserved = first_present(json_object_get(qmodel, "extra"), reserved_request_keys);
    if (!url && qmodel_kind_of(qmodel) == QMODEL_OPENAI)
        return error_set(err, "'url' is missing");
    if (!*json_text_at(qmodel, "model", ""))
        return error_set(err, "'model' is missing");
    if (json_object_get(qmodel, "key_env") && json_object_get(qmodel, "key_file"))
        return error_set(err, "give 'key_env' or 'key_file', not both");
    if (reserved)
        return error_set_at(err, "extra", "must not set '%s'", reserved);
    field_anchor_path(json_object_get(qmodel, "key_file"), directory);
    field_anchor_path(json_object_get(qmodel, "ca_file"), directory);
    return url ? check_url(url, err) : 0;
}

static int check_guest(const json_t *qmodel, struct error *err)
{
    const json_t *command = json_object_get(qmodel, "command");
    if (command && json_object_get(qmodel, "port"))
        return error_set(err, "give 'port' or 'command', not both");
    if (command && json_array_size(command) == 0)
        return error_set_at(err, "command", "must name a program");
    return 0;
}

static int check_qmodel(json_t *qmodel, const char *directory, struct error *err)
{
    if (fields_check(qmodel, "", fields, err))
        return -1;
    uint64_t timeout = field_duration_ms(qmodel, "timeout", 1);
    if (timeout == 0 || timeout > MAX_TIMEOUT_MS)
        return error_set_at(err, "timeout", "must be from 1ms to 1h");

    enum qmodel_kind kind = qmodel_kind_of(qmodel);
    if (kind != QMODEL_GUEST && refuse_keys(qmodel, guest_keys, err))
        return -1;
    if (kind == QMODEL_OPENAI || kind == QMODEL_ANTHROPIC)
        return check_endpoint(qmodel, directory, err);
    return refuse_keys(qmodel, endpoint_keys, err) ? -1 : check_guest(qmodel, err);
}

int spec_check_qmodel(json_t *spec, const char *directory, struct error *err)
{
    json_t *qmodel = json_object_get(spec, "qmodel");
    return qmodel && check_qmodel(qmodel, directory, err) ? error_at(err, "qmodel") : 0;
}

int spec_check_qmodel_is_private(const json_t *spec, struct error *err)
{
    const char *url = qmodel_from(spec).url;
    if (!url || strncasecmp(url, "http://", strlen("http://")) != 0)
        return 0;
    url += strlen("http://");
    bool bracketed = *url == '[';
    url += bracketed;
    AUTO_FREE char *host = alloc_format("%.*s", (int)strcspn(url, bracketed ? "]" : ":/"), url);
    if (host_is_loopback(host))
        return 0;
    error_set_at(err, "url", QMODEL_NEEDS_TLS);
    return error_at(err, "qmodel");
}
