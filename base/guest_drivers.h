/* The drivers that a guest's kernel should have, from guest-kernel-config/drivers. */
#pragma once

/* In the initramfs: a kernel's modules, each named "N-FILE", where N gives the order of loading. */
#define GUEST_MODULES "/modules"

enum driver_want {
    DRIVER_NEEDED,
    DRIVER_OPTIONAL,
};

struct guest_driver {
    const char *module; /* NULL ends the table */
    enum driver_want want;
    /* For a needed one: its option in the kernel's configuration, and a path under /sys that is
     * there when the driver is. */
    const char *option, *sign;
};

extern const struct guest_driver guest_drivers[];
