/* Checks a CSS selector list with no browser at hand. */
#pragma once

#include "base/error.h"

#define SELECTOR_MAX_LENGTH 2048
#define SELECTOR_MAX_DEPTH 16

/* Stricter than a browser wherever a browser would quietly match nothing, which in a masking rule
 * would leave text in the open: pseudo-elements, a bad argument to :is(), an unclosed bracket. */
int selector_check(const char *selector, struct error *err);
