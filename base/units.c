#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MAX_DIGITS 19 /* that always fit in 64 bits */

struct unit {
    const char *name;
    uint64_t factor;
};

static const struct unit sizes[] = {
    {"", 1},      {"b", 1},        {"k", KIB},       {"kb", KIB},       {"kib", KIB},
    {"m", MIB},   {"mb", MIB},     {"mib", MIB},     {"g", GIB},        {"gb", GIB},
    {"gib", GIB}, {"t", KIB *GIB}, {"tb", KIB *GIB}, {"tib", KIB *GIB}, {NULL, 0},
};

static const struct unit durations[] = {
    {"", 1000},     {"ms", 1},      {"s", 1000},     {"sec", 1000}, {"m", 60000},
    {"min", 60000}, {"h", 3600000}, {"d", 86400000}, {NULL, 0},
};

/* Reads a number and its unit at *cursor, and adds their product to *total. */
static bool read_quantity(const char **cursor, const struct unit *units, uint64_t *total)
{
    const char *at = *cursor + strspn(*cursor, " ");
    unsigned __int128 digits = 0;
    uint64_t divisor = 1;
    int count = 0;
    for (; isdigit((uint8_t)*at) && count < MAX_DIGITS; at++, count++)
        digits = digits * 10 + (unsigned)(*at - '0');
    if (*at == '.') {
        for (at++; isdigit((uint8_t)*at) && count < MAX_DIGITS; at++, count++, divisor *= 10)
            digits = digits * 10 + (unsigned)(*at - '0');
    }
    at += strspn(at, " ");
    size_t length = 0;
    while (isalpha((uint8_t)at[length]))
        length++;
    while (units->name && (strlen(units->name) != length || strncasecmp(units->name, at, length)))
        units++;
    *cursor = at + length + strspn(at + length, " ");
    unsigned __int128 sum = digits * units->factor / divisor + *total;
    *total = (uint64_t)sum;
    return count > 0 && units->name && sum <= INT64_MAX && (length > 0 || !**cursor);
}

int units_parse_size(const char *text, uint64_t *bytes, struct error *err)
{
    const char *at = text;
    *bytes = 0;
    if (!read_quantity(&at, sizes, bytes) || *at)
        return error_set(err, "'%.64s' is not a size such as 512M or 1.5GiB", text);
    return 0;
}

int units_parse_duration(const char *text, uint64_t *ms, struct error *err)
{
    const char *at = text;
    *ms = 0;
    do {
        if (!read_quantity(&at, durations, ms))
            return error_set(err, "'%.64s' is not a duration such as 20s, 10m or 1h30m", text);
    } while (*at);
    return 0;
}

int units_parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count,
                      struct error *err)
{
    char *end = NULL;
    errno = 0;
    *count = strtoull(text, &end, 10);
    if (!isdigit((uint8_t)text[0]) || *end || errno || *count < min || *count > max)
        return error_set(err, "'%.64s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
                         min, max);
    return 0;
}

struct size_text units_show_size(uint64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    struct size_text shown;
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(names); unit++)
        amount /= 1024;
    bool whole = amount >= 100 || amount == (double)(uint64_t)amount;
    snprintf(shown.text, sizeof(shown.text), "%.*f %s", whole ? 0 : 1, amount, names[unit]);
    return shown;
}
