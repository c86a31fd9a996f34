/* Allocation that cannot return NULL. Every size that comes from outside is checked against a limit
 * first, so running out means that the host has no memory left: the process then says so and ends
 * with status 125. This is the one exit outside `main`. Release the results with free(). */
#pragma once

#include "base/common.h"

#define NEW(type) ((type *)alloc_zeroed(1, sizeof(type)))

void *alloc_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *alloc_resize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *alloc_text(const char *text) __attribute__((returns_nonnull));
char *alloc_format(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
