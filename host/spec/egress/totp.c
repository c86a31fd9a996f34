#include "host/spec/egress/totp.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "host/spec/egress/paths.h"

#define SCHEME "otpauth"
#define TOTP_URL SCHEME "://totp"
#define MIN_DIGITS 6
#define USUAL_PERIOD 30

/* Sites print a seed in groups. */
static bool is_separator(uint32_t code)
{
    static const uint32_t separators[] = {' ', '\t', '-', 0xa0, 0x2009, 0x200b, 0x202f};
    for (size_t i = 0; i < COUNT_OF(separators); i++) {
        if (code == separators[i])
            return true;
    }
    return false;
}

static int read_seed(const char *text, struct totp *totp, struct error *err)
{
    size_t count = 0;
    bool padded = false;
    for (size_t left = strlen(text), length = 0; left > 0; text += length, left -= length) {
        uint32_t code = 0;
        length = utf8_decode(text, left, &code);
        padded |= code == '=';
        if (length && (code == '=' || is_separator(code)))
            continue;
        if (length != 1 || padded || !(isalpha((int)code) || (code >= '2' && code <= '7')))
            return error_set(err, "its seed is not base32, which has only letters and 2 to 7");
        if (count == TOTP_MAX_SEED)
            return error_set(err, "its seed is longer than %d characters", TOTP_MAX_SEED);
        totp->seed[count++] = (char)toupper((int)code);
    }
    if (count < TOTP_MIN_SEED)
        return error_set(err, "its seed is shorter than %d characters", TOTP_MIN_SEED);
    return 0;
}

static int read_number(const char *text, const char *key, unsigned least, unsigned most,
                       unsigned *out, struct error *err)
{
    uint64_t number = 0;
    struct error quotes_the_text;
    if (units_parse_count(text, least, most, &number, &quotes_the_text))
        return error_set(err, "its '%s' must be from %u to %u", key, least, most);
    *out = (unsigned)number;
    return 0;
}

static int read_digits(const char *text, struct totp *totp, struct error *err)
{
    return read_number(text, "digits", MIN_DIGITS, TOTP_MAX_DIGITS, &totp->digits, err);
}

static int read_period(const char *text, struct totp *totp, struct error *err)
{
    return read_number(text, "period", 1, TOTP_MAX_PERIOD, &totp->period, err);
}

static int read_algorithm(const char *text, struct totp *totp, struct error *err)
{
    static const char *const sizes[] = {
        [TOTP_SHA1] = "1", [TOTP_SHA256] = "256", [TOTP_SHA512] = "512"};
    const char *size = strncasecmp(text, "SHA", strlen("SHA")) == 0 ? text + strlen("SHA") : "";
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        totp->algorithm = (enum totp_algorithm)i;
        if (strcmp(size + (*size == '-'), sizes[i]) == 0)
            return 0;
    }
    return error_set(err, "its 'algorithm' must be SHA1, SHA256 or SHA512");
}

static int refuse_encoder(UNUSED const char *text, UNUSED struct totp *totp, struct error *err)
{
    return error_set(err, "it has an 'encoder', and only codes of digits can be made");
}

static const struct parameter {
    const char *key;
    int (*read)(const char *text, struct totp *totp, struct error *err);
} parameters[] = {{"secret", read_seed},
                  {"digits", read_digits},
                  {"period", read_period},
                  {"algorithm", read_algorithm},
                  {"encoder", refuse_encoder}};

static int read_parameter(char *pair, bool *seen, struct totp *totp, struct error *err)
{
    /* A URL that is copied from a page's source has &amp; between its parameters. */
    if (strncmp(pair, "amp;", strlen("amp;")) == 0)
        pair += strlen("amp;");
    const char *key = strsep(&pair, "=");
    for (size_t i = 0; pair && *pair && i < COUNT_OF(parameters); i++) {
        if (strcasecmp(key, parameters[i].key) != 0)
            continue;
        if (seen[i])
            return error_set(err, "it gives a parameter twice");
        seen[i] = true;
        for (char *plus = pair; (plus = strchr(plus, '+'));)
            *plus = ' ';
        size_t length = percent_decode(pair, strlen(pair));
        pair[length] = '\0';
        return parameters[i].read(strlen(pair) == length ? pair : "", totp, err);
    }
    return 0;
}

static int read_url(char *url, struct totp *totp, struct error *err)
{
    bool seen[COUNT_OF(parameters)] = {0};
    if (strncasecmp(url, TOTP_URL, strlen(TOTP_URL)) != 0)
        return error_set(err, "it must start with " TOTP_URL "; codes by a counter, and exports of "
                              "several accounts, are not supported");
    /* An account's name often has a '?' or a '#' that is not escaped. */
    strsep(&url, "?");
    for (char *pair; (pair = strsep(&url, "&?#"));) {
        if (read_parameter(pair, seen, totp, err))
            return -1;
    }
    return totp->seed[0] ? 0 : error_set(err, "its URL has no 'secret'");
}

int totp_parse(const char *text, struct totp *totp, struct error *err)
{
    *totp = (struct totp){.digits = MIN_DIGITS, .period = USUAL_PERIOD};
    if (strpbrk(text, "\r\n"))
        return error_set(err, "it holds more than one line");
    size_t length = strlen(text);
    bool quoted = length >= 2 && (*text == '"' || *text == '\'') && text[length - 1] == *text;
    AUTO_FREE char *bare = alloc_format("%.*s", (int)(length - (quoted ? 2 : 0)), text + quoted);
    bool is_url = strncasecmp(bare, SCHEME, strlen(SCHEME)) == 0 && strchr(bare, ':');
    return is_url ? read_url(bare, totp, err) : read_seed(bare, totp, err);
}
