#include "guest/page/model/launch.h"

#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/process.h"
#include "guest/page/model/emulation.h"
#include "guest/page/model/events.h"
#include "guest/page/model/files.h"
#include "guest/page/model/tabs.h"
#include "guest/page/model/targets.h"
#include "guest/page/model/world.h"
#include "guest/page/transport/cdp.h"

static const char *const flags[] = {
    "--remote-debugging-pipe",
    "--hide-scrollbars",
    "--mute-audio",
    "--log-level=3",
    "--accept-lang=en-US,en",
    /* It has a mouse. Otherwise hover menus stay shut, and sites serve their widgets for phones. */
    ("--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,"
     "availablePointerTypes=4"),
    /* It talks to no one but the pages that it is sent to, and only over TCP. */
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-breakpad",
    "--disable-quic",
    "--no-pings",
    "--no-proxy-server",
    /* A process for each site, so that a hostile frame shares none with the page. Else, few. */
    "--site-per-process",
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--in-process-gpu",
    "--enable-features=NetworkServiceInProcess2",
    /* RenderDocument would make a new frame, with its compositor, for each navigation. A sandboxed
     * srcdoc frame in a process of its own would run its scripts before ours. */
    ("--disable-features=IsolateSandboxedIframes,SpareRendererForSitePerProcess,BackForwardCache,"
     "PaintHolding,AudioServiceOutOfProcess,MediaRouter,OptimizationHints,RenderDocument"),
    /* Input and screenshots must not wait for an animation or a first paint. */
    "--allow-pre-commit-input",
    "--disable-smooth-scrolling",
    "--disable-ipc-flooding-protection",
};

static void on_event(void *browser, const char *session, const json_t *event)
{
    event_apply(browser, session, event);
}

static void on_ended(void *browser)
{
    log_line("the browser has ended; the next request starts another");
    browser_stop(browser);
}

static void on_client_left(void *browser)
{
    /* If the client's session set the download behaviour, ending the session has reset it. */
    downloads_direct(browser);
    targets_release_workers(browser);
}

static json_t *folder_for_clients(void *browser)
{
    return downloads_folder(browser);
}

void browser_init(struct browser *browser)
{
    static const struct cdp_ops ops = {.wants_event = event_is_wanted,
                                       .event = on_event,
                                       .ended = on_ended,
                                       .client_left = on_client_left,
                                       .downloads_folder = folder_for_clients};
    browser->pipe = (struct cdp_pipe){.ops = &ops,
                                      .context = browser,
                                      .commands = -1,
                                      .replies = -1,
                                      .last_command = FIRST_COMMAND};
    browser->next_handle = 1;
    browser->targets = json_object();
    browser->traffic.facts = json_object();
    browser->downloads = json_object();
    browser->opened_urls = json_object();
    browser->view = json_object();
}

void browser_configure(struct browser *browser, json_t *configuration)
{
    browser->start_ms = (uint64_t)json_integer_at(configuration, "start_ms", 0);
    browser->request_ms = (uint64_t)json_integer_at(configuration, "request_ms", 0);
    browser->quiet_ms = (uint64_t)json_integer_at(configuration, "quiet_ms", 0);
    browser->busy_ms = (uint64_t)json_integer_at(configuration, "busy_ms", 0);
    browser->next_handle =
        MAX(browser->next_handle, json_integer_at(configuration, "first_handle", 1));
    emulation_configure(browser, json_object_get(configuration, "browser"));
    json_decref(browser->local_hosts);
    browser->local_hosts = json_incref(json_object_get(configuration, "local_hosts"));

    bool masking = !json_is_false(json_object_get(configuration, "masking"));
    json_t *given = json_object_get(configuration, "trust");
    AUTO_JSON json_t *trust = json_is_array(given) ? json_incref(given) : json_array();
    if (masking == browser->masking && json_equal(trust, json_object_get(browser->policy, "trust")))
        return;
    json_int_t serial = json_integer_at(browser->policy, "serial", 0) + 1;
    json_decref(browser->policy);
    browser->policy = json_pack("{sIsbsO}", "serial", serial, "masking", masking, "trust", trust);
    browser->masking = masking;
    json_object_clear(browser->view);
    json_object_clear(browser->opened_urls);
    sessions_visit(browser, world_announce_policy);
}

/* Chromium's sandbox needs these. Without it, a page that breaks into its renderer has every other
 * site's cookies, and can lift the masks. */
bool browser_has_sandbox(void)
{
    pid_t pid = fork();
    if (pid == 0)
        _exit(unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET) ? 1 : 0);
    int status = 1;
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static void add_argument(struct buffer *argv, const char *argument)
{
    buffer_append(argv, &argument, sizeof(argument));
}

static int launch(struct browser *browser, struct error *err)
{
    AUTO_FREE char *profile = alloc_format("--user-data-dir=%s/profile", browser->home);
    AUTO_FREE char *size = alloc_format("--window-size=%d,%d", PAGE_WIDTH, PAGE_HEIGHT);
    AUTO_FREE char *home = alloc_format("HOME=%s", browser->home);
    AUTO_BUFFER struct buffer argv = {0};
    add_argument(&argv, browser->program);
    add_argument(&argv, profile);
    add_argument(&argv, size);
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        add_argument(&argv, flags[i]);
    for (char *const *flag = browser->extra_flags; *flag; flag++)
        add_argument(&argv, *flag);
    add_argument(&argv, NULL);

    AUTO_CLOSE int its_input = -1;
    AUTO_CLOSE int its_output = -1;
    if (socket_pair(SOCK_STREAM, &browser->pipe.commands, &its_input, err) ||
        socket_pair(SOCK_STREAM, &browser->pipe.replies, &its_output, err))
        return -1;
    /* What it prints may quote a page, so none of it is kept. */
    const int fds[] = {-1, -1, -1, its_input, its_output};
    char *const environment[] = {home, "LANG=C.UTF-8", "DBUS_SESSION_BUS_ADDRESS=disabled:", NULL};
    pid_t pid = process_spawn(&(struct process_plan){.path = browser->program,
                                                     .argv = (char *const *)argv.data,
                                                     .envp = environment,
                                                     .fds = fds,
                                                     .fd_count = COUNT_OF(fds)},
                              err);
    browser->pid = MAX(pid, 0);
    return pid < 0 ? -1 : 0;
}

static enum page_status start(struct browser *browser)
{
    struct error err;
    if (launch(browser, &err)) {
        log_line("%s", err.text);
        browser_stop(browser);
        return PAGE_CRASHED;
    }
    downloads_direct(browser);
    return browser_call(browser, NULL, "Target.setAutoAttach", targets_watched(), NULL);
}

enum page_status browser_ready(struct browser *browser)
{
    if (browser->current)
        return PAGE_OK;
    if (!browser->pid && !browser_has_sandbox())
        return PAGE_NO_SANDBOX;
    cdp_set_deadline(&browser->pipe, browser->start_ms);
    enum page_status status = browser->pid ? PAGE_OK : start(browser);
    if (!status && !browser->current)
        status = browser_call(browser, NULL, "Target.createTarget",
                              json_pack("{ss}", "url", "about:blank"), NULL);
    while (!status && !(browser->current && browser->current->frames[0].world.id[0]))
        status = cdp_wait(&browser->pipe, browser->pipe.deadline_ns);
    if (status) {
        log_line("the browser did not start: %s", page_status_names[status]);
        browser_stop(browser);
    }
    return status;
}

void browser_stop(struct browser *browser)
{
    if (browser->pid) {
        kill(-browser->pid, SIGKILL);
        waitpid(browser->pid, NULL, 0);
    }
    browser->pid = 0;
    cdp_close(&browser->pipe);
    for (size_t i = 0; i < PAGE_MAX_TABS; i++)
        tab_forget(browser, &browser->tabs[i]);
    json_object_clear(browser->targets);
}
