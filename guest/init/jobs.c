#include "guest/init/jobs.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/process.h"
#include "vmm/protocol/guest_messages.h"

struct output {
    struct job *job;
    int fd;
    struct watch *watch;
    struct buffer kept; /* from offset `taken` on */
    uint64_t taken, sent;
};

struct job {
    struct jobs *jobs;
    uint32_t id;
    pid_t pid; /* 0 once it has exited */
    uint32_t status;
    bool attached, exit_sent;
    struct output outputs[2];
    int input_fd;
    struct watch *input_watch;
    struct buffer input; /* from offset `input_taken` on */
    uint64_t input_taken;
    bool input_ended;
    LIST_ENTRY(job) link;
};

static void tell(const struct job *job, uint16_t type, const void *data, size_t length)
{
    if (job->attached)
        channel_send_data(job->jobs->host, type, job->id, data, length);
}

static void close_watched(int *fd, struct watch **watch)
{
    watch_free(*watch);
    *watch = NULL;
    fd_close(fd);
}

/* Sends what the window allows, and the status once there is nothing left to send. */
static void send_output(struct job *job)
{
    bool all_sent = true;
    for (int i = 0; i < 2; i++) {
        struct output *out = &job->outputs[i];
        size_t sendable = MIN(out->kept.length, GUEST_WINDOW);
        while (job->attached && out->sent - out->taken < sendable) {
            size_t at = out->sent - out->taken;
            size_t length = MIN(sendable - at, GUEST_CHUNK);
            tell(job, GUEST_STDOUT + i, out->kept.data + at, length);
            out->sent += length;
        }
        all_sent &= out->sent - out->taken == out->kept.length;
        if (out->watch)
            watch_set(out->watch, out->kept.length < GUEST_WINDOW ? EPOLLIN : 0);
    }
    if (!job->pid && all_sent && job->attached && !job->exit_sent) {
        tell(job, GUEST_EXITED, &job->status, sizeof(job->status));
        job->exit_sent = true;
    }
}

static void on_output(void *context, UNUSED uint32_t events)
{
    struct output *out = context;
    ssize_t got = buffer_read(&out->kept, out->fd, GUEST_CHUNK);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        close_watched(&out->fd, &out->watch);
    send_output(out->job);
}

static void feed_input(void *context, UNUSED uint32_t events)
{
    struct job *job = context;
    size_t before = job->input.length;
    if (job->input_fd >= 0 && before > 0 && buffer_write(&job->input, job->input_fd) < 0 &&
        errno != EAGAIN)
        close_watched(&job->input_fd, &job->input_watch);
    if (job->input.length < before) {
        job->input_taken += before - job->input.length;
        tell(job, GUEST_INPUT_TAKEN, &job->input_taken, sizeof(job->input_taken));
    }
    if (job->input_ended && job->input.length == 0)
        close_watched(&job->input_fd, &job->input_watch);
    if (job->input_watch)
        watch_set(job->input_watch, job->input.length > 0 ? EPOLLOUT : 0);
}

/* A pipe that a process left in the background still writes to. Closing it would kill the writer.
 */
struct leftover {
    int fd;
    struct watch *watch;
};

static void on_leftover(void *context, UNUSED uint32_t events)
{
    struct leftover *leftover = context;
    char ignored[16 * KIB];
    ssize_t got = read(leftover->fd, ignored, sizeof(ignored));
    if (got > 0 || (got < 0 && errno == EAGAIN))
        return;
    close_watched(&leftover->fd, &leftover->watch);
    free(leftover);
}

/* A job's output ends with its process: what is in the pipe now is the last of it. */
static void finish_output(struct output *out)
{
    int waiting = 0;
    if (out->fd < 0)
        return;
    if (ioctl(out->fd, FIONREAD, &waiting) == 0 && waiting > 0)
        buffer_read(&out->kept, out->fd, (size_t)waiting);
    struct leftover *leftover = NEW(struct leftover);
    leftover->fd = fd_take(&out->fd);
    close_watched(&out->fd, &out->watch);
    leftover->watch = watch_new(out->job->jobs->loop, leftover->fd, EPOLLIN, on_leftover, leftover);
}

static void job_free(struct job *job)
{
    LIST_REMOVE(job, link);
    job->jobs->count--;
    for (int i = 0; i < 2; i++) {
        close_watched(&job->outputs[i].fd, &job->outputs[i].watch);
        buffer_free(&job->outputs[i].kept);
    }
    close_watched(&job->input_fd, &job->input_watch);
    buffer_free(&job->input);
    free(job);
}

/* Fills `strings` with the directory, the arguments, NULL, the variables, NULL. */
static bool split_command(const struct message *message, struct guest_exec *counts, char **strings)
{
    const char *at = message->data;
    const char *end = at + message->length;
    if (message->length < sizeof(*counts) || end[-1] != '\0')
        return false;
    memcpy(counts, at, sizeof(*counts));
    at += sizeof(*counts);
    uint64_t total = (uint64_t)counts->argument_count + counts->variable_count;
    if (counts->argument_count == 0 || total > GUEST_MAX_STRINGS)
        return false;
    for (size_t i = 0; i <= total; i++, at += strlen(at) + 1) {
        if (at >= end)
            return false;
        strings[i + (i > counts->argument_count)] = (char *)at;
    }
    return true;
}

static int make_pipe(int *ours, int *theirs, bool we_read)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return -1;
    *ours = ends[!we_read];
    *theirs = ends[we_read];
    return fcntl(*ours, F_SETFL, O_NONBLOCK);
}

/* Returns 0 or an errno. */
static int spawn(struct job *job, const struct message *message)
{
    struct guest_exec counts;
    AUTO_FREE char **strings = alloc_zeroed(GUEST_MAX_STRINGS + 3, sizeof(char *));
    if (!split_command(message, &counts, strings))
        return EINVAL;
    char **variables = strings + counts.argument_count + 2;
    AUTO_CLOSE int in = -1;
    AUTO_CLOSE int out = -1;
    AUTO_CLOSE int errors = -1;
    if (make_pipe(&job->input_fd, &in, false) || make_pipe(&job->outputs[0].fd, &out, true) ||
        make_pipe(&job->outputs[1].fd, &errors, true))
        return errno;
    if (chdir(strings[0]))
        return ENOTDIR;

    /* The program is looked for in the job's own PATH. */
    char **own = environ;
    environ = variables;
    struct error ignored;
    struct process_plan plan = {.path = strings[1],
                                .argv = strings + 1,
                                .envp = variables,
                                .fds = (int[]){in, out, errors},
                                .fd_count = 3};
    job->pid = process_spawn(&plan, &ignored);
    int failure = job->pid < 0 ? errno : 0;
    environ = own;
    return chdir("/") ? errno : failure;
}

static void start(struct jobs *jobs, const struct message *message)
{
    struct job *job = NEW(struct job);
    *job = (struct job){.jobs = jobs,
                        .id = message->id,
                        .attached = true,
                        .outputs = {{.job = job, .fd = -1}, {.job = job, .fd = -1}},
                        .input_fd = -1};
    LIST_INSERT_HEAD(&jobs->all, job, link);
    uint32_t failure = ++jobs->count > GUEST_MAX_JOBS ? EAGAIN : (uint32_t)spawn(job, message);
    if (failure) {
        tell(job, GUEST_NOT_RUN, &failure, sizeof(failure));
        job_free(job);
        return;
    }
    job->input_watch = watch_new(jobs->loop, job->input_fd, 0, feed_input, job);
    for (struct output *out = job->outputs; out < job->outputs + 2; out++)
        out->watch = watch_new(jobs->loop, out->fd, EPOLLIN, on_output, out);
}

static void attach(struct job *job, const struct guest_offsets *wanted)
{
    struct guest_attached reply = {.input_received = job->input_taken + job->input.length,
                                   .input_taken = job->input_taken};
    for (int i = 0; i < 2; i++) {
        struct output *out = &job->outputs[i];
        out->sent = MIN(MAX(wanted->output[i], out->taken), out->taken + out->kept.length);
        reply.from.output[i] = out->sent;
    }
    job->attached = true;
    job->exit_sent = false;
    tell(job, GUEST_ATTACHED, &reply, sizeof(reply));
    send_output(job);
}

static void drop_taken(struct job *job, const struct guest_offsets *taken)
{
    for (int i = 0; i < 2; i++) {
        struct output *out = &job->outputs[i];
        uint64_t offset = MIN(MAX(taken->output[i], out->taken), out->sent);
        buffer_consume(&out->kept, offset - out->taken);
        out->taken = offset;
    }
    send_output(job);
}

static void signal_job(const struct job *job, int number)
{
    if (job->pid && kill(-job->pid, number))
        kill(job->pid, number);
}

void jobs_handle(struct jobs *jobs, const struct message *message)
{
    struct job *job = LIST_FIRST(&jobs->all);
    while (job && job->id != message->id)
        job = LIST_NEXT(job, link);
    struct guest_offsets offsets;
    uint32_t number;

    if (!job) {
        if (message->type == GUEST_EXEC)
            start(jobs, message);
    } else if (message->type == GUEST_INPUT) {
        job->input_ended |= message->length == 0;
        buffer_append(&job->input, message->data, message->length);
        feed_input(job, 0);
    } else if (message->type == GUEST_ATTACH && message_copy(message, &offsets, sizeof(offsets))) {
        attach(job, &offsets);
    } else if (message->type == GUEST_OUTPUT_TAKEN &&
               message_copy(message, &offsets, sizeof(offsets))) {
        drop_taken(job, &offsets);
    } else if (message->type == GUEST_SIGNAL && message_copy(message, &number, sizeof(number))) {
        signal_job(job, (int)number);
    } else if (message->type == GUEST_FORGET) {
        signal_job(job, SIGKILL);
        job_free(job);
    }
}

void jobs_set_host(struct jobs *jobs, struct channel *host)
{
    struct job *job;
    jobs->host = host;
    LIST_FOREACH(job, &jobs->all, link)
        job->attached = false;
}

void jobs_list(const struct jobs *jobs, struct buffer *out)
{
    const struct job *job;
    LIST_FOREACH(job, &jobs->all, link)
        buffer_append(out, &job->id, sizeof(job->id));
}

void jobs_reaped(struct jobs *jobs, pid_t pid, int status)
{
    struct job *job = LIST_FIRST(&jobs->all);
    while (job && job->pid != pid)
        job = LIST_NEXT(job, link);
    if (!job)
        return;
    job->pid = 0;
    job->status = (uint32_t)(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    finish_output(&job->outputs[0]);
    finish_output(&job->outputs[1]);
    send_output(job);
}
