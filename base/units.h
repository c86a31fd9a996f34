/* Sizes and durations as people write them. */
#pragma once

#include "base/error.h"

/* "512M", "512m", "512 MB", "1.5GiB", "4096". Every unit is a power of 1024; none means bytes. */
int units_parse_size(const char *text, uint64_t *bytes, struct error *err);
/* "250ms", "20s", "1.5m", "1h30m", "2d". No unit means seconds. */
int units_parse_duration(const char *text, uint64_t *ms, struct error *err);
/* A whole decimal number in [min, max]. */
int units_parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count,
                      struct error *err);

struct size_text {
    char text[16];
};

/* "1.5 GiB" */
struct size_text units_show_size(uint64_t bytes);
