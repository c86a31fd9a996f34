/* The answer to S3's ListObjectsV2. */
#pragma once

#include "vmm/protocol/json.h"

/* A new list of the keys in the XML that `fd` holds. */
json_t *listing_keys(int fd, struct error *err);
