/* A request to the watch page's address. Only one with the token may get a file or the socket, and
 * never under a name that a stranger could own.
 *
 * Covers: host/watch/files.c host/watch/service.c */
#include <string.h>

#include "host/watch/service.h"
#include "host/websocket/handshake.h"
#include "tests/fuzz/fuzz.h"

#define PATH "/token/"

static void check_request(const struct http_head *request)
{
    AUTO_BUFFER struct buffer response = {0};
    enum web_verdict verdict = watch_service.judge(request, PATH, &response);
    CHECK((verdict == WEB_WELCOME) == (response.length == 0));
    if (verdict < WEB_REFUSAL_COUNT) {
        CHECK(buffer_holds(&response, "HTTP/1.1 403 ") && !buffer_holds(&response, PATH));
        return;
    }
    const char *host = http_get(request, "Host");
    const char *origin = http_get(request, "Origin");
    CHECK(strncmp(request->target, PATH, strlen(PATH)) == 0);
    CHECK(!origin || strcasecmp(origin + strlen("http://"), host) == 0);
    host += strncasecmp(host, "localhost", strlen("localhost")) ? 0 : strlen("localhost");
    CHECK(!host[strspn(host, *host == '[' ? "[]0123456789abcdefABCDEF.:" : "0123456789.:")]);
}

void fuzz_one(struct input input)
{
    struct error err;
    struct http_reader reader;
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_append(&bytes, input.data, input.length);
    http_reader_init(&reader, HTTP_EXPECT_REQUEST);
    if (http_read(&reader, &bytes, false, &err) == 0 && reader.has_head)
        check_request(&reader.head);
    http_reader_free(&reader);
}
