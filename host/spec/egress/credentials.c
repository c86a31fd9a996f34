#include "host/spec/egress/credentials.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/date.h"
#include "base/text.h"
#include "host/spec/egress/totp.h"

struct placeholder credential_placeholder(const char *name)
{
    struct placeholder placeholder;
    snprintf(placeholder.text, sizeof(placeholder.text), "carrel-%s-placeholder", name);
    return placeholder;
}

const struct credential *credential_find(const struct egress *egress, const char *name)
{
    for (size_t i = 0; i < egress->credential_count; i++) {
        if (strcmp(egress->credentials[i].name, name) == 0)
            return &egress->credentials[i];
    }
    return NULL;
}

static void add_aws_variables(json_t *variables, const char *region, const char *placeholder)
{
    json_object_set_new(variables, "AWS_ACCESS_KEY_ID", json_string(placeholder));
    json_object_set_new(variables, "AWS_SECRET_ACCESS_KEY", json_string(placeholder));
    if (region) {
        json_object_set_new(variables, "AWS_REGION", json_string(region));
        json_object_set_new(variables, "AWS_DEFAULT_REGION", json_string(region));
    }
}

json_t *credentials_environment(const struct egress *egress)
{
    json_t *variables = json_object();
    bool has_aws = false;
    for (size_t i = 0; i < egress->credential_count; i++) {
        const struct credential *credential = &egress->credentials[i];
        struct placeholder placeholder = credential_placeholder(credential->name);
        json_object_set_new(variables, credential->name, json_string(placeholder.text));
        if (credential->place == PLACE_AWS && !has_aws)
            add_aws_variables(variables, credential->aws.region, placeholder.text);
        has_aws |= credential->place == PLACE_AWS;
    }
    return variables;
}

const struct secret_source *egress_secret_source(const struct egress *egress, size_t index)
{
    if (index < egress->credential_count)
        return &egress->credentials[index].source;
    const struct secret_source *login = &egress->upstream_proxy.login;
    return index == egress->credential_count && login->name ? login : NULL;
}

static bool is_one_line(const void *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (iscntrl(((const uint8_t *)text)[i]))
            return false;
    }
    return true;
}

/* RFC 3339: 2030-01-31T12:00:00Z, perhaps with a fraction, or an offset for the Z. */
static bool read_time(const char *text, int64_t *seconds)
{
    struct tm parts = {0};
    struct tm zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    rest = rest ? strptime(rest, "%z", &zone) : NULL;
    int64_t day = 0;
    if (!rest || *rest ||
        !date_from_parts(parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday, &day))
        return false;
    *seconds =
        ((day * 24 + parts.tm_hour) * 60 + parts.tm_min) * 60 + parts.tm_sec - zone.tm_gmtoff;
    return true;
}

static int check_aws(const struct buffer *secret, int64_t *expires, struct error *err)
{
    static const struct {
        const char *key;
        bool required;
    } parts[] = {{"AccessKeyId", true}, {"SecretAccessKey", true}, {"SessionToken", false}};

    struct error quotes_the_secret;
    AUTO_JSON json_t *keys = json_parse(secret->data, secret->length, &quotes_the_secret);
    if (!json_is_object(keys))
        return error_set(err, "it is not the JSON object that an AWS credential_process prints");
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *text = json_text_at(keys, parts[i].key, "");
        if ((parts[i].required && !*text) || !is_one_line(text, strlen(text)))
            return error_set(err, "it lacks a valid '%s'", parts[i].key);
    }
    const char *expiration = json_text_at(keys, "Expiration", NULL);
    if (expiration && !read_time(expiration, expires))
        return error_set(err, "its 'Expiration' is not a time such as 2030-01-31T12:00:00Z");
    return 0;
}

int secret_check(enum secret_form form, struct buffer *secret, int64_t *expires, struct error *err)
{
    *expires = 0;
    text_skip_bom(secret);
    text_trim(secret);
    if (secret->length == 0)
        return error_set(err, "it is empty");
    if (secret->length > SECRET_MAX_SIZE)
        return error_set(err, "it is longer than %llu bytes", SECRET_MAX_SIZE);
    if (!text_is_utf8(secret))
        return error_set(err, TEXT_NOT_UTF8);
    if (form == SECRET_AWS_KEYS)
        return check_aws(secret, expires, err);
    if (form == SECRET_TOTP)
        return totp_parse(buffer_text(secret), &(struct totp){0}, err);
    if (!is_one_line(secret->data, secret->length))
        return error_set(err, "it holds a control character, or more than one line");
    if (form == SECRET_COOKIE && memchr(secret->data, ';', secret->length))
        return error_set(err, "it holds a ';', which a cookie cannot");
    return 0;
}
