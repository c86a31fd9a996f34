/* Text from outside, made safe to show. */
#pragma once

#include "base/common.h"

/* The length (1 to 4) of the UTF-8 character at `text`, or 0 if it is malformed or cut off. */
size_t utf8_decode(const char *text, size_t length, uint32_t *code);

/* Copies `text` as one line of valid UTF-8. Control characters, direction overrides and malformed
 * bytes become \xNN. Cuts off between characters, ends `out` with a NUL, and returns its length. */
size_t text_escape(char *out, size_t size, const char *text, size_t length);

/* The number of single-character edits between two words, ignoring ASCII case. */
size_t text_distance(const char *one, const char *other);

/* Writes 2 * length lower-case digits and a NUL. */
void text_hex(char *out, const void *bytes, size_t length);
