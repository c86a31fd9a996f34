#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

void log_line(const char *format, ...)
{
    int saved = errno;
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);

    char line[1100];
    size_t length = (size_t)snprintf(line, sizeof(line), "%.32s: ", program_invocation_short_name);
    length += text_escape(line + length, sizeof(line) - length, message, strlen(message));
    line[length++] = '\n';
    UNUSED ssize_t written = write(STDERR_FILENO, line, length);
    errno = saved;
}
