/* What a kernel other than Carrel's own needs before it can reach its devices. */
#pragma once

#include "base/error.h"

/* Loads the modules that came in the initramfs, if any did, and frees their memory. */
int drivers_load(struct error *err);
/* Fails, naming them, if the kernel lacks drivers that every guest needs; else leaves `err` as it
 * is. It mounts a file system, so call it only to explain a failure. */
int drivers_check(struct error *err);
