#pragma once

#include "base/error.h"

/* From the kernel's generator. */
int random_fill(void *out, size_t length, struct error *err);
