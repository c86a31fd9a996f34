/* `run`, `resume` and `spec check`: from flags and a file to a supervisor. */

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "host/cli/client.h"
#include "host/cli/commands/commands.h"
#include "host/cli/guest_command.h"
#include "host/cli/spec_file.h"
#include "host/cli/trust_summary.h"
#include "host/spec/edit.h"
#include "host/supervisor/tree.h"

/* Who is waiting to hear that the session is ready. */
struct listeners {
    int ready_fd;
    int caller; /* of a detached supervisor */
};

static int announce(int fd, const char *id)
{
    char line[NAME_SIZE + 1];
    return fd_write_all(fd, line, (size_t)snprintf(line, sizeof(line), "%s\n", id));
}

/* A detached supervisor prints the id itself, so that it sees whether that write fails. */
static int on_ready(void *context, const char *id, struct error *err)
{
    struct listeners *listeners = context;
    if (listeners->caller >= 0 && announce(STDOUT_FILENO, id))
        return error_errno(err, "cannot write the result");
    if (listeners->ready_fd >= 0)
        announce(listeners->ready_fd, id);
    fd_close(&listeners->ready_fd);
    if (listeners->caller < 0)
        return 0;
    /* Release the standard streams, since the caller may be waiting for them to close. */
    prctl(PR_SET_PDEATHSIG, 0);
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    AUTO_CLOSE int caller = fd_take(&listeners->caller);
    return announce(caller, id) ? error_errno(err, "cannot reach the caller") : 0;
}

/* A child that is stopped, as by SIGTERM, if this process ends. Returns as fork(2) does. */
static pid_t fork_supervisor(void)
{
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGTERM) || getppid() != parent))
        _exit(STATUS_FAILED);
    return pid;
}

static int run_detached(const struct tree_plan *plan, struct listeners *listeners,
                        struct error *err)
{
    int ends[2];
    pid_t pid = pipe2(ends, O_CLOEXEC) ? -1 : fork_supervisor();
    if (pid < 0)
        return error_errno(err, "cannot start the supervisor");
    if (pid == 0) {
        listeners->caller = ends[1];
        /* An inherited pipe or lock would stay open for as long as the session. */
        process_close_all_but((int[]){listeners->caller, listeners->ready_fd, plan->events}, 3);
        setsid();
        return tree_run(plan);
    }
    close(ends[1]);
    AUTO_CLOSE int from_supervisor = ends[0];
    AUTO_BUFFER struct buffer line = {0};
    if (fd_read_all(from_supervisor, NAME_SIZE, &line) == 0 && line.length > 0)
        return 0;
    int status = 0;
    if (waitpid(pid, &status, 0) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) == 0)
        return error_set(err, "the supervisor was stopped before the session was ready");
    return WEXITSTATUS(status);
}

bool run_to_destroy(const struct invocation *call, const char *id)
{
    struct error err;
    AUTO_JSON json_t *spec = spec_assemble(call, NULL, id, &err);
    if (!spec) {
        log_line("%s", err.text);
        return false;
    }
    spec_isolate(spec);
    pid_t pid = fork_supervisor();
    if (pid == 0)
        _exit(tree_run(&(struct tree_plan){
            .spec = spec, .resume = id, .destroy = true, .detached = true, .events = -1}));
    int status = 0;
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static int open_ready_fd(const char *number, int *fd, struct error *err)
{
    uint64_t given = 0;
    if (!number)
        return 0;
    if (units_parse_count(number, 1, INT32_MAX, &given, err))
        return error_wrap(err, "--ready-fd");
    /* It is closed once used, and a standard stream is still needed then. */
    *fd = fcntl((int)given, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (*fd < 0)
        return error_errno(err, "--ready-fd %s", number);
    return given > STDERR_FILENO ? close((int)given) : 0;
}

static int open_events(const char *path, int *fd, struct error *err)
{
    if (path && (*fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) < 0)
        return error_errno(err, "cannot write events to '%s'", path);
    return 0;
}

static int apply_entry_point(const char *program, json_t *spec, struct error *err)
{
    if (program && spec_set_entrypoint(spec, program))
        return error_set(err, "--entrypoint is not UTF-8");
    return 0;
}

static int start(const struct invocation *call, const char *resume, bool detached,
                 struct error *err)
{
    struct listeners listeners = {-1, -1};
    if ((resume && name_check("session", resume, err)) ||
        open_ready_fd(flag_value(call, "ready-fd"), &listeners.ready_fd, err))
        return -1;
    AUTO_JSON json_t *spec = spec_assemble(call, flag_value(call, "spec"), resume, err);
    AUTO_JSON json_t *command = NULL;
    AUTO_CLOSE int events = -1;
    if (!spec || apply_entry_point(flag_value(call, "entrypoint"), spec, err) ||
        (call->guest_command && !(command = guest_arguments(call, err))) ||
        open_events(flag_value(call, "events"), &events, err))
        return -1;
    struct tree_plan plan = {.spec = spec,
                             .resume = resume,
                             .command = command,
                             .user = flag_value(call, "user"),
                             .directory = flag_value(call, "cwd"),
                             .on_terminal = flag_given(call, "tty"),
                             .take_over = flag_given(call, "take-over"),
                             .recover = flag_given(call, "recover"),
                             .detached = detached,
                             .events = events,
                             .ready = on_ready,
                             .context = &listeners};
    return detached ? run_detached(&plan, &listeners, err) : tree_run(&plan);
}

static int run(struct invocation *call, struct error *err)
{
    if (flag_given(call, "image") + flag_given(call, "from") + flag_given(call, "resume") > 1)
        return cli_bad_usage(err, "give only one of --image, --from and --resume");
    if (flag_given(call, "resume") && flag_given(call, "name"))
        return cli_bad_usage(err, "a resumed session keeps its name");
    if (flag_given(call, "detach") && (flag_given(call, "tty") || flag_given(call, "interactive")))
        return cli_bad_usage(err, "a detached command has no input; use `carrel exec -it` on it");
    if (guest_check_flags(call, err))
        return -1;
    return start(call, flag_value(call, "resume"), flag_given(call, "detach"), err);
}

static int resume(struct invocation *call, struct error *err)
{
    const char *id = call->arguments[0];
    AUTO_CLIENT struct client client = CLIENT_NONE;
    if (client_open(&client, &call->store, id, err)) {
        int result = errno == ENOENT ? start(call, id, true, err) : -1;
        return MIN(result, 1);
    }
    if (flag_given(call, "spec"))
        return error_set(
            err, "session '%s' is not suspended, so its spec cannot change; suspend it first", id);
    AUTO_JSON json_t *result =
        client_send(&client, "resume", NULL, NULL, err) ? NULL : client_receive(&client, err);
    return result && puts(id) >= 0 ? 0 : -1;
}

static int check(struct invocation *call, struct error *err)
{
    AUTO_JSON json_t *spec = spec_assemble(call, call->arguments[0], NULL, err);
    if (!spec)
        return CLI_BAD_USAGE;
    struct page_spec pages = page_spec_from(spec);
    AUTO_BUFFER struct buffer summary = {0};
    int failed = trust_summarise(&pages, &summary, err);
    page_spec_free(&pages);
    if (failed)
        return CLI_BAD_USAGE;
    if (flag_given(call, "json"))
        print_json(spec);
    else
        printf("%sok\n", buffer_text(&summary));
    return 0;
}

#define RECOVER_FLAG                                                                \
    {                                                                               \
        "recover", NULL, "resume after a crash, although some work may be repeated" \
    }

static const struct flag run_flags[] = {
    {"spec", "FILE", "a JSON spec, or - for standard input; a flag overrides its key"},
    {"name", "ID", "the session's id (default: a random one)"},
    {"image", "IMAGE", "boot this image (default: base)"},
    {"from", "SNAPSHOT", "start from this snapshot"},
    {"resume", "ID", "wake this suspended session"},
    {"take-over", NULL, "resume it although the store says that another host, now gone, has it"},
    RECOVER_FLAG,
    {"kernel", "FILE", "boot this vmlinux or bzImage, or on arm64 this Image"},
    {"cpus", "N", "1 to 8 (default: 1)"},
    {"memory", "SIZE", "64M to 16G (default: 512M, or 1G for the browser image)"},
    {"root-disk", "SIZE", "keep what it writes to its root on a disk, and not in its memory"},
    {"cpu-baseline", "LEVEL", "x86-64-v1 to x86-64-v4: only those CPU features (default: host)"},
    {"early-console", NULL, "print all of the kernel's messages to stderr while it boots"},
    {"allow", "HOST[:PORT]", "let the guest reach this host; may be repeated"},
    {"env", "NAME=VALUE", "or -e: set a variable for every command; may be repeated"},
    {"entrypoint", "PROGRAM", "in place of the image's entry point and command; '' for none"},
    GUEST_COMMAND_FLAGS,
    {"timeout", "DURATION", "end the fork tree after this long, such as 10m"},
    {"idle-after", "DURATION", "give up the VM's memory after this long without a request"},
    {"on-exit", "destroy|suspend", "what becomes of it when it ends (default: destroy)"},
    {"ready-fd", "N", "write the id to this descriptor, and close it, once it serves requests"},
    {"events", "FILE", "append a JSON line for each start, fork, sleep and end"},
    {"detach", NULL, "print the id and return once the session serves requests"},
    {0},
};

const struct command run_commands[] = {
    {
        .name = "run",
        .usage = "[OPTION]... [-- CMD...]",
        .summary = "Start a session, and stay until it and its forks have ended",
        .details =
            "Exits with CMD's status; 124 on a timeout, 125 if Carrel failed, 126 or 127 if\n"
            "CMD could not be run. CMD follows the image's entry point, if that has one.\n"
            "With no CMD, and none in the image, the session runs until it is stopped.",
        .flags = run_flags,
        .runs_command = true,
        .run = run,
    },
    {
        .name = "resume",
        .usage = "ID [OPTION]...",
        .summary = "Wake a suspended, idle or paused session",
        .flags =
            (const struct flag[]){{"spec", "FILE", "replaces the spec that it was suspended with"},
                                  RECOVER_FLAG,
                                  {0}},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = resume,
    },
    {
        .name = "spec check",
        .usage = "FILE",
        .summary = "Check a spec without running it, and say what each origin will show",
        .flags = (const struct flag[]){{"json", NULL, "print the spec as Carrel reads it"}, {0}},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = check,
    },
    {0},
};
