/* Making, listing and removing directories. `parent` is a descriptor or AT_FDCWD. */
#pragma once

#include "base/error.h"

/* Opens a directory, first making it and its parents (mode 0700) if need be. */
int directory_make(int parent, const char *path, struct error *err);
int directory_make_with_mode(int parent, const char *path, mode_t mode, struct error *err);
/* Calls `visit` for each entry in name order until one returns non-zero, which is then returned. A
 * directory that is not there is empty. */
int directory_each(int parent, const char *path, int (*visit)(void *context, const char *name),
                   void *context);
/* Removes a file or a tree, following no link. One that is not there is no error. */
int tree_remove(int parent, const char *path, struct error *err);
