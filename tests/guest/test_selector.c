#include <criterion/criterion.h>
#include <string.h>

#include "base/buffer.h"
#include "vmm/protocol/page/selector.h"

Test(selector, accepts_what_people_write)
{
    static const char *const good[] = {
        "*",
        ".review",
        "#a",
        "DIV",
        " nav , footer ",
        "a>b+c~d e",
        "ul > li",
        ".md\\:flex",
        ".w-1\\/2",
        "#\\31 23",
        ".größe",
        "--x",
        "[data-x]",
        "[a=b]",
        "[ a ^= 'x]' i ]",
        "[a=\"\\\"\"]",
        "td:nth-child(2)",
        "li:nth-child( -n + 3 )",
        "li:NTH-CHILD(odd of .a, .b)",
        "li:nth-last-of-type(2n)",
        ":not(.a,.b)",
        "tr:has(> td.a, + tr)",
        ":is(a):first-child",
        ":host(.a) p",
        "p:lang(en)",
    };
    struct error err;
    for (size_t i = 0; i < COUNT_OF(good); i++)
        cr_expect_eq(selector_check(good[i], &err), 0, "%s", err.text);
}

Test(selector, refuses_what_would_match_nothing)
{
    static const char *const bad[] = {
        "",
        " ",
        ".",
        "#1",
        ".a,",
        ",.a",
        "a >",
        "> a",
        "a >> b",
        "a[",
        "a[b",
        "[b=1]",
        "[b='c]",
        "[b=]",
        "[=b]",
        "a)",
        "p::before",
        "p:before",
        ":hovr",
        ":first",
        ":contains(x)",
        ":not()",
        ":not(a",
        ":is(a,,b)",
        ":has(:has(a))",
        ":nth-child()",
        ":nth-child(n+)",
        "a{}",
        "//div",
        "svg|a",
        "a\\",
        ".-1",
        "a*",
    };
    struct error err;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect_neq(selector_check(bad[i], &err), 0, "'%s' was accepted", bad[i]);
}

Test(selector, error_gives_the_column)
{
    struct error err;
    cr_assert_neq(selector_check(".review:hovr", &err), 0);
    cr_assert_str_eq(err.text,
                     "selector '.review:hovr' does not parse at column 9: unknown pseudo-class");
}

Test(selector, nesting_is_limited)
{
    for (int depth = SELECTOR_MAX_DEPTH; depth <= SELECTOR_MAX_DEPTH + 1; depth++) {
        AUTO_BUFFER struct buffer text = {0};
        for (int i = 0; i <= 2 * depth; i++)
            buffer_format(&text, "%s", i < depth ? ":not(" : i == depth ? "a" : ")");
        struct error err;
        cr_assert_eq(selector_check((char *)text.data, &err) == 0, depth == SELECTOR_MAX_DEPTH);
    }
}

Test(selector, a_selector_cut_inside_a_bracket_is_refused)
{
    const char *whole = ":not([a=\"b\\\"\" i], li:nth-child(2n + 1 of .c\\31 ))";
    for (size_t length = 0; length <= strlen(whole); length++) {
        AUTO_FREE char *cut = strndup(whole, length);
        struct error err;
        cr_assert_eq(selector_check(cut, &err) == 0, length == strlen(whole), "%s", cut);
    }
}
