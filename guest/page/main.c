/* carrel-page: drives Chromium for the supervisor, and masks what it shows.
 *
 *     carrel-page [--home DIR] [--chromium PATH] [--upgrade PID] [-- CHROMIUM_FLAG...]
 *
 * Descriptor 3 is a listening socket, unless that comes from the older carrel-page PID. A fork,
 * restore or sleep resets the connection, so a new one always replaces the last, and the browser
 * and its handles carry on. */
#include <getopt.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/log.h"
#include "guest/page/model/launch.h"
#include "guest/page/model/randomness.h"
#include "guest/page/transport/cdp.h"
#include "guest/page/transport/devtools.h"
#include "guest/page/upgrade.h"
#include "guest/page/verbs/dispatch.h"

#define BROWSER_USER 1000

struct server {
    struct browser browser;
    int connection;
    struct buffer blob;
};

static int read_options(struct browser *browser, pid_t *old, int argc, char **argv,
                        struct error *err)
{
    static const struct option options[] = {
        {"home", required_argument, NULL, 'h'},
        {"chromium", required_argument, NULL, 'c'},
        {"upgrade", required_argument, NULL, 'u'},
        {0},
    };
    browser->home = "/home/browser";
    browser->program = "/usr/lib/chromium/chromium-headless-shell";
    for (int option; (option = getopt_long(argc, argv, "+:", options, NULL)) != -1;) {
        if (option == 'h' || option == 'c')
            *(option == 'h' ? &browser->home : &browser->program) = optarg;
        else if (option != 'u' || (*old = (pid_t)strtol(optarg, NULL, 10)) <= 0)
            return error_set(err, "usage: carrel-page [--home DIR] [--chromium PATH] "
                                  "[--upgrade PID] [-- FLAG...]");
    }
    browser->extra_flags = argv + optind;
    return 0;
}

/* Nothing here needs root, and Chromium must not have it. */
static int leave_root(const char *home, struct error *err)
{
    int death_signal = 0;
    if (geteuid() != 0)
        return 0;
    prctl(PR_GET_PDEATHSIG, &death_signal);
    if (chown(home, BROWSER_USER, BROWSER_USER))
        return error_errno(err, "cannot give '%s' to the browser's user", home);
    if (setgroups(0, NULL) || setgid(BROWSER_USER) || setuid(BROWSER_USER))
        return error_errno(err, "cannot become the browser's user");
    /* A change of user clears it. */
    prctl(PR_SET_PDEATHSIG, death_signal);
    return 0;
}

static void serve_message(struct server *server)
{
    AUTO_BUFFER struct buffer storage = {0};
    struct message message;
    struct error ignored;
    if (message_receive(server->connection, PAGE_MAX_UPLOAD, &storage, &message, &ignored) <= 0) {
        fd_close(&server->connection);
        return;
    }
    if (message.type == PAGE_BLOB) {
        buffer_free(&server->blob);
        buffer_append(&server->blob, message.data, message.length);
        return;
    }
    AUTO_JSON json_t *params = json_parse(message.data, message.length, &ignored);
    struct page_request request = {.browser = &server->browser,
                                   .params = params,
                                   .blob = &server->blob,
                                   .connection = server->connection,
                                   .id = message.id};
    if (message.type == PAGE_CONFIGURE)
        browser_configure(&server->browser, params);
    else if (message.type == PAGE_REQUEST)
        request_serve(&request);
    if (request.took_connection)
        server->connection = -1;
    buffer_free(&server->blob);
}

static int serve(struct server *server, struct error *err)
{
    for (;;) {
        struct pollfd ready[] = {
            {.fd = server->browser.pipe.replies, .events = POLLIN},
            {.fd = PAGE_LISTENER_FD, .events = POLLIN},
            {.fd = server->connection, .events = POLLIN},
        };
        if (devtools_poll(&server->browser.pipe, ready, COUNT_OF(ready), -1) < 0 && errno != EINTR)
            return error_errno(err, "cannot wait for requests");
        if (ready[0].revents)
            cdp_receive(&server->browser.pipe);
        if (ready[1].revents) {
            fd_close(&server->connection);
            server->connection = accept4(PAGE_LISTENER_FD, NULL, NULL, SOCK_CLOEXEC);
            if (server->connection < 0 && (errno == EBADF || errno == ENOTSOCK || errno == EINVAL))
                return error_errno(err, "descriptor 3 must be a listening socket");
        } else if (ready[2].revents) {
            serve_message(server);
        }
    }
}

static int start(struct browser *browser, int argc, char **argv, struct error *err)
{
    pid_t old = 0;
    int ready = -1;
    if (read_options(browser, &old, argc, argv, err) ||
        (old && (ready = upgrade_begin(browser, old, err)) < 0) || leave_root(browser->home, err) ||
        randomness_refuse_wipe_on_fork(err))
        return -1;
    if (old)
        upgrade_finish(browser, ready);
    return 0;
}

int main(int argc, char **argv)
{
    AUTO_FREE struct server *server = NEW(struct server);
    struct browser *browser = &server->browser;
    server->connection = -1;
    browser_init(browser);
    signal(SIGPIPE, SIG_IGN);
    /* Chromium inherits this. A thread that wakes another then finishes its own work first, which
     * halves the context switches of loading a page. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});

    struct error err;
    if (!start(browser, argc, argv, &err))
        serve(server, &err);
    log_line("%s", err.text);
    browser_stop(browser);
    return EXIT_FAILURE;
}
