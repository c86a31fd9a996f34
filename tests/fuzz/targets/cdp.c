/* A DevTools client's request, and then its frames and the browser's messages in turn. Only a
 * request with the token and no Origin may pass, and the browser must get only whole texts.
 *
 * Covers: host/cdp/service.c host/websocket/handshake.c host/websocket/relay.c */
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/socket.h"
#include "base/text.h"
#include "host/cdp/service.h"
#include "host/websocket/handshake.h"
#include "tests/fuzz/fuzz.h"

#define PATH "/devtools/token"

static struct {
    struct input script;
    int client, browser;
    struct buffer browser_heard;
} play;

/* Whenever the relay would wait, one side speaks or ends. After the last piece both end. */
WRAPS(poll);
int WRAP(poll)(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    int ready = REAL(poll)(fds, count, 0);
    if (ready != 0 || timeout_ms == 0)
        return ready;
    receive_what_waits(play.client, NULL);
    receive_what_waits(play.browser, &play.browser_heard);
    bool is_over = play.script.length == 0;
    uint8_t choice = take_byte(&play.script);
    int side = choice & 1 ? play.browser : play.client;
    if (is_over) {
        shutdown(play.client, SHUT_WR);
        shutdown(play.browser, SHUT_WR);
    } else if (choice & 2) {
        shutdown(side, choice / 4 % 3);
    } else {
        send_what_fits(side, take_counted(&play.script));
    }
    return REAL(poll)(fds, count, 0);
}

/* Each ends in a NUL, and only the last may be empty. */
static void check_messages(const struct buffer *heard)
{
    const char *text = (const char *)heard->data;
    uint32_t code;
    for (size_t at = 0, width; at < heard->length; at += width) {
        width = utf8_decode(text + at, heard->length - at, &code);
        CHECK(width > 0);
        bool is_goodbye = code == 0 && (at == 0 || text[at - 1] == '\0');
        CHECK(!is_goodbye || at == heard->length - 1);
    }
}

static void relay(int client, struct buffer *early)
{
    struct error err;
    int browser;
    CHECK(socket_pair(SOCK_STREAM, &play.browser, &browser, &err) == 0);
    CHECK(relay_run(&cdp_service.relay, client, browser, early, &err) == 0);
    receive_what_waits(play.browser, &play.browser_heard);
    check_messages(&play.browser_heard);
    buffer_free(&play.browser_heard);
    fd_close(&play.browser);
}

void fuzz_one(struct input input)
{
    struct error err;
    struct http_reader reader;
    AUTO_BUFFER struct buffer rest = {0};
    AUTO_BUFFER struct buffer response = {0};
    AUTO_CLOSE int client = -1;
    struct input request = take_piece(&input);
    play.script = input;
    CHECK(socket_pair(SOCK_STREAM | SOCK_NONBLOCK, &play.client, &client, &err) == 0);
    send_what_fits(play.client, request);
    http_reader_init(&reader, HTTP_EXPECT_REQUEST);
    if (handshake_read(&reader, client, &rest) &&
        cdp_service.judge(&reader.head, PATH, &response) == WEB_WELCOME) {
        AUTO_FREE char *head = input_text(take_bytes(&request, request.length - rest.length));
        CHECK(strstr(head, " " PATH " ") && !strcasestr(head, "\norigin:"));
        handshake_accept(&reader.head, &response);
        relay(fd_take(&client), &rest);
    }
    http_reader_free(&reader);
    fd_close(&play.client);
}
