/* The kernel's random id for this boot of the host. */
#pragma once

#include "base/common.h"

#define BOOT_ID_LENGTH 36

struct boot_id {
    char text[BOOT_ID_LENGTH + 1];
};

/* False if it cannot be read. */
bool boot_id_read(struct boot_id *id);
