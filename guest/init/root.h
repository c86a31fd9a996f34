/* The guest's file systems. */
#pragma once

#include "base/error.h"

/* Makes the image, under a writable overlay in memory or on a disk, the root. */
int root_enter(struct error *err);

/* Makes a file that all may read. A program that is reading the old one is not disturbed, and a
 * link there, such as an image's to a resolver that it does not run, is not followed. */
int root_replace_file(const char *path, const void *data, size_t length, struct error *err);

/* These return 0 or an errno. */
int root_mount_volume(unsigned index, const char *path);
/* Ends every other process and leaves each volume clean on its disk. */
int root_shut_down(void);
