/* The one error convention: a function that can fail takes a `struct error *` last, and on failure
 * fills it and returns -1 (or NULL). Callers add context on the way up; only `main` prints. */
#pragma once

#include "base/common.h"

struct error {
    char text[512]; /* one line, safe for a terminal: control bytes are escaped */
};

/* Each returns -1 and keeps errno. */
int error_set(struct error *err, const char *format, ...) PRINTF(2, 3);
/* "<message>: <strerror(errno)>" */
int error_errno(struct error *err, const char *format, ...) PRINTF(2, 3);
/* "<message>: <what err already says>" */
int error_wrap(struct error *err, const char *format, ...) PRINTF(2, 3);
