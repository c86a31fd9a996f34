#include <criterion/criterion.h>
#include <string.h>

#include "host/spec/ceiling.h"
#include "host/spec/spec.h"
#include "tests/spec/quoted.h"

static const char ceiling_text[] =
    "{'memory': '1G', 'cpus': 2, 'sessions': 3, 'budget_bits': 100, 'timeout': '1h',"
    " 'limits': {'cpu': 2, 'required': true}, 'vsock': {'5000': '/run/a'},"
    " 'store': 'https://s3.example/fleet', 'cpu_baseline': 'x86-64-v3',"
    " 'egress': ['*.cdn.example', {'host': 'admin.cdn.example', 'methods': ['GET']},"
    "   {'host': 'shop.example', 'methods': ['GET', 'POST'], 'paths': ['/cart/']},"
    "   {'host': 'grpc.example', 'passthrough': true},"
    "   {'host': 'wiki.test', 'port': 8080, 'connect_to': '127.0.0.1:1'}],"
    " 'credentials': [{'name': 'T', 'host': 'a.cdn.example', 'header': 'X', 'env': 'SECRET'}]}";

static json_t *admitted(const char *text, struct error *err)
{
    AUTO_JSON json_t *document = parse_quoted(ceiling_text);
    AUTO_JSON json_t *spec = parse_quoted(text);
    cr_assert_eq(ceiling_check(document, "/", err), 0, "%s", err->text);
    __attribute__((cleanup(ceiling_free))) struct ceiling ceiling = ceiling_from(document);
    if (ceiling_complete(&ceiling, spec, err))
        return NULL;
    cr_assert_eq(spec_check(spec, "/", err), 0, "%s: %s", text, err->text);
    AUTO_SPEC struct spec typed = spec_from(spec);
    return ceiling_admit(&ceiling, &typed, err) ? NULL : json_incref(spec);
}

Test(ceiling, a_spec_may_narrow_it)
{
    static const char *const specs[] = {
        "{'memory': '1G', 'budget_bits': 1, 'disclosure': 'sealed', 'limits': {'cpu': 0.5}}",
        "{'egress': ['a.cdn.example', '*.eu.cdn.example', 'b.cdn.example:443']}",
        "{'egress': ['*.cdn.example', {'host': 'admin.cdn.example', 'methods': ['get']}]}",
        "{'egress': [{'host': '*.cdn.example', 'methods': ['GET']}]}",
        "{'egress': [{'host': 'shop.example', 'methods': ['GET'], 'paths': ['/cart/add']}]}",
        "{'egress': [{'host': 'wiki.test:8080', 'connect_to': '127.0.0.1:1'}]}",
        "{'egress': [{'host': 'grpc.example', 'passthrough': true}]}",
        "{'egress': ['grpc.example']}",
        "{'cpu_baseline': 'X86-64-v2', 'early_console': true}",
        "{'qmodel': {'kind': 'guest'}, 'vsock': {'5000': '/run/a'}}",
    };
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        struct error err;
        AUTO_JSON json_t *spec = admitted(specs[i], &err);
        cr_assert_not_null(spec, "%s: %s", specs[i], err.text);
    }
}

Test(ceiling, what_a_spec_leaves_out_comes_from_it)
{
    struct error err;
    AUTO_JSON json_t *document =
        admitted("{'egress': ['a.cdn.example'], 'credentials': [{'name': 'T'}]}", &err);
    cr_assert_not_null(document, "%s", err.text);
    struct spec spec = spec_from(document);
    cr_assert_eq(spec.cpu_baseline, VMM_BASELINE_X86_64_V3);
    cr_assert(spec.budget_bits == 100 && spec.timeout_ms == 3600000);
    cr_assert_str_eq(json_text_at(json_object_get(document, "store"), "url", ""),
                     "https://s3.example/fleet");
    cr_assert_str_eq(
        json_text_at(json_array_get(json_object_get(document, "credentials"), 0), "env", ""),
        "SECRET");
    spec_free(&spec);
}

Test(ceiling, a_spec_that_widens_it_is_refused_by_key)
{
    static const char *const cases[][2] = {
        {"{'memory': '2G'}", "memory"},
        {"{'cpus': 3}", "vCPUs"},
        {"{'cpu_baseline': 'x86-64-v4'}", "cpu_baseline"},
        {"{'cpu_baseline': 'host'}", "cpu_baseline"},
        {"{'timeout': 0}", "timeout"},
        {"{'budget_bits': 101}", "budget_bits"},
        {"{'limits': {'cpu': 3}}", "limits.cpu"},
        {"{'limits': {'required': false}}", "limits.required"},
        {"{'disclosure': 'open'}", "disclosure"},
        {"{'egress': ['*']}", "egress[0]"},
        {"{'egress': [{'host': 'a.cdn.example', 'passthrough': true}]}", "egress[0]"},
        {"{'egress': ['*.example']}", "egress[0]"},
        {"{'egress': ['cdn.example']}", "egress[0]"},
        {"{'egress': ['a.cdn.example', 'xcdn.example']}", "egress[1]"},
        {"{'egress': ['a.cdn.example:22']}", "egress[0]"},
        {"{'egress': ['admin.cdn.example']}", "admin.cdn.example"},
        {"{'egress': ['*.cdn.example']}", "admin.cdn.example"},
        {"{'egress': ['*.cdn.example', {'host': 'admin.cdn.example:80', 'methods': ['GET']}]}",
         "admin"},
        {"{'egress': [{'host': 'a.cdn.example', 'connect_to': '127.0.0.1:1'}]}", "egress[0]"},
        {"{'egress': [{'host': 'shop.example', 'methods': ['GET']}]}", "egress[0]"},
        {"{'egress': [{'host': 'shop.example', 'methods': ['PUT'], 'paths': ['/cart/']}]}",
         "egress[0]"},
        {"{'egress': [{'host': 'shop.example', 'methods': ['GET'], 'paths': ['/cart/../x']}]}",
         "egress[0]"},
        {"{'egress': ['a.cdn.example'], 'credentials': [{'name': 'T', 'host': 'a.cdn.example', "
         "'header': 'X', 'file': '/key'}]}",
         "credential T"},
        {"{'vsock': {'5000': '/other/control.sock'}}", "vsock.5000"},
        {"{'store': 'https://s3.example/other'}", "store"},
        {"{'image': '/other/volume'}", "path"},
        {"{'kernel': '/x'}", "kernel"},
        {"{'qmodel': {'kind': 'openai', 'url': 'http://q.test/v1', 'model': 'm'}}", "qmodel"},
        {"{'trust': [{'origin': 'https://a.example', 'untrusted_file': '/key'}]}", "trust[0]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        AUTO_JSON json_t *spec = admitted(cases[i][0], &err);
        cr_assert_null(spec, "%s", cases[i][0]);
        cr_assert_not_null(strstr(err.text, cases[i][1]), "%s: %s", cases[i][0], err.text);
    }
}
