#include <criterion/criterion.h>
#include <fcntl.h>
#include <string.h>

#include "base/directory.h"
#include "base/file.h"
#include "host/spec/spec_trust.h"
#include "tests/spec/quoted.h"

static void expect_normal_form(const char *directory, const char *given, const char *normal)
{
    AUTO_JSON json_t *spec = parse_quoted(given);
    AUTO_JSON json_t *expected = parse_quoted(normal);
    struct error err;
    for (int pass = 0; pass < 2; pass++) {
        cr_assert_eq(spec_check_trust(spec, directory, &err), 0, "%s", err.text);
        cr_assert(json_equal(spec, expected), "%s", given);
    }
}

Test(spec_trust, origins_are_spelled_as_a_browser_spells_them)
{
    expect_normal_form(
        "/",
        "{'trust':[{'origin':'HTTPS://Shop.Example:443/','untrusted':['.a']},"
        "{'origin':'http://[::1]:8080','trusted':['nav']}]}",
        "{'trust':[{'origin':'https://shop.example','labels':[],"
        "'untrusted':[{'selector':'.a','label':'untrusted'}]},"
        "{'origin':'http://[::1]:8080','trusted':['nav'],'untrusted':[],'labels':[]}]}");
}

Test(spec_trust, uploads_get_names_and_absolute_paths)
{
    expect_normal_form("/specs", "{'uploads':['a/cv.pdf','/b.txt']}",
                       "{'uploads':{'cv.pdf':'/specs/a/cv.pdf','b.txt':'/b.txt'}}");
}

Test(spec_trust, selector_file_with_bom_and_crlf_is_inlined)
{
    char folder[] = "/tmp/carrel-trust-XXXXXX";
    const char *text = "\xef\xbb\xbf{\"untrusted_selectors\":\r\n[{\"selector\":\".r\","
                       "\"tagName\":\"review\",\"description\":\"d\",\"confidence\":\"low\"}]}\r\n";
    struct error err;
    cr_assert_not_null(mkdtemp(folder));
    AUTO_CLOSE int directory = directory_make(AT_FDCWD, folder, &err);
    cr_assert_eq(file_write(directory, "rules.json", text, strlen(text), &err), 0);
    expect_normal_form(folder, "{'trust':[{'origin':'http://a','untrusted_file':'rules.json'}]}",
                       "{'trust':[{'origin':'http://a','labels':[],"
                       "'untrusted':[{'selector':'.r','label':'review'}]}]}");
    tree_remove(AT_FDCWD, folder, &err);
}

Test(spec_trust, each_fault_is_named)
{
    static const char *const cases[][2] = {
        {"{'trust':{}}", "must be a list"},
        {"{'trust':[{}]}", "'origin' is missing"},
        {"{'trust':[{'origin':'shop.example'}]}", "http://"},
        {"{'trust':[{'origin':'http://'}]}", "host"},
        {"{'trust':[{'origin':'http://a.*.b'}]}", "first label"},
        {"{'trust':[{'origin':'http://a/b'}]}", "no path"},
        {"{'trust':[{'origin':'http://a:0'}]}", "port"},
        {"{'trust':[{'origin':'http://a'},{'origin':'http://A:80'}]}", "has an entry already"},
        {"{'trust':[{'origin':'http://a','untrustd':[]}]}", "did you mean 'untrusted'"},
        {"{'trust':[{'origin':'http://a','untrusted':['a','b[']}]}", "untrusted[1]: selector"},
        {"{'trust':[{'origin':'http://a','trusted':['>']}]}", "trusted[0]: selector"},
        {"{'trust':[{'origin':'http://a','labels':['a\\n']}]}", "printable"},
        {"{'trust':[{'origin':'http://a','untrusted_file':'absent.json'}]}", "absent.json"},
        {"{'copy_masked':1}", "true or false"},
        {"{'uploads':{'../a':'b'}}", "cannot be a file's name"},
        {"{'uploads':['a/x','b/x']}", "two files"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_JSON json_t *spec = parse_quoted(cases[i][0]);
        struct error err;
        cr_assert_neq(spec_check_trust(spec, "/nowhere", &err), 0, "%s", cases[i][0]);
        cr_expect_not_null(strstr(err.text, cases[i][1]), "%s", err.text);
    }
}
