/* Text from outside: read as it was saved, and made safe to show. */
#pragma once

#include "base/buffer.h"

/* The length (1 to 4) of the UTF-8 character at `text`, or 0 if it is malformed or cut off. */
size_t utf8_decode(const char *text, size_t length, uint32_t *code);
/* Writes a character of at most 21 bits, and returns its length. */
size_t utf8_write(void *out, uint32_t code);

/* Makes the bytes of a text file UTF-8 with no byte order mark. They may be UTF-16 of either order,
 * which needs no mark if it starts with ASCII. It leaves no copy of them, so it suits a secret. */
void text_from_saved(struct buffer *text);
/* Drops the white space at both ends. */
void text_trim(struct buffer *text);

/* Copies `text` as one line of valid UTF-8. Control characters, direction overrides and malformed
 * bytes become \xNN. Cuts off between characters, ends `out` with a NUL, and returns its length. */
size_t text_escape(char *out, size_t size, const char *text, size_t length);

/* The number of single-character edits between two words, ignoring ASCII case. */
size_t text_distance(const char *one, const char *other);

struct real_text {
    char text[32];
};

/* A finite `value` in the fewest digits, from 15, that read back as it: 19.99 as it was written. */
struct real_text text_of_real(double value);

/* Writes 2 * length lower-case digits and a NUL. */
void text_hex(char *out, const void *bytes, size_t length);
