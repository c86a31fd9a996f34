#pragma once

#include "base/common.h"

/* Writes "<program>: <message>\n" to stderr in one write, with control bytes escaped. */
void log_line(const char *format, ...) PRINTF(1, 2);
