#include "guest/page/upgrade.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/process.h"
#include "guest/page/model/launch.h"
#include "guest/page/model/targets.h"
#include "guest/page/peek.h"
#include "guest/page/transport/cdp.h"
#include "guest/page/version1.h"

#define PAGE_BYTES (4 * KIB)
#define MALLOC_HEADER 16 /* before a block that is large enough for a mapping of its own */
#define RETRY_US 10000
#define TRIES_FOR_IDLE 500
#define TRIES 2000

_Static_assert(PAGE_MAX_TABS >= V1_TABS, "room for version 1's tabs");
_Static_assert(MAX_FRAMES >= V1_FRAMES, "room for version 1's frames");
_Static_assert(MAX_NOTES >= V1_NOTES, "room for version 1's notes");
_Static_assert(ID_SIZE >= V1_ID_SIZE, "room for version 1's ids");

static char *read_proc_file(pid_t pid, const char *name, struct buffer *out)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/%s", pid, name);
    buffer_free(out);
    file_read(AT_FDCWD, path, MIB, out, &(struct error){0});
    return buffer_text(out);
}

/* The old process's state is consistent whenever it waits in poll(2). Between requests, that call
 * has no timeout. */
static bool is_stopped_in_poll(pid_t old, bool between_requests)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!strstr(read_proc_file(old, "status", &text), "\nState:\tT"))
        return false;
    char *at = read_proc_file(old, "syscall", &text);
    uint64_t call[4]; /* its number, then three arguments */
    for (size_t i = 0; i < COUNT_OF(call); i++)
        call[i] = strtoull(at, &at, 0);
    return (call[0] == V1_POLL || call[0] == V1_RESTART_SYSCALL) && call[2] > V1_CLIENTS &&
           (!between_requests || (int)call[3] == -1);
}

static bool is_browser_at(const char *at, int memory, const char *home)
{
    struct peek peek = {.memory = memory};
    int64_t last_command;
    const char *their_home;
    peek_bytes(&peek, at + offsetof(struct v1_browser, last_command), &last_command,
               sizeof(int64_t));
    if (last_command < V1_FIRST_COMMAND || last_command > INT32_MAX)
        return false;
    peek_bytes(&peek, at + offsetof(struct v1_browser, home), &their_home, sizeof(void *));
    AUTO_FREE char *text = peek_text(&peek, their_home);
    return text && strcmp(text, home) == 0;
}

/* The struct's address in the old process, or NULL. */
static const struct v1_browser *find_browser(pid_t old, int memory, const char *home)
{
    AUTO_BUFFER struct buffer maps = {0};
    char *lines = read_proc_file(old, "maps", &maps);
    for (const char *line; (line = strsep(&lines, "\n"));) {
        char *start;
        char *end;
        char rights[5];
        if (sscanf(line, "%p-%p %4s", (void **)&start, (void **)&end, rights) != 3 ||
            strcmp(rights, "rw-p") != 0)
            continue;
        for (; start + sizeof(struct v1_browser) < end; start += PAGE_BYTES) {
            if (is_browser_at(start + MALLOC_HEADER, memory, home))
                return (const struct v1_browser *)(start + MALLOC_HEADER);
        }
    }
    return NULL;
}

/* The wake has reset the DevTools clients' streams. The old process must run until it has noticed
 * that, and detached them from Chromium. */
static bool has_clients(struct peek *peek, const struct v1_browser *theirs)
{
    uintptr_t clients[V1_CLIENTS];
    peek_bytes(peek, theirs->clients, clients, sizeof(clients));
    return memcmp(clients, (uintptr_t[V1_CLIENTS]){0}, sizeof(clients)) != 0;
}

/* Leaves the old process stopped, unless this returns NULL. */
static const struct v1_browser *stop_when_idle(pid_t old, struct peek *peek, const char *home)
{
    for (int i = 0; i < TRIES && kill(old, SIGSTOP) == 0; i++) {
        usleep(RETRY_US);
        const struct v1_browser *theirs = is_stopped_in_poll(old, i < TRIES_FOR_IDLE)
                                              ? find_browser(old, peek->memory, home)
                                              : NULL;
        if (theirs && !has_clients(peek, theirs))
            return theirs;
        kill(old, SIGCONT);
        usleep(RETRY_US);
    }
    return NULL;
}

static struct tab *own_tab(struct browser *browser, const struct v1_browser *address,
                           const struct v1_tab *their_tab)
{
    for (size_t i = 0; i < V1_TABS; i++) {
        if (their_tab == &address->tabs[i])
            return &browser->tabs[i];
    }
    return NULL;
}

static void convert_frame(struct peek *peek, const struct v1_frame *old, struct frame *frame)
{
    struct world *world = &frame->world;
    memcpy(frame->id, old->id, V1_ID_SIZE);
    memcpy(frame->parent_id, old->parent_id, V1_ID_SIZE);
    frame->known_to_parent = old->known_to_parent;
    memcpy(world->id, old->world.id, V1_ID_SIZE);
    memcpy(world->document, old->world.document, V1_ID_SIZE);
    world->number = old->world.number;
    world->policy_serial = old->world.policy_serial;
    world->trusted = old->world.trusted;
    world->is_older = true;
    world->handle_ranges =
        peek_buffer(peek, old->world.handle_ranges.data, old->world.handle_ranges.length);
    world->known_roots = peek_json(peek, old->world.known_roots);
}

static void convert_tab(struct peek *peek, const struct v1_tab *old, struct tab *tab)
{
    memcpy(tab->session, old->session, V1_ID_SIZE);
    memcpy(tab->document_request, old->document_request, V1_ID_SIZE);
    for (size_t i = 0; i < V1_FRAMES; i++)
        convert_frame(peek, &old->frames[i], &tab->frames[i]);
    tab->url = peek_text(peek, old->url);
    tab->requests = peek_json(peek, old->requests);
    tab->navigating = old->navigating;
    tab->loading = old->loading;
    tab->crashed = old->crashed;
    tab->hung = old->hung;
    tab->load = old->load == V1_LOAD_HTTP_ERROR    ? PAGE_HTTP_ERROR
                : old->load == V1_LOAD_UNREACHABLE ? PAGE_UNREACHABLE
                                                   : PAGE_OK;
    tab->http_status = old->http_status;
}

/* `old` is our copy of the struct at `address`. What belongs to a request that was under way is
 * left out, and so is the kept view. */
static void convert_browser(struct peek *peek, const struct v1_browser *old,
                            const struct v1_browser *address, struct browser *browser)
{
    browser->policy = peek_json(peek, old->policy);
    browser->masking = old->masking;
    browser->start_ms = old->start_ms;
    browser->request_ms = old->request_ms;
    browser->quiet_ms = old->quiet_ms;
    browser->busy_ms = old->busy_ms;

    browser->pid = old->pid;
    browser->pipe.input = peek_buffer(peek, old->input.data, old->input.length);
    browser->pipe.last_command = old->last_command;

    for (size_t i = 0; i < V1_TABS; i++)
        convert_tab(peek, &old->tabs[i], &browser->tabs[i]);
    browser->current = own_tab(browser, address, old->current);
    AUTO_FREE char *kind = peek_text(peek, old->dialog.kind);
    browser->dialog = (struct dialog){
        .tab = own_tab(browser, address, old->dialog.tab),
        .kind = page_dialog_kinds[MAX(page_word_index(page_dialog_kinds, kind), 0)],
        .message = peek_text(peek, old->dialog.message),
        .suggestion = peek_text(peek, old->dialog.suggestion),
    };
    browser->last_traffic_ns = old->last_traffic_ns;
    json_object_update_new(browser->downloads, peek_json(peek, old->downloads));
    browser->upload_count = old->upload_count;

    browser->next_handle = old->next_handle;
    /* The notes are a ring, and are copied oldest first. */
    for (size_t i = old->note_count - MIN(old->note_count, V1_NOTES); i < old->note_count; i++) {
        const struct v1_note *note = &old->notes[i % V1_NOTES];
        browser->notes[browser->note_count++] =
            (struct note){.handle = note->handle, .text = peek_text(peek, note->text)};
    }
    json_object_update_new(browser->opened_urls, peek_json(peek, old->opened_urls));
}

static int copy_process(struct browser *browser, pid_t old, int process, struct error *err)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/mem", old);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int listener = pidfd_getfd(process, PAGE_LISTENER_FD, 0);
    if (memory < 0 || listener < 0 || dup2(listener, PAGE_LISTENER_FD) < 0)
        return error_errno(err, "cannot reach the older carrel-page");

    struct peek peek = {.memory = memory};
    const struct v1_browser *address = stop_when_idle(old, &peek, browser->home);
    if (!address)
        return error_set(err, "the older carrel-page did not become idle");
    AUTO_FREE struct v1_browser *copy = NEW(struct v1_browser);
    peek_bytes(&peek, address, copy, sizeof(*copy));
    convert_browser(&peek, copy, address, browser);
    struct cdp_pipe *pipe = &browser->pipe;
    pipe->commands = browser->pid ? pidfd_getfd(process, copy->commands, 0) : -1;
    pipe->replies = browser->pid ? pidfd_getfd(process, copy->replies, 0) : -1;
    if (!peek.failed && (!browser->pid || (pipe->commands >= 0 && pipe->replies >= 0)))
        return 0;
    return error_set(err, "cannot read the state of the older carrel-page");
}

/* carrel-init watches only the old process, and starts a new one when that has gone. */
static _Noreturn void tie_together(pid_t old, pid_t successor)
{
    struct pollfd ends[] = {{.fd = pidfd_open(old, 0), .events = POLLIN},
                            {.fd = pidfd_open(successor, 0), .events = POLLIN}};
    process_close_all_but((int[]){ends[0].fd, ends[1].fd}, COUNT_OF(ends));
    while (poll(ends, COUNT_OF(ends), -1) < 0 && errno == EINTR) {
    }
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        pidfd_send_signal(ends[i].fd, SIGKILL, NULL, 0);
    _exit(EXIT_SUCCESS);
}

/* Forks twice, to leave carrel-init's job. The first process exits with 0 once the grandchild
 * writes a byte to *ready. */
static int go_to_background(pid_t old, int process, int *ready, struct error *err)
{
    int ends[2];
    AUTO_CLOSE int console = pidfd_getfd(process, STDERR_FILENO, 0);
    pid_t child = console < 0 || pipe2(ends, O_CLOEXEC) ? -1 : fork();
    if (child < 0)
        return error_errno(err, "cannot go to the background");
    close(ends[child > 0]);
    if (child > 0)
        _exit(read(ends[0], &(char){0}, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
    *ready = ends[1];
    if (setsid() < 0 || dup2(console, STDOUT_FILENO) < 0 || dup2(console, STDERR_FILENO) < 0 ||
        (child = fork()) < 0)
        return error_errno(err, "cannot go to the background");
    if (child > 0)
        tie_together(old, child);
    return 0;
}

int upgrade_begin(struct browser *browser, pid_t old, struct error *err)
{
    /* Nothing else may be opened at the listener's number. */
    dup2(STDIN_FILENO, PAGE_LISTENER_FD);
    int ready = -1;
    AUTO_CLOSE int process = pidfd_open(old, 0);
    if (copy_process(browser, old, process, err) == 0 &&
        go_to_background(old, process, &ready, err) == 0)
        return ready;
    browser->pid = 0;
    kill(old, SIGCONT);
    return -1;
}

void upgrade_finish(struct browser *browser, int ready)
{
    /* On such a kernel, the old carrel-page started Chromium with --no-sandbox. */
    if (browser->pid && !browser_has_sandbox())
        browser_stop(browser);
    for (struct tab *tab = browser->tabs; tab < browser->tabs + PAGE_MAX_TABS; tab++) {
        if (tab_is_open(tab))
            targets_upgrade_tab(browser, tab);
    }
    cdp_set_deadline(&browser->pipe, browser->busy_ms);
    browser_send(browser, NULL, "Target.setAutoAttach", targets_watched());
    targets_attach_to_running(browser, "shared_worker");
    targets_attach_to_running(browser, "service_worker");
    /* Waits until each page has the new Math.random, so that its next request carries no number
     * from the old one. A page that does not answer sends no request either. */
    for (struct tab *tab = browser->tabs; tab < browser->tabs + PAGE_MAX_TABS; tab++) {
        if (tab_is_open(tab))
            browser_call(browser, tab, "Runtime.getIsolateId", NULL, NULL);
    }
    fd_write_all(ready, "", 1);
    close(ready);
}
