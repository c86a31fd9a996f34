/* Which pages of a private mapping were written, by anyone: a vCPU, a device, or the kernel. */
#pragma once

#include "base/error.h"

/* Fails unless `pagemap` describes the calling process. One inherited across fork(2) describes the
 * parent, and would silently leave pages out of a snapshot. */
int pagemap_check_own(int pagemap, struct error *err);

/* One entry for each of `count` pages from `address` on. */
int pagemap_read(int pagemap, const void *address, size_t count, uint64_t *entries,
                 struct error *err);

bool pagemap_is_present(uint64_t entry);
/* False means that the page still is the mapped file's, or zeros. True may also be a page that
 * merely was read, such as the kernel's shared page of zeros. */
bool pagemap_is_written(uint64_t entry);
