#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

static void compose(struct error *err, const char *cause, const char *format, va_list args)
{
    int saved = errno;
    char line[2 * sizeof(err->text)];
    /* A long name in the message must leave room for the cause. */
    vsnprintf(line, cause ? sizeof(err->text) / 2 : sizeof(err->text), format, args);
    size_t length = strlen(line);
    if (cause)
        snprintf(line + length, sizeof(line) - length, ": %s", cause);
    text_escape(err->text, sizeof(err->text), line, strlen(line));
    errno = saved;
}

int error_set(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, NULL, format, args);
    va_end(args);
    return -1;
}

int error_errno(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, strerror(errno), format, args);
    va_end(args);
    return -1;
}

int error_wrap(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, err->text, format, args);
    va_end(args);
    return -1;
}
