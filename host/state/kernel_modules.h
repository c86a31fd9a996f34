/* The modules that a stock kernel needs in its initramfs. */
#pragma once

#include "base/error.h"

/* `folder` is laid out as /lib/modules/RELEASE is. Returns a nameless file that holds `initramfs`
 * and then a second archive, with each of guest_drivers that is a module there and those that it
 * depends on. A driver that is not there may be built in, which only the guest can tell. */
int modules_add_to_initramfs(int initramfs, const char *folder, struct error *err);
