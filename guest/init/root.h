/* The guest's file systems. */
#pragma once

#include "base/error.h"

/* Makes the image, under a writable overlay in memory, the root. */
int root_enter(struct error *err);

/* These return 0 or an errno. */
int root_mount_volume(unsigned index, const char *path);
/* Ends every other process and leaves each volume clean on its disk. */
int root_shut_down(void);
