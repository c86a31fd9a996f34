/* Time-based one-time codes (RFC 6238), for a credential with `totp`. */
#pragma once

#include "base/error.h"

#define TOTP_MIN_SEED 8 /* characters of base32 */
#define TOTP_MAX_SEED 512
#define TOTP_MAX_DIGITS 10
#define TOTP_MAX_PERIOD 300

enum totp_algorithm {
    TOTP_SHA1,
    TOTP_SHA256,
    TOTP_SHA512,
};

struct totp {
    char seed[TOTP_MAX_SEED + 1]; /* base32 in upper case, with no padding */
    enum totp_algorithm algorithm;
    unsigned digits, period; /* in seconds */
};

struct totp_code {
    char text[TOTP_MAX_DIGITS + 1];
};

/* `text` is one line: a base32 seed, or an otpauth:// URL. The error never quotes it. */
int totp_parse(const char *text, struct totp *totp, struct error *err);

/* The code for the period that holds `seconds` since 1970. Only this needs libcrypto. */
struct totp_code totp_code_at(const struct totp *totp, uint64_t seconds);
