/* The files of page/, as they are in the source. */
#pragma once

#include "base/common.h"

struct watch_file {
    const char *name; /* empty for the page itself */
    const char *type;
    const uint8_t *bytes;
    size_t length;
};

/* NULL if there is none by that name. */
const struct watch_file *watch_file_find(const char *name);
