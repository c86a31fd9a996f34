/* What a credential's source gives. What passes cannot end a header or a cookie, and a refusal is
 * one of a few fixed lines, so it quotes nothing.
 *
 * Covers: host/spec/egress/credentials.c host/spec/egress/totp.c base/text.c */
#include <string.h>

#include "host/spec/egress/credentials.h"
#include "host/spec/egress/totp.h"
#include "tests/fuzz/fuzz.h"

#define MOST_REFUSALS 24

static void check_refusal(const struct error *err)
{
    static json_t *seen;
    if (!seen)
        seen = json_object();
    check_error(err);
    json_object_set_new(seen, err->text, json_null());
    CHECK(json_object_size(seen) <= MOST_REFUSALS);
}

static void check_totp(const char *text)
{
    struct totp totp;
    CHECK(totp_parse(text, &totp, &(struct error){0}) == 0);
    CHECK(strspn(totp.seed, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == strlen(totp.seed));
    CHECK(strlen(totp.seed) >= TOTP_MIN_SEED && totp.algorithm <= TOTP_SHA512);
    CHECK(totp.digits <= TOTP_MAX_DIGITS && totp.period >= 1 && totp.period <= TOTP_MAX_PERIOD);
}

void fuzz_one(struct input input)
{
    static const enum secret_form forms[] = {SECRET_LINE, SECRET_COOKIE, SECRET_AWS_KEYS,
                                             SECRET_TOTP};
    static const char *const aws_parts[] = {"AccessKeyId", "SecretAccessKey", "SessionToken"};
    struct error err;
    int64_t expires;
    enum secret_form form = forms[take_byte(&input) % COUNT_OF(forms)];
    AUTO_BUFFER struct buffer secret = {0};
    buffer_append(&secret, input.data, input.length);
    if (secret_check(form, &secret, &expires, &err)) {
        check_refusal(&err);
        return;
    }
    const char *text = buffer_text(&secret);
    CHECK(secret.length > 0 && strlen(text) == secret.length);
    CHECK(expires > INT64_MIN / 2000 && expires < INT64_MAX / 2000);
    if (form == SECRET_TOTP)
        check_totp(text);
    if (form != SECRET_AWS_KEYS) {
        CHECK(!strpbrk(text, form == SECRET_COOKIE ? "\r\n;" : "\r\n") && expires == 0);
        return;
    }
    AUTO_JSON json_t *keys = json_parse(text, secret.length, &err);
    for (size_t i = 0; i < COUNT_OF(aws_parts); i++)
        CHECK(keys && !strpbrk(json_text_at(keys, aws_parts[i], ""), "\r\n"));
}
