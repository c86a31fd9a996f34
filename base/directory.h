/* Making, listing and removing directories. `parent` is a descriptor or AT_FDCWD. */
#pragma once

#include "base/error.h"

/* Opens a directory, first making it and its parents (mode 0700) if need be. */
int directory_make(int parent, const char *path, struct error *err);
int directory_make_with_mode(int parent, const char *path, mode_t mode, struct error *err);
/* Calls `visit` for each entry in name order until one returns non-zero, which is then returned. A
 * directory that is not there, or cannot be listed, is empty. */
int directory_each(int parent, const char *path, int (*visit)(void *context, const char *name),
                   void *context);
/* The same, for a caller that must miss no entry: it fails if the directory cannot be listed. */
int directory_each_or_fail(int parent, const char *path,
                           int (*visit)(void *context, const char *name), void *context,
                           struct error *err);
/* Removes a file or a tree, following no link. One that is not there is no error. */
int tree_remove(int parent, const char *path, struct error *err);
