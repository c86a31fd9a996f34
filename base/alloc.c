#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"

static void *checked(void *memory)
{
    if (memory)
        return memory;
    log_line("out of memory");
    _exit(125);
}

void *alloc_zeroed(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *alloc_resize(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

char *alloc_text(const char *text)
{
    return checked(strdup(text));
}

char *alloc_format(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return checked(length < 0 ? NULL : text);
}
