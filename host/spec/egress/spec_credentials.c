#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "host/spec/egress/credentials.h"
#include "host/spec/egress/egress.h"
#include "host/spec/egress/rules.h"
#include "host/spec/egress/spec_entries.h"

#define HTTP_TOKEN_MARKS "!#$%&'*+-.^_`|~"

const char *const credential_place_names[] = {
    [PLACE_HEADER] = "header",         [PLACE_COOKIE] = "cookie", [PLACE_FORM_FIELD] = "form_field",
    [PLACE_JSON_FIELD] = "json_field", [PLACE_AWS] = "aws",       NULL};

const struct field source_fields[] = {
    {FIELD(struct secret_source, env, FIELD_TEXT)},
    {FIELD(struct secret_source, file, FIELD_TEXT)},
    {FIELD(struct secret_source, command, FIELD_TEXT_LIST)},
    {FIELD_MS(struct secret_source, ttl)},
    {0},
};

static const struct field credential_fields[] = {
    {FIELD(struct credential, name, FIELD_TEXT), .required = true},
    {FIELD(struct credential, host, FIELD_TEXT), .required = true},
    {FIELD(struct credential, port, FIELD_INTEGER), .min = 1, .max = UINT16_MAX},
    {FIELD(struct credential, paths, FIELD_TEXT_LIST)},
    {.key = "env", .kind = FIELD_TEXT},
    {.key = "file", .kind = FIELD_TEXT},
    {.key = "command", .kind = FIELD_TEXT_LIST},
    {.key = "ttl", .kind = FIELD_DURATION},
    {.key = "header", .kind = FIELD_TEXT},
    {FIELD(struct credential, format, FIELD_TEXT)},
    {.key = "cookie", .kind = FIELD_TEXT},
    {.key = "form_field", .kind = FIELD_TEXT},
    {.key = "json_field", .kind = FIELD_TEXT},
    {.key = "aws", .kind = FIELD_ANY},
    {.key = "totp", .kind = FIELD_BOOL},
    {FIELD(struct credential, origins, FIELD_TEXT_LIST)},
    {.key = "hold_cookies", .kind = FIELD_TEXT_LIST},
    {FIELD(struct credential, pass_cookies, FIELD_TEXT_LIST)},
    {0},
};

static const struct field aws_fields[] = {
    {FIELD(struct aws_scope, region, FIELD_TEXT)},
    {FIELD(struct aws_scope, service, FIELD_TEXT)},
    {0},
};

static const struct field held_cookie_fields[] = {
    {FIELD(struct held_cookie, host, FIELD_TEXT), .required = true},
    {FIELD(struct held_cookie, name, FIELD_TEXT), .required = true},
    {0},
};

/* Whether `text` is one or more letters, digits and `marks`. */
static bool is_word(const char *text, const char *marks)
{
    for (const char *at = text; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr(marks, *at))
            return false;
    }
    return *text;
}

/* Counts those of `keys` that are there and not empty. */
static size_t count_given(const json_t *entry, const char *const *keys)
{
    size_t count = 0;
    for (; *keys; keys++) {
        const json_t *value = json_object_get(entry, *keys);
        if (value && !json_is_object(value) && !json_string_length(value) &&
            !json_array_size(value))
            return 0;
        count += value != NULL;
    }
    return count;
}

int entry_check_source(json_t *entry, const char *directory, struct error *err)
{
    if (count_given(entry, (const char *[]){"env", "file", "command", NULL}) != 1)
        return error_set(err, "needs exactly one of 'env', 'file' and 'command', not empty");
    if (field_duration_ms(entry, "ttl", 1000) < 1000)
        return error_set_at(err, "ttl", "must be at least 1s");
    field_anchor_path(json_object_get(entry, "file"), directory);
    json_t *program = json_array_get(json_object_get(entry, "command"), 0);
    if (program && strchr(json_string_value(program), '/'))
        field_anchor_path(program, directory);
    return 0;
}

const json_t *credential_entry(const json_t *spec, const char *name)
{
    size_t index;
    const json_t *entry;
    json_array_foreach(json_object_get(spec, "credentials"), index, entry) {
        if (strcmp(json_text_at(entry, "name", ""), name) == 0)
            return entry;
    }
    return NULL;
}

static int check_name(const json_t *entry, const struct entry_context *context, struct error *err)
{
    const char *name = json_text_at(entry, "name", "");
    if (!is_word(name, "_") || isdigit(name[0]) || strlen(name) > CREDENTIAL_MAX_NAME)
        return error_set_at(err, "name", "must be a variable's name of at most %d characters",
                            CREDENTIAL_MAX_NAME);
    if (credential_entry(context->spec, name) != entry)
        return error_set_at(err, "name", "'%s' is used twice", name);
    return 0;
}

static int check_host(json_t *entry, const struct entry_context *context, struct error *err)
{
    if (entry_check_host(entry, err))
        return -1;
    const char *host = json_text_at(entry, "host", "");
    if (host[0] == '*')
        return error_set_at(err, "host", "a credential is for one host, not a wildcard");
    if (!egress_allows_name(context->egress, host))
        return error_set_at(err, "host", "no 'egress' rule allows '%s'; add one", host);
    return 0;
}

static int check_aws(json_t *entry, struct error *err)
{
    if (json_is_false(json_object_get(entry, "aws")))
        json_object_del(entry, "aws");
    if (json_true_at(entry, "aws"))
        json_object_set_new(entry, "aws", json_object());
    json_t *aws = json_object_get(entry, "aws");
    if (aws && fields_check(aws, "aws", aws_fields, err))
        return -1;
    if (!is_word(json_text_at(aws, "region", "any"), "-_") ||
        !is_word(json_text_at(aws, "service", "any"), "-_"))
        return error_set_at(err, "aws", "write 'region' as us-east-1 and 'service' as s3");
    return 0;
}

static int check_format(const json_t *entry, struct error *err)
{
    const char *format = json_text_at(entry, "format", NULL);
    if (!format)
        return 0;
    if (!json_object_get(entry, "header"))
        return error_set_at(err, "format", "goes only with 'header'");
    const char *slot = strstr(format, "{}");
    if (!slot || strstr(slot + 1, "{}") || !is_word(format, HTTP_TOKEN_MARKS " \"(),/:;<=>?@[]{}"))
        return error_set_at(err, "format", "must be one line with one {}, as in \"Bearer {}\"");
    return 0;
}

/* `fill` types a code itself, so it needs no place in a request. */
static int check_placeless_totp(const json_t *entry, struct error *err)
{
    static const char *const of_a_place[] = {"paths", "origins", "format"};
    for (size_t i = 0; i < COUNT_OF(of_a_place); i++) {
        if (json_object_get(entry, of_a_place[i]))
            return error_set_at(err, of_a_place[i], "needs a place, such as 'header'");
    }
    return 0;
}

static enum credential_place place_of(const json_t *entry)
{
    enum credential_place place = PLACE_HEADER;
    while (place < PLACE_NONE && !json_object_get(entry, credential_place_names[place]))
        place++;
    return place;
}

static int check_place(const json_t *entry, struct error *err)
{
    static const char *const framing[] = {"Host",    "Content-Length", "Transfer-Encoding",
                                          "Upgrade", "Connection",     "Expect"};
    if (json_true_at(entry, "totp") && place_of(entry) == PLACE_NONE)
        return check_placeless_totp(entry, err);
    if (json_true_at(entry, "totp") && json_object_get(entry, "aws"))
        return error_set_at(err, "totp", "cannot go with 'aws'");
    if (count_given(entry, credential_place_names) != 1)
        return error_set(err, "needs exactly one of 'header', 'cookie', 'form_field', "
                              "'json_field' and 'aws', not empty");
    const char *name = json_text_at(entry, "header", json_text_at(entry, "cookie", "neither"));
    if (!is_word(name, HTTP_TOKEN_MARKS))
        return error_set(err, "'%.64s' cannot name a header or a cookie", name);
    for (size_t i = 0; i < COUNT_OF(framing); i++) {
        if (strcasecmp(json_text_at(entry, "header", ""), framing[i]) == 0)
            return error_set_at(err, "header", "the gateway writes '%s' itself", framing[i]);
    }
    return check_format(entry, err);
}

/* Leaves each as a browser writes it. */
static int check_origins(json_t *entry, struct error *err)
{
    size_t index;
    json_t *origin;
    json_array_foreach(json_object_get(entry, "origins"), index, origin) {
        const char *given = json_string_value(origin);
        struct web_origin parts;
        if (!web_origin_parse(given, &parts))
            return error_set_at(err, "origins", "'%.80s' must look like https://app.example",
                                given);
        AUTO_FREE char *written = web_origin_text(&parts);
        json_string_set(origin, written);
    }
    return 0;
}

static int check_passed_cookies(const json_t *entry, struct error *err)
{
    size_t index;
    const json_t *name;
    json_array_foreach(json_object_get(entry, "pass_cookies"), index, name) {
        if (!is_word(json_string_value(name), HTTP_TOKEN_MARKS))
            return error_set_at(err, "pass_cookies", "'%.64s' cannot name a cookie",
                                json_string_value(name));
    }
    return 0;
}

static int check_credential(json_t *entry, const struct entry_context *context, struct error *err)
{

    if (fields_check(entry, "", credential_fields, err) || check_name(entry, context, err) ||
        check_host(entry, context, err) || entry_check_paths(entry, err) ||
        entry_check_source(entry, context->directory, err) || check_aws(entry, err) ||
        check_place(entry, err) || check_origins(entry, err) || check_passed_cookies(entry, err))
        return -1;
    return 0;
}

static void hold_for(json_t *held, const json_t *credential, json_t *name)
{
    json_array_append_new(
        held, json_pack("{sssO}", "host", json_text_at(credential, "host", ""), "name", name));
}

/* Leaves every held cookie in the spec's own list, as {"host", "name"}. A bare name is for the host
 * of the credential that lists it; in the spec's own list, for the host of every credential. */
static int gather_held_cookies(json_t *spec, struct error *err)
{
    json_t *credentials = json_object_get(spec, "credentials");
    json_t *given = json_object_get(spec, "hold_cookies");
    if (given && (!json_is_array(given) || json_array_size(given) > EGRESS_MAX_ENTRIES))
        return error_set_at(err, "hold_cookies", "must be a list of at most %d",
                            EGRESS_MAX_ENTRIES);
    AUTO_JSON json_t *held = json_array();
    size_t index;
    json_t *item;
    json_array_foreach(given, index, item) {
        if (!json_is_string(item))
            json_array_append(held, item);
        else if (json_array_size(credentials) == 0) {
            error_set(err, "with no credential, give its 'host' and 'name' in an object");
            return error_at_item(err, "hold_cookies", index);
        }
        for (size_t i = 0; json_is_string(item) && i < json_array_size(credentials); i++)
            hold_for(held, json_array_get(credentials, i), item);
    }
    json_array_foreach(credentials, index, item) {
        json_t *names = json_object_get(item, "hold_cookies");
        for (size_t i = 0; i < json_array_size(names); i++)
            hold_for(held, item, json_array_get(names, i));
        json_object_del(item, "hold_cookies");
    }
    return json_array_size(held) > 0 ? json_object_set(spec, "hold_cookies", held) : 0;
}

static int check_held_cookie(json_t *entry, const struct entry_context *context UNUSED,
                             struct error *err)
{
    if (fields_check(entry, "", held_cookie_fields, err) || entry_check_host(entry, err))
        return -1;
    if (json_object_get(entry, "port"))
        return error_set_at(err, "host", "a cookie belongs to a host, not a port");
    const char *name = json_text_at(entry, "name", "");
    if (!is_word(name, HTTP_TOKEN_MARKS))
        return error_set(err, "'%.64s' cannot name a cookie", name);
    return 0;
}

int spec_check_credentials(struct entry_context context, struct error *err)
{
    if (entries_check("credentials", EGRESS_MAX_CREDENTIALS, check_credential, context, err) ||
        gather_held_cookies(context.spec, err) ||
        entries_check("hold_cookies", EGRESS_MAX_ENTRIES, check_held_cookie, context, err))
        return -1;
    return 0;
}

struct secret_source entry_read_source(const json_t *entry, const char *name, enum secret_form form)
{
    struct secret_source source = {.name = entry ? name : NULL, .form = form};
    fields_read(entry, source_fields, &source);
    return source;
}

void source_free(struct secret_source *source)
{
    fields_free(source_fields, source);
}

static struct credential read_credential(const json_t *entry)
{
    static const enum secret_form forms[] = {
        [PLACE_COOKIE] = SECRET_COOKIE, [PLACE_AWS] = SECRET_AWS_KEYS, [PLACE_NONE] = SECRET_LINE};
    struct credential credential = {.name = "", .host = ""};
    fields_read(entry, credential_fields, &credential);
    credential.place = place_of(entry);
    const char *place = credential_place_names[credential.place];
    credential.field = place ? json_text_at(entry, place, "") : "";
    fields_read(json_object_get(entry, KEY_OF(struct credential, aws)), aws_fields,
                &credential.aws);
    enum secret_form form = json_true_at(entry, "totp") ? SECRET_TOTP : forms[credential.place];
    credential.source = entry_read_source(entry, credential.name, form);
    return credential;
}

void egress_read_credentials(struct egress *egress)
{
    const json_t *credentials =
        json_object_get(egress->document, KEY_OF(struct egress, credentials));
    egress->credential_count = json_array_size(credentials);
    egress->credentials = alloc_zeroed(egress->credential_count + 1, sizeof(struct credential));
    for (size_t i = 0; i < egress->credential_count; i++)
        egress->credentials[i] = read_credential(json_array_get(credentials, i));

    const json_t *cookies = json_object_get(egress->document, KEY_OF(struct egress, hold_cookies));
    egress->hold_cookie_count = json_array_size(cookies);
    egress->hold_cookies = alloc_zeroed(egress->hold_cookie_count + 1, sizeof(struct held_cookie));
    for (size_t i = 0; i < egress->hold_cookie_count; i++) {
        egress->hold_cookies[i] = (struct held_cookie){"", ""};
        fields_read(json_array_get(cookies, i), held_cookie_fields, &egress->hold_cookies[i]);
    }
}

void egress_free_credentials(struct egress *egress)
{
    for (size_t i = 0; i < egress->credential_count; i++) {
        fields_free(credential_fields, &egress->credentials[i]);
        source_free(&egress->credentials[i].source);
    }
    free(egress->credentials);
    free(egress->hold_cookies);
}
