/* A queue of bytes that grows at its end and is consumed from its start. All zeros is empty. It has
 * no limit of its own: whoever appends checks `length` first. */
#pragma once

#include "base/common.h"

struct buffer {
    uint8_t *data; /* the first unconsumed byte; any change to the buffer may move it */
    size_t length;
    size_t consumed, capacity; /* private */
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_free)))

/* Room for `length` more bytes. Add to `buffer->length` what was put there. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t length);
void buffer_append(struct buffer *buffer, const void *data, size_t length);
/* Appends text, and leaves a NUL after the end that `length` does not count. */
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);
void buffer_consume(struct buffer *buffer, size_t length);
/* Leaves it empty and usable. */
void buffer_free(struct buffer *buffer);

/* The contents as a C string, until the buffer next changes. */
char *buffer_text(struct buffer *buffer);
/* Whether the contents are exactly `text`. */
bool buffer_equals(const struct buffer *buffer, const char *text);
/* Puts `with` in place of `length` bytes at `offset`. */
void buffer_replace(struct buffer *buffer, size_t offset, size_t length, const char *with);

/* One read(2) of at most `most` bytes onto the end, or one write(2) from the start. */
ssize_t buffer_read(struct buffer *buffer, int fd, size_t most);
ssize_t buffer_write(struct buffer *buffer, int fd);
