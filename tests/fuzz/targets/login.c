/* A guest's export of a login, and then that login as a later session reads it. What is left is for
 * allowed hosts, cannot end a header, and is the same after a second check.
 *
 * Covers: host/supervisor/login/contents.c host/gateway/secrets/login.c */
#include <string.h>

#include "host/gateway/secrets/login.h"
#include "host/supervisor/login/contents.h"
#include "tests/fuzz/fuzz.h"

#define MOST_BLOBS 8
#define NOW 1000

static const char spec_text[] =
    "{\"egress\": [{\"host\": \"a.site.test\"}],"
    " \"hold_cookies\": [{\"host\": \"a.site.test\", \"name\": \"sid\"}]}";

static void check_cookies(const json_t *cookies)
{
    size_t index;
    const json_t *cookie;
    json_array_foreach(cookies, index, cookie) {
        const char *domain = json_text_at(cookie, "domain", "");
        CHECK(strcmp(domain, "a.site.test") == 0 || strcmp(domain, ".a.site.test") == 0 ||
              strcmp(domain, ".site.test") == 0 || strcmp(domain, ".test") == 0);
        CHECK(!strpbrk(json_text_at(cookie, "name", ";"), ";=\r\n"));
        CHECK(!strpbrk(json_text_at(cookie, "value", ";"), ";\r\n"));
    }
}

static void pass_through_gateway(const json_t *login, const struct egress *egress)
{
    struct cookie_jar *jar = jar_new(egress, NULL);
    AUTO_JSON json_t *imported = login_import(jar, login);
    AUTO_JSON json_t *exported = login_export(jar, imported);
    check_cookies(json_object_get(exported, "cookies"));
    jar_free(jar);
}

static void check_login(json_t *login, const struct egress *egress)
{
    struct error err;
    AUTO_BUFFER struct buffer text = {0};
    login_narrow(login, egress, NOW);
    json_append(&text, login);
    AUTO_JSON json_t *again = login_parse(&text, &err);
    CHECK(again && login_narrow(again, egress, NOW) == 0 && json_equal(again, login));
    CHECK(json_object_size(json_object_get(login, "storage")) <= 4);
    check_cookies(json_object_get(login, "cookies"));
    pass_through_gateway(login, egress);
}

void fuzz_one(struct input input)
{
    struct error err;
    struct buffer blobs[MOST_BLOBS] = {0};
    size_t count = 0;
    while (input.length > 0 && count < MOST_BLOBS) {
        struct input piece = take_piece(&input);
        buffer_append(&blobs[count++], piece.data, piece.length);
    }
    AUTO_JSON json_t *spec = json_parse(spec_text, strlen(spec_text), &err);
    AUTO_EGRESS struct egress egress = egress_from(spec);
    AUTO_JSON json_t *login =
        count == 1 ? login_parse(blobs, &err) : login_from_blobs(blobs, count, &err);
    if (login)
        check_login(login, &egress);
    else
        check_error(&err);
    while (count > 0)
        buffer_free(&blobs[--count]);
}
