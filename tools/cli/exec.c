/* `exec` and `cp`. The supervisor gets descriptors, so the bytes never pass through JSON. */
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "tools/cli/client.h"
#include "tools/cli/guest_command.h"
#include "vmm/protocol/archive.h"
#include "vmm/session/tree.h"

/* Were the supervisor to read a terminal, it would go on taking keys while we are stopped. */
struct keyboard {
    int to_guest;
    struct buffer typed;
};

static void relay_keys(struct keyboard *keyboard)
{
    ssize_t moved = keyboard->typed.length ? buffer_write(&keyboard->typed, keyboard->to_guest)
                                           : buffer_read(&keyboard->typed, STDIN_FILENO, 4 * KIB);
    if (moved <= 0)
        fd_close(&keyboard->to_guest);
}

static int catch_signals(struct error *err)
{
    static const int passed[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(passed); i++) {
        struct sigaction now;
        if (passed[i] != SIGHUP || sigaction(SIGHUP, NULL, &now) || now.sa_handler != SIG_IGN)
            sigaddset(&set, passed[i]);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTTIN, SIG_IGN); /* in the background, the guest's input just ends */
    int fd = signalfd(-1, &set, SFD_CLOEXEC);
    return fd < 0 ? error_errno(err, "cannot catch signals") : fd;
}

static int relay_until_answered(struct client *client, int signals, struct keyboard *keyboard,
                                struct error *err)
{
    for (;;) {
        struct pollfd waits[] = {{client->fd, POLLIN, 0}, {signals, POLLIN, 0}, {-1, 0, 0}};
        if (keyboard->to_guest >= 0)
            waits[2] = keyboard->typed.length ? (struct pollfd){keyboard->to_guest, POLLOUT, 0}
                                              : (struct pollfd){STDIN_FILENO, POLLIN, 0};
        poll(waits, COUNT_OF(waits), -1);
        if (waits[0].revents)
            return 0;
        if (waits[2].revents)
            relay_keys(keyboard);
        struct signalfd_siginfo info;
        if (waits[1].revents && read(signals, &info, sizeof(info)) == sizeof(info) &&
            client_notify(client, "exec.signal", json_pack("{si}", "signal", (int)info.ssi_signo),
                          err))
            return -1;
    }
}

static json_t *exec_params(const struct invocation *call, struct error *err)
{
    AUTO_JSON json_t *arguments = guest_arguments(call, err);
    AUTO_JSON json_t *variables = arguments ? guest_variables(call, err) : NULL;
    if (!variables)
        return NULL;
    return json_pack("{sO sO ss* ss*}", "argv", arguments, "env", variables, "cwd",
                     flag_value(call, "cwd"), "timeout", flag_value(call, "timeout"));
}

static int exec(struct invocation *call, struct error *err)
{
    if (!call->guest_command)
        return cli_bad_usage(err, "usage: carrel exec %s", call->command->usage);
    AUTO_CLIENT struct client client = CLIENT_NONE;
    AUTO_CLOSE int signals = catch_signals(err);
    AUTO_JSON json_t *params = exec_params(call, err);
    if (signals < 0 || !params || client_open(&client, &call->store, call->arguments[0], err))
        return -1;

    int keys[2] = {STDIN_FILENO, -1};
    if (isatty(STDIN_FILENO) && pipe2(keys, O_CLOEXEC))
        return error_errno(err, "cannot make a pipe");
    struct keyboard keyboard = {.to_guest = keys[1]};
    int failed = client_send(&client, "exec", json_incref(params),
                             (int[]){keys[0], STDOUT_FILENO, STDERR_FILENO}, err) ||
                 relay_until_answered(&client, signals, &keyboard, err);
    buffer_free(&keyboard.typed);
    AUTO_JSON json_t *result = failed ? NULL : client_receive(&client, err);
    if (!result)
        return -1;
    if (json_object_get(result, "error"))
        log_line("%s", json_text_at(result, "error", ""));
    return (int)json_integer_at(result, "status", STATUS_FAILED);
}

/* The path of ID:PATH, or NULL. As with scp, ./a:b is a local file. */
static const char *guest_path(const char *word)
{
    const char *colon = strpbrk(word, ":/");
    return colon && *colon == ':' && colon != word ? colon + 1 : NULL;
}

static char *copied_name(const char *source)
{
    AUTO_FREE char *copy = alloc_text(source);
    const char *name = basename(copy);
    return alloc_text(strcmp(name, "/") == 0 || strcmp(name, "..") == 0 ? "." : name);
}

/* When one side gives up, the other only sees the stream end; `ours` is whether we had more to say.
 */
static int judge_copy(struct client *client, int complaints, const struct error *ours,
                      struct error *err)
{
    AUTO_JSON json_t *result = client_receive(client, err);
    if (!result)
        return -1;
    char said[400] = {0};
    bool guest_failed = json_integer_at(result, "status", 1) != 0;
    if (guest_failed && pread(complaints, said, sizeof(said) - 1, 0) > 0 &&
        (!ours || (!strstr(said, "was cut off") && !strstr(said, "cannot send"))))
        return error_set(err, "in the guest: %.*s", (int)strcspn(said, "\n"), said);
    if (json_object_get(result, "error") || (guest_failed && !ours))
        return error_set(err, "%s", json_text_at(result, "error", "the copy failed in the guest"));
    return ours ? error_set(err, "%s", ours->text) : 0;
}

static int copy(struct invocation *call, struct error *err)
{
    const char *source = call->arguments[0];
    const char *destination = call->arguments[1];
    bool inward = guest_path(destination) != NULL;
    if (inward == (guest_path(source) != NULL))
        return cli_bad_usage(err, "exactly one side must be ID:/path");
    const char *remote = inward ? destination : source;
    AUTO_FREE char *id = alloc_format("%.*s", (int)strcspn(remote, ":"), remote);
    AUTO_FREE char *name = copied_name(inward ? source : guest_path(source));
    AUTO_JSON json_t *params =
        json_pack("{ss ss ss}", "direction", inward ? "in" : "out", "path",
                  *guest_path(remote) ? guest_path(remote) : "/", "name", name);
    if (!params)
        return cli_bad_usage(err, "a path is not UTF-8");

    signal(SIGPIPE, SIG_IGN);
    int ends[2];
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_CLOSE int complaints = memfd_create("complaints", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (null < 0 || complaints < 0 || ftruncate(complaints, 4 * KIB) ||
        fcntl(complaints, F_ADD_SEALS, F_SEAL_GROW) || pipe2(ends, O_CLOEXEC))
        return error_errno(err, "cannot set up the copy");
    AUTO_CLOSE int ours = ends[inward];
    AUTO_CLOSE int theirs = ends[!inward];
    AUTO_CLIENT struct client client = CLIENT_NONE;
    int fds[] = {inward ? theirs : null, inward ? null : theirs, complaints};
    if (client_open(&client, &call->store, id, err) ||
        client_send(&client, "cp", json_incref(params), fds, err))
        return -1;
    fd_close(&theirs);

    struct error local;
    AUTO_PROGRESS struct progress progress = progress_begin(0, "copying '%s'", source);
    int failed = inward ? archive_pack(source, ours, &progress, &local)
                        : archive_unpack(ours, destination, name, &progress, &local);
    fd_close(&ours);
    return judge_copy(&client, complaints, failed ? &local : NULL, err);
}

static const struct flag exec_flags[] = {
    {"env", "NAME=VALUE", "set a variable; may be repeated"},
    {"cwd", "DIR", "the working directory (default: /)"},
    {"timeout", "DURATION", "kill the command after this long"},
    {0},
};

const struct command exec_commands[] = {
    {
        .name = "exec",
        .usage = "ID [OPTION]... -- CMD...",
        .summary = "Run a command in a session, as root",
        .details = "Input, output and signals pass through. Exits with CMD's status; 124 on a\n"
                   "timeout, 125 if Carrel failed, 126 or 127 if CMD could not be run.",
        .flags = exec_flags,
        .min_arguments = 1,
        .max_arguments = 1,
        .runs_command = true,
        .run = exec,
    },
    {
        .name = "cp",
        .usage = "SRC DST",
        .summary = "Copy a file or directory into or out of a session",
        .details = "One side is ID:/path. Into an existing directory, the copy keeps its name.",
        .min_arguments = 2,
        .max_arguments = 2,
        .run = copy,
    },
    {0},
};
