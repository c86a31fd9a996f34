#include "host/spec/egress/credentials.h"
#include "tests/gateway/support.h"

#define CREDENTIAL(more) "{'egress': ['a.test'], 'credentials': [{'name': 'A', " more "}]}"
#define PASSED(more) "{'egress': [{'host': '*.a.test', 'passthrough': true" more "}"
#define FOR_HOST(more) CREDENTIAL("'host': 'a.test', " more)

Test(spec, is_normalised_once_and_for_all)
{
    struct error err;
    AUTO_JSON json_t *spec = checked_spec(
        "{'egress': [{'host': 'A.Test.:81', 'methods': ['get'], 'paths': ['/a/../%62'],"
        "             'ca_file': 'ca.pem'}],"
        " 'credentials': [{'name': 'A', 'host': 'A.test', 'command': ['./mint'], 'aws': true,"
        "                  'hold_cookies': ['sid']}],"
        " 'upstream_proxy': 'HTTP://proxy:3128/'}");
    AUTO_JSON json_t *expected = parse_quoted(
        "{'egress': [{'host': 'a.test', 'port': 81, 'methods': ['GET'], 'paths': ['/b'],"
        "             'ca_file': '/specs/ca.pem'}],"
        " 'credentials': [{'name': 'A', 'host': 'a.test', 'command': ['/specs/./mint'], 'aws': "
        "{}}],"
        " 'hold_cookies': [{'host': 'a.test', 'name': 'sid'}],"
        " 'upstream_proxy': {'url': 'http://proxy:3128'}}");
    cr_expect(json_equal(spec, expected));
    cr_assert_eq(spec_check_egress(spec, "/elsewhere", &err), 0);
    cr_expect(json_equal(spec, expected));
}

Test(spec, each_fault_is_named)
{
    static const char *const cases[][2] = {
        {"{'egress': 'a.test'}", "egress: must be a list"},
        {"{'egress': [{'hots': 'a'}]}", "did you mean 'host'"},
        {"{'egress': ['https://a.test/']}", "no scheme or path"},
        {"{'egress': ['10.0.0.1:80']}", "put the address in 'connect_to'"},
        {"{'egress': ['bücher.test']}", "xn--"},
        {"{'egress': ['a.*.test']}", "egress[0].host"},
        {"{'egress': ['a.test:65536']}", "egress[0].host"},
        {"{'egress': [{'host': 'a.test:1', 'port': 2}]}", "different ports"},
        {"{'egress': [{'host': 'a.test', 'methods': []}]}", "is empty"},
        {"{'egress': [{'host': 'a.test', 'paths': ['/a/*']}]}", "covers all that is beneath"},
        {"{'egress': [{'host': 'a.test', 'connect_to': 'http://b'}]}", "connect_to"},
        {PASSED(", 'methods': ['GET']}]"), "egress[0].passthrough: cannot go with 'methods'"},
        {PASSED(", 'paths': ['/a']}]"), "'paths'"},
        {PASSED(", 'inspect': true}]"), "'inspect'"},
        {PASSED(", 'ca_file': 'ca'}]"), "'ca_file'"},
        {PASSED("}], 'egress_limits': {'requests_per_second': 1}"), "'requests_per_second'"},
        {PASSED("}, {'host': '*.a.test:443', 'methods': ['GET']}]"), "both or neither"},
        {PASSED("}], 'hold_cookies': [{'host': '*.test', 'name': 'n'}]"), "hold_cookies[0]: needs"},
        {PASSED("}], 'hold_cookies': [{'host': 'b.a.test', 'name': 'n'}]"), "'passthrough'"},
        {PASSED("}], 'credentials': [{'name': 'A', 'host': 'b.a.test', 'env': 'E', 'aws': true}]"),
         "credentials[0]: needs TLS to b.a.test opened"},
        {"{'upstream_proxy': 'http://me:pw@proxy'}", "must hold no password"},
        {"{'egress_limits': {'connections': 0}}", "egress_limits.connections"},
        {"{'hold_cookies': ['sid']}", "give its 'host'"},
        {CREDENTIAL("'host': 'b.test', 'env': 'E', 'header': 'H'"), "no 'egress' rule allows"},
        {CREDENTIAL("'host': '*.test', 'env': 'E', 'header': 'H'"), "not a wildcard"},
        {FOR_HOST("'env': 'E', 'header': 'H', 'origins': ['a.test']"), "like https://app.example"},
        {FOR_HOST("'env': 'E', 'header': 'H', 'origins': ['https://a.test/x']"), "origins"},
        {FOR_HOST("'env': 'E', 'header': 'H', 'pass_cookies': ['a b']"), "cannot name a cookie"},
        {FOR_HOST("'header': 'H'"), "exactly one of 'env'"},
        {FOR_HOST("'command': [], 'header': 'H'"), "exactly one of 'env'"},
        {FOR_HOST("'env': 'E', 'header': 'H', 'cookie': 'c'"), "exactly one of 'header'"},
        {FOR_HOST("'env': 'E', 'header': 'host'"), "writes 'Host' itself"},
        {FOR_HOST("'env': 'E', 'header': 'H', 'format': '{}\\r\\nX: 1'"), "one line with one {}"},
        {FOR_HOST("'env': 'E', 'header': 'H', 'ttl': '1ms'"), "at least 1s"},
        {FOR_HOST("'env': 'E', 'header': 'H'}, {'name': 'A', 'host': 'a.test'"), "used twice"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err = {0};
        AUTO_JSON json_t *spec = parse_quoted(cases[i][0]);
        cr_expect_eq(spec_check_egress(spec, "/", &err), -1, "%s", cases[i][0]);
        cr_expect_not_null(strstr(err.text, cases[i][1]), "%s: %s", cases[i][0], err.text);
    }
}

Test(credentials, guest_gets_placeholders)
{
    AUTO_CHECKED struct egress *spec =
        checked_egress(FOR_HOST("'env': 'E', 'aws': {'region': 'r'}"));
    AUTO_JSON json_t *variables = credentials_environment(spec);
    AUTO_JSON json_t *expected = parse_quoted(
        "{'A': 'carrel-A-placeholder', 'AWS_ACCESS_KEY_ID': 'carrel-A-placeholder', 'AWS_REGION': "
        "'r', 'AWS_SECRET_ACCESS_KEY': 'carrel-A-placeholder', 'AWS_DEFAULT_REGION': 'r'}");
    cr_expect(json_equal(variables, expected));
}

Test(credentials, secret_is_trimmed_as_people_save_it)
{
    struct error err;
    int64_t expires;
    AUTO_BUFFER struct buffer secret = buffer_of("\xef\xbb\xbf pass word\r\n\r\n");
    cr_assert_eq(secret_check(SECRET_LINE, &secret, &expires, &err), 0);
    cr_expect_str_eq(buffer_text(&secret), "pass word");

    static const char utf16[] = "\xff\xfep\0\xe4\0s\0s\0\r\0\n\0";
    AUTO_BUFFER struct buffer wide = {0};
    buffer_append(&wide, utf16, sizeof(utf16) - 1);
    cr_assert_eq(secret_check(SECRET_LINE, &wide, &expires, &err), -1);
    cr_expect_not_null(strstr(err.text, "this is not UTF-8"));
}

Test(credentials, unusable_secret_is_refused_and_not_quoted)
{
    static const struct {
        enum secret_form form;
        const char *text;
    } cases[] = {{SECRET_LINE, " \n"},         {SECRET_LINE, "hunter\r\nX: 2"},
                 {SECRET_LINE, "hunter\xff"},  {SECRET_COOKIE, "hunter;2"},
                 {SECRET_AWS_KEYS, "hunter2"}, {SECRET_AWS_KEYS, "{\"AccessKeyId\": \"hunter2\"}"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err = {0};
        int64_t expires;
        AUTO_BUFFER struct buffer secret = buffer_of(cases[i].text);
        cr_expect_eq(secret_check(cases[i].form, &secret, &expires, &err), -1, "%zu", i);
        cr_expect_null(strstr(err.text, "hunter"));
    }
}

Test(credentials, aws_keys_say_when_they_end)
{
    static const char *const times[] = {"2001-09-09T01:46:40Z", "2001-09-09T03:46:40.123+02:00"};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        struct error err;
        int64_t expires;
        AUTO_BUFFER struct buffer secret = {0};
        buffer_format(
            &secret,
            "{\"AccessKeyId\": \"a\",\n\"SecretAccessKey\": \"b\", \"Expiration\": \"%s\"}",
            times[i]);
        cr_assert_eq(secret_check(SECRET_AWS_KEYS, &secret, &expires, &err), 0, "%s", err.text);
        cr_expect_eq(expires, 1000000000);
    }
}
