#include <criterion/criterion.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

Test(text, escaping_leaves_nothing_that_a_terminal_obeys)
{
    static const char *const cases[][2] = {
        {"caf\xc3\xa9 \xf0\x9f\x99\x82", "caf\xc3\xa9 \xf0\x9f\x99\x82"},
        {"\x1b[2J\r\n", "\\x1b[2J\\x0d\\x0a"},
        {"\xc2\x9b", "\\xc2\\x9b"},
        {"\xe2\x80\xa8", "\\xe2\\x80\\xa8"},
        {"\xc0\x8a", "\\xc0\\x8a"},
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},
        {"cut \xe2\x82", "cut \\xe2\\x82"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char out[64];
        text_escape(out, sizeof(out), cases[i][0], strlen(cases[i][0]));
        cr_assert_str_eq(out, cases[i][1]);
    }
}

Test(text, escaping_cuts_between_characters)
{
    char out[4];
    cr_assert_eq(text_escape(out, sizeof(out), "\xc3\xa9\xc3\xa9", 4), 2);
}

Test(text, an_error_keeps_its_cause_after_a_long_name)
{
    struct error err;
    errno = ENOSPC;
    error_errno(&err, "cannot write '%0900d\n'", 0);
    cr_assert_not_null(strstr(err.text, ": No space left on device"));
}
