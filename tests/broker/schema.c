#include <criterion/criterion.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "base/date.h"
#include "host/broker/answer.h"
#include "host/spec/spec_qmodel.h"
#include "tests/spec/quoted.h"

Test(schema, a_bad_one_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"[]", "must be a JSON object"},
        {"{}", "'type' must be"},
        {"{'type':'string'}", "'type' must be"},
        {"{'type':'bool','min':0}", "unknown key 'min'"},
        {"{'type':'int','min':0}", "'max' is missing"},
        {"{'type':'int','min':2,'max':1}", "above"},
        {"{'type':'int','min':0.5,'max':1}", "whole"},
        {"{'type':'int','min':'0','max':1}", "must be a number"},
        {"{'type':'int','min':0,'max':9007199254740992}", "within"},
        {"{'type':'int','min':-9007199254740992,'max':0}", "within"},
        {"{'type':'float','max':1}", "'min' is missing"},
        {"{'type':'float','min':0,'max':1,'decimals':10}", "0 to 9"},
        {"{'type':'float','min':0,'max':1,'decimal':1}", "did you mean 'decimals'"},
        {"{'type':'float','min':0,'max':1e300}", "within"},
        {"{'type':'float','min':0.001,'max':0.009}", "no number"},
        {"{'type':'enum','options':[]}", "1 to 256"},
        {"{'type':'enum','options':[1]}", "list of strings"},
        {"{'type':'enum','options':['a','b','A']}", "twice"},
        {"{'type':'date','min':'2023-02-29'}", "real days"},
        {"{'type':'date','min':'2200-01-01'}", "after"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        struct schema schema;
        AUTO_JSON json_t *source = parse_quoted(cases[i][0]);
        cr_assert_eq(schema_parse(&schema, source, &err), -1, "%s", cases[i][0]);
        cr_expect(strstr(err.text, cases[i][1]), "%s: %s", cases[i][0], err.text);
    }
}

Test(schema, an_enum_has_at_most_256_options)
{
    struct error err;
    AUTO_JSON json_t *source = parse_quoted("{'type':'enum','options':[]}");
    for (int count = 1; count <= 257; count++) {
        AUTO_SCHEMA struct schema schema;
        json_array_append_new(json_object_get(source, "options"), json_sprintf("%d", count));
        cr_assert_eq(schema_parse(&schema, source, &err), count <= 256 ? 0 : -1);
    }
}

Test(schema, a_question_costs_log2_of_its_values_and_seven_failures)
{
    static const struct {
        const char *schema;
        double values;
    } cases[] = {
        {"{'type':'bool'}", 2},
        {"{'type':'int','min':3,'max':3}", 1},
        {"{'type':'int','min':-9007199254740991,'max':9007199254740991}", 0x1p54},
        {"{'type':'float','min':0,'max':999.99}", 100000},
        {"{'type':'float','min':-0.15,'max':0.29,'decimals':1}", 4},
        {"{'type':'enum','options':['a','b','c']}", 3},
        {"{'type':'date'}", 109573},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        AUTO_SCHEMA struct schema schema;
        AUTO_JSON json_t *source = parse_quoted(cases[i].schema);
        cr_assert_eq(schema_parse(&schema, source, &err), 0);
        cr_expect_float_eq(answer_cost_bits(&schema), log2(cases[i].values + 7), 1e-9);
        cr_expect_null(schema_value(&schema, schema_size(&schema)));
    }
}

Test(schema, days_agree_with_the_c_library)
{
    for (int64_t day = -250000; day < 2900000; day += 37) {
        struct tm parts;
        char expected[16];
        int64_t back;
        gmtime_r(&(time_t){day * 86400}, &parts);
        strftime(expected, sizeof(expected), "%Y-%m-%d", &parts);
        if (strcmp(date_show(day).text, expected) != 0 || !date_parse(expected, &back) ||
            back != day)
            cr_assert_fail("%s", expected);
    }
}

Test(schema, moments_agree_with_the_c_library)
{
    for (time_t seconds = 0; seconds < 20000000000; seconds += 999983) {
        char expected[32];
        strftime(expected, sizeof(expected), "%FT%T", gmtime_r(&seconds, &(struct tm){0}));
        if (strcmp(date_show_moment((uint64_t)seconds).text, expected) != 0)
            cr_assert_fail("%s", expected);
    }
}

Test(spec_qmodel, a_bad_one_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"{'kind':'gpt'}", "qmodel.kind"},
        {"{'url':'http://a/v1'}", "does not go with kind \"builtin\""},
        {"{'kind':'openai','model':'m'}", "'url' is missing"},
        {"{'kind':'anthropic'}", "'model' is missing"},
        {"{'kind':'openai','model':'m','url':'file:///x'}", "must be like"},
        {"{'kind':'openai','model':'m','url':'http://u:p@a/'}", "password"},
        {"{'kind':'openai','model':'m','url':'http://a/?key=1'}", "query"},
        {"{'kind':'anthropic','model':'m','key_env':'A','key_file':'b'}", "not both"},
        {"{'kind':'anthropic','model':'m','extra':{'tools':[]}}", "must not set 'tools'"},
        {"{'kind':'anthropic','model':'m','port':7700}", "does not go with"},
        {"{'kind':'guest','command':[]}", "must name a program"},
        {"{'timeout':0}", "from 1ms"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        AUTO_JSON json_t *spec = json_pack("{so}", "qmodel", parse_quoted(cases[i][0]));
        cr_assert_eq(spec_check_qmodel(spec, "/specs", &err), -1, "%s", cases[i][0]);
        cr_expect(strstr(err.text, cases[i][1]), "%s: %s", cases[i][0], err.text);
    }
}

Test(spec_qmodel, paths_start_from_the_spec)
{
    struct error err;
    AUTO_JSON json_t *spec = parse_quoted(
        "{'qmodel':{'kind':'anthropic','model':'m','key_file':'key','ca_file':'/ca'}}");
    cr_assert_eq(spec_check_qmodel(spec, "/specs", &err), 0);
    cr_assert_str_eq(json_text_at(json_object_get(spec, "qmodel"), "key_file", ""), "/specs/key");
    cr_assert_str_eq(json_text_at(json_object_get(spec, "qmodel"), "ca_file", ""), "/ca");
}
