/* Turns secrets in a stream of bytes back into their placeholders.
 *
 * A secret is found as it is, as hexadecimal, and inside base64 of either alphabet; and each of
 * those with any of its characters escaped (escapes.h). */
#pragma once

#include "base/buffer.h"

struct scrubber;

struct scrubber *scrubber_new(void);
/* Accepts NULL. */
void scrubber_free(struct scrubber *scrubber);

/* `secret` holds no control character but perhaps a tab. Both are copied. */
void scrubber_add(struct scrubber *scrubber, const char *secret, const char *placeholder);

/* Moves `input` to `out`, scrubbed. Unless it is the `last`, its unfinished last line stays behind
 * (or the end of that line, if it is long), as a secret may have begun there. What stays does not
 * depend on whether it looks like one, or a guest could guess a secret a byte at a time. */
void scrubber_run(const struct scrubber *scrubber, struct buffer *input, bool last,
                  struct buffer *out);
/* Replaces the allocated string *text. */
void scrubber_run_text(const struct scrubber *scrubber, char **text);
