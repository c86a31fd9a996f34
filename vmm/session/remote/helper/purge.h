#pragma once

#include "vmm/session/remote/helper/s3.h"

/* Lists and removes every object of ours whose key starts with `prefix`. */
enum store_outcome purge_objects(struct s3 *s3, const char *prefix, struct error *err);
