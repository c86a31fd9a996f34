#include <criterion/criterion.h>

#include "base/units.h"

struct reading {
    const char *text;
    uint64_t value;
};

Test(units, sizes_are_read_as_people_write_them)
{
    static const struct reading good[] = {{"512M", 512 * MIB},   {"512m", 512 * MIB},
                                          {"512 MB", 512 * MIB}, {"1.5GiB", 1536 * MIB},
                                          {" 64mib ", 64 * MIB}, {"4096", 4096}};
    static const char *const bad[] = {
        "",     "M",    "-1G", "1e9",          "1,5G",
        "12 3", "1G1M", "5X",  "99999999999T", "18446744073709551617"};
    struct error err;
    uint64_t value;
    for (size_t i = 0; i < COUNT_OF(good); i++)
        cr_assert(!units_parse_size(good[i].text, &value, &err) && value == good[i].value, "%s",
                  good[i].text);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_assert_eq(units_parse_size(bad[i], &value, &err), -1, "%s", bad[i]);
}

Test(units, durations_add_their_parts)
{
    static const struct reading good[] = {
        {"250ms", 250}, {"20", 20000}, {"1.5m", 90000}, {"1h 30m", 5400000}, {"2D", 172800000}};
    static const char *const bad[] = {"", "s", "-5s", "10 20", "1 fortnight"};
    struct error err;
    uint64_t value;
    for (size_t i = 0; i < COUNT_OF(good); i++)
        cr_assert(!units_parse_duration(good[i].text, &value, &err) && value == good[i].value, "%s",
                  good[i].text);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_assert_eq(units_parse_duration(bad[i], &value, &err), -1, "%s", bad[i]);
}

Test(units, sizes_are_shown_in_the_largest_unit)
{
    cr_assert_str_eq(units_show_size(512).text, "512 B");
    cr_assert_str_eq(units_show_size(1536 * MIB).text, "1.5 GiB");
}
