#include "host/cli/commands/bench_trial.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/directory.h"
#include "base/file.h"
#include "base/install.h"
#include "base/process.h"
#include "host/cli/client.h"
#include "host/state/shared_builds.h"

#define PARENT "parent"
#define TEMPLATE "template"
#define POLL_US 10000

/* Runs `carrel` itself, with the bench's state directory. */
static pid_t start_carrel(struct bench *bench, const char *const *argv, int output,
                          struct error *err)
{
    const char *scale = getenv("CARREL_TIME_SCALE");
    AUTO_FREE char *scale_variable = alloc_format("CARREL_TIME_SCALE=%s", scale ? scale : "1");
    AUTO_FREE char *assets = install_path(INSTALL_ASSETS, NULL);
    AUTO_FREE char *assets_variable = alloc_format("CARREL_ASSETS=%s", assets);
    const char *device = getenv("CARREL_KVM_DEVICE");
    AUTO_FREE char *device_variable = alloc_format("CARREL_KVM_DEVICE=%s", device ? device : "");
    char *variables[] = {bench->home_variable, scale_variable, assets_variable, device_variable,
                         NULL};
    if (ftruncate(bench->stderr_file, 0) || lseek(bench->stderr_file, 0, SEEK_SET))
        return error_errno(err, "cannot empty a temporary file");
    struct process_plan plan = {.path = "/proc/self/exe",
                                .argv = (char *const *)argv,
                                .envp = variables,
                                .fds = (int[]){-1, output, bench->stderr_file},
                                .fd_count = 3};
    return process_spawn(&plan, err);
}

/* Passes on the last line that a supervisor wrote to its stderr. Those before may be mere notes. */
static int report_last_error(const struct bench *bench, struct error *err)
{
    static const char prefix[] = "carrel: ";
    char text[2 * sizeof(err->text)] = "";
    off_t end = lseek(bench->stderr_file, 0, SEEK_END);
    off_t start = MAX(end - (off_t)sizeof(text), 0);
    if (end <= 0 ||
        fd_read_at(bench->stderr_file, text, (size_t)(end - start - 1), (uint64_t)start))
        return error_set(err, "a session ended without a reply");
    const char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    return error_set(err, "%s", line + (strstr(line, prefix) == line ? strlen(prefix) : 0));
}

static int time_run(struct bench *bench, const char *const *argv, struct sample *sample,
                    struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return error_errno(err, "cannot make a pipe");
    AUTO_CLOSE int output = ends[0];
    uint64_t start = clock_monotonic_ns();
    pid_t pid = start_carrel(bench, argv, ends[1], err);
    close(ends[1]);
    if (pid < 0)
        return -1;
    bool replied = read(output, &(char){0}, 1) == 1;
    sample->reply_ns = clock_monotonic_ns() - start;
    int status = -1;
    waitpid(pid, &status, 0);
    return replied && status == 0 ? 0 : report_last_error(bench, err);
}

static int call_session(struct bench *bench, const char *id, const char *method, json_t *params,
                        struct error *err)
{
    AUTO_JSON json_t *result = client_call(&bench->store, id, method, params, err);
    return result ? 0 : -1;
}

static int await_echo(struct bench *bench, const char *id, struct error *err)
{
    AUTO_JSON json_t *result =
        client_call(&bench->store, id, "exec", json_pack("{s[s]}", "argv", "echo"), err);
    if (result && strcmp(json_text_at(result, "stdout", ""), "\n") != 0)
        return error_set(err, "%s", json_text_at(result, "error", "'echo' failed in the guest"));
    return result ? 0 : -1;
}

static void stop_parent(struct bench *bench)
{
    if (bench->parent > 0 && kill(bench->parent, SIGTERM) == 0)
        waitpid(bench->parent, NULL, 0);
    bench->parent = 0;
}

/* Not detached, so that it cannot outlive the bench. */
static int start_parent(struct bench *bench, const char *const *argv, struct error *err)
{
    pid_t pid = start_carrel(bench, argv, -1, err);
    if (pid < 0)
        return -1;
    AUTO_CLIENT struct client client = CLIENT_NONE;
    while (client_open(&client, &bench->store, PARENT, err)) {
        if (waitpid(pid, NULL, WNOHANG) != 0)
            return report_last_error(bench, err);
        usleep(POLL_US);
    }
    bench->parent = pid;
    if (await_echo(bench, PARENT, err) == 0)
        return 0;
    stop_parent(bench);
    return lseek(bench->stderr_file, 0, SEEK_END) > 0 ? report_last_error(bench, err) : -1;
}

static int measure_boot(struct bench *bench, struct sample *sample, struct error *err)
{
    const char *argv[] = {"carrel",   "run",         "--image", bench->image, "--cpus", bench->cpus,
                          "--memory", bench->memory, "--",      "echo",       NULL};
    return time_run(bench, argv, sample, err);
}

static int prepare_restore(struct bench *bench, struct error *err)
{
    const char *argv[] = {"carrel",   "run",         "--image", bench->image, "--cpus", bench->cpus,
                          "--memory", bench->memory, "--name",  PARENT,       NULL};
    if (start_parent(bench, argv, err) ||
        call_session(bench, PARENT, "snapshot.create", json_pack("{ss}", "name", TEMPLATE), err))
        return -1;
    stop_parent(bench);
    return 0;
}

static int measure_restore(struct bench *bench, struct sample *sample, struct error *err)
{
    const char *argv[] = {"carrel", "run", "--from", TEMPLATE, "--", "echo", NULL};
    return time_run(bench, argv, sample, err);
}

/* The parent is a restored session, as most are. A booted one has huge pages, which fork faster. */
static int prepare_fork(struct bench *bench, struct error *err)
{
    const char *argv[] = {"carrel", "run", "--from", TEMPLATE, "--name", PARENT, NULL};
    return prepare_restore(bench, err) ? -1 : start_parent(bench, argv, err);
}

static int measure_fork(struct bench *bench, struct sample *sample, struct error *err)
{
    uint64_t start = clock_monotonic_ns();
    AUTO_JSON json_t *result = client_call(&bench->store, PARENT, "fork", NULL, err);
    const char *child = json_string_value(json_array_get(json_object_get(result, "ids"), 0));
    if (!result || await_echo(bench, child, err))
        return -1;
    sample->reply_ns = clock_monotonic_ns() - start;
    sample->stall_ns = (uint64_t)json_integer_at(result, "stall_ns", 0);
    return call_session(bench, child, "stop", NULL, err);
}

const struct trial *trial_find(const char *name)
{
    static const struct trial trials[] = {
        {"boot", "process start to the guest's first reply", false, NULL, measure_boot},
        {"restore", "process start to the guest's first reply", false, prepare_restore,
         measure_restore},
        {"fork", "request to the fork's first reply", true, prepare_fork, measure_fork},
    };
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        if (strcmp(trials[i].name, name) == 0)
            return &trials[i];
    }
    return NULL;
}

void bench_log_boot(struct bench *bench, struct buffer *log)
{
    const char *argv[] = {"carrel",          "run",         "--image", bench->image,
                          "--memory",        bench->memory, "--cpus",  bench->cpus,
                          "--early-console", "--",          "echo",    NULL};
    struct error why;
    bool failed = time_run(bench, argv, &(struct sample){0}, &why);
    lseek(bench->stderr_file, 0, SEEK_SET);
    fd_read_all(bench->stderr_file, MIB, log);
    if (failed && log->length == 0)
        buffer_format(log, "%s\n", why.text);
}

int bench_open(struct bench *bench, const struct store *store, struct error *err)
{
    bench->store = (struct store){.tenant = "default"};
    bench->stderr_file = memfd_create("stderr", MFD_CLOEXEC);
    if (bench->stderr_file < 0)
        return error_errno(err, "cannot make a temporary file");
    AUTO_CLOSE int outer = directory_make(AT_FDCWD, store->home, err);
    if (outer < 0)
        return -1;
    AUTO_FREE char *home = alloc_format("%s/bench-XXXXXX", store->home);
    if (!mkdtemp(home))
        return error_errno(err, "cannot make a directory in '%s'", store->home);
    bench->store.home = alloc_text(home);
    bench->home_variable = alloc_format("CARREL_HOME=%s", home);
    return 0;
}

void bench_close(struct bench *bench)
{
    stop_parent(bench);
    if (bench->store.home) {
        tree_remove(AT_FDCWD, bench->store.home, &(struct error){0});
        shared_builds_forget_user(&bench->store);
    }
    store_close(&bench->store);
    free(bench->home_variable);
    fd_close(&bench->stderr_file);
}
