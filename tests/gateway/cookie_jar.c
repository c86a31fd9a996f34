#include "host/gateway/secrets/cookie_jar.h"

#include "tests/base/wrap.h"
#include "tests/gateway/support.h"

#define SPEC "{'hold_cookies': [{'host': '*.test', 'name': 'sid'}]}"

static const struct cookie_site login = {"login.shop.test", true};

/* The name and value that the guest is given. */
static char *set_cookie(struct cookie_jar *jar, const char *value)
{
    struct http_head head = {0};
    http_add(&head, "Set-Cookie", value);
    jar_hold(jar, &login, "", &head);
    const char *given = head.field_count ? head.fields[0].value : "";
    char *pair = alloc_format("%.*s", (int)strcspn(given, ";"), given);
    http_head_free(&head);
    return pair;
}

static bool is_released(struct cookie_jar *jar, const char *pair, const char *host, bool secure)
{
    struct http_head head = {0};
    http_add(&head, "Cookie", pair);
    json_decref(jar_release(jar, &(struct cookie_site){host, secure}, &head));
    bool changed = strcmp(head.fields[0].value, pair) != 0;
    http_head_free(&head);
    return changed;
}

Test(cookie_jar, value_goes_only_where_the_cookie_belongs)
{
    AUTO_CHECKED struct egress *spec = checked_egress(SPEC);
    struct cookie_jar *jar = jar_new(spec, NULL);
    AUTO_FREE char *own = set_cookie(jar, "sid=1");
    AUTO_FREE char *shared = set_cookie(jar, " sid = 2 ; domain=.Shop.test");
    AUTO_FREE char *foreign = set_cookie(jar, "sid=3; Domain=other.test");
    cr_expect(is_released(jar, own, login.host, true));
    cr_expect_not(is_released(jar, own, login.host, false));
    cr_expect_not(is_released(jar, own, "www.shop.test", true));
    cr_expect(is_released(jar, shared, "www.shop.test", true));
    cr_expect_not(is_released(jar, shared, "xshop.test", true));
    cr_expect_not(is_released(jar, foreign, "other.test", true));
    AUTO_FREE char *renamed = alloc_format("note%s", strchr(own, '='));
    cr_expect_not(is_released(jar, renamed, login.host, true));
    jar_free(jar);
}

Test(cookie_jar, deletion_passes_and_what_cannot_be_kept_does_not)
{
    AUTO_CHECKED struct egress *spec = checked_egress(SPEC);
    struct cookie_jar *jar = jar_new(spec, NULL);
    AUTO_FREE char *deleted = set_cookie(jar, "sid=; Max-Age=0");
    AUTO_FREE char *huge = alloc_format("sid=%0*d", (int)JAR_MAX_COOKIE, 1);
    AUTO_FREE char *too_long = set_cookie(jar, huge);
    AUTO_FREE char *not_utf8 = set_cookie(jar, "sid=\xff");
    cr_expect_str_eq(deleted, "sid=");
    cr_expect_str_empty(too_long);
    cr_expect_str_empty(not_utf8);
    jar_free(jar);
}

Test(cookie_jar, full_jar_forgets_what_is_not_in_use)
{
    AUTO_CHECKED struct egress *spec = checked_egress(SPEC);
    struct cookie_jar *jar = jar_new(spec, NULL);
    AUTO_FREE char *used = set_cookie(jar, "sid=used");
    AUTO_FREE char *unused = set_cookie(jar, "sid=unused");
    cr_assert(is_released(jar, used, login.host, true));
    for (int i = 1; i < JAR_MAX_COOKIES; i++) {
        AUTO_FREE char *value = alloc_format("sid=%d", i);
        free(set_cookie(jar, value));
    }
    cr_expect(is_released(jar, used, login.host, true));
    cr_expect_not(is_released(jar, unused, login.host, true));
    jar_free(jar);
}

Test(cookie_jar, holds_a_mebibyte_and_no_more)
{
    AUTO_CHECKED struct egress *spec = checked_egress(SPEC);
    struct cookie_jar *jar = jar_new(spec, NULL);
    char *pairs[JAR_MAX_BYTES / JAR_MAX_COOKIE];
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        AUTO_FREE char *value = alloc_format("sid=%0*zu", (int)(JAR_MAX_COOKIE - strlen("sid")), i);
        pairs[i] = set_cookie(jar, value);
    }
    cr_expect(is_released(jar, pairs[0], login.host, true));
    free(set_cookie(jar, "sid=1"));
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        cr_expect_eq(is_released(jar, pairs[i], login.host, true), i != 1, "cookie %zu", i);
        free(pairs[i]);
    }
    jar_free(jar);
}

static bool is_searched_for(struct cookie_jar *jar, const json_t *released, int number)
{
    struct scrubber *scrubber = scrubber_new();
    AUTO_FREE char *text = alloc_format("value-%04d", number);
    jar_add_to_scrubber(jar, login.host, released, scrubber);
    scrubber_run_text(scrubber, &text);
    scrubber_free(scrubber);
    return !strstr(text, "value");
}

static void rotate(struct cookie_jar *jar, int first)
{
    for (int number = first; number < first + JAR_MAX_VALUES_SEARCHED; number++) {
        AUTO_FREE char *cookie = alloc_format("sid=value-%04d", number);
        free(set_cookie(jar, cookie));
    }
}

Test(cookie_jar, an_answer_is_searched_for_the_latest_values_and_for_those_just_sent)
{
    AUTO_CHECKED struct egress *spec = checked_egress(SPEC);
    struct cookie_jar *jar = jar_new(spec, NULL);
    struct http_head request = {0};
    AUTO_FREE char *oldest = set_cookie(jar, "sid=value-0000");
    http_add(&request, "Cookie", oldest);
    AUTO_JSON json_t *released = jar_release(jar, &login, &request);
    rotate(jar, 1);
    cr_expect(is_searched_for(jar, NULL, 1) && is_searched_for(jar, released, 0));
    cr_expect_not(is_searched_for(jar, NULL, 0));
    cr_expect(is_released(jar, oldest, login.host, true));
    http_head_free(&request);
    jar_free(jar);
}

static unsigned secrets_added;

WRAPS(scrubber_add);
void WRAP(scrubber_add)(struct scrubber *scrubber, const char *secret, const char *placeholder)
{
    secrets_added++;
    REAL(scrubber_add)(scrubber, secret, placeholder);
}

Test(cookie_jar, a_value_that_was_just_sent_is_searched_for_once)
{
    AUTO_CHECKED struct egress *spec = checked_egress(SPEC);
    struct cookie_jar *jar = jar_new(spec, NULL);
    struct http_head request = {0};
    AUTO_FREE char *pair = set_cookie(jar, "sid=value-0000");
    http_add(&request, "Cookie", pair);
    AUTO_JSON json_t *released = jar_release(jar, &login, &request);
    cr_assert_eq(json_array_size(released), 1);
    cr_expect(is_searched_for(jar, released, 0));
    cr_expect_eq(secrets_added, 1);
    http_head_free(&request);
    jar_free(jar);
}
