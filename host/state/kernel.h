/* Which kernel a guest boots, and the initramfs that goes with it. */
#pragma once

#include "base/error.h"
#include "vmm/messages.h"

struct boot_files {
    int kernel, initramfs;
    enum vmm_description description;
};

#define BOOT_FILES_NONE ((struct boot_files){.kernel = -1, .initramfs = -1})
#define AUTO_BOOT_FILES __attribute__((cleanup(boot_files_close)))

/* The tuned kernel, or the stock one if only that is there. Free it. */
char *kernel_default_path(void);
/* The end of a message that says it is missing: "; " and how to get one. */
const char *kernel_advice(void);

/* Fills a BOOT_FILES_NONE for the kernel at `path`, or for the default if that is NULL. Close it
 * even after a failure. */
int boot_files_open(struct boot_files *files, const char *path, struct error *err);
void boot_files_close(struct boot_files *files);
