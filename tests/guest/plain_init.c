/* carrel-init's jobs as a plain process, for the stand-in VMM: it takes the supervisor's
 * connections from the listener on its standard input, and runs their commands on the host. */
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "guest/init/jobs.h"
#include "guest/init/messages.h"

struct init {
    struct jobs jobs;
    int signals;
};

static void on_message(void *context, struct message *message)
{
    struct init *init = context;
    if (message->type == GUEST_WAKE)
        jobs_confirm_wake(&init->jobs, message->id);
    else if (message->type == GUEST_WARM_UP)
        channel_send_data(init->jobs.host, GUEST_DONE, message->id, &(int){0}, sizeof(int));
    else
        jobs_handle(&init->jobs, message);
}

static void on_closed(void *context, UNUSED const char *why)
{
    struct init *init = context;
    channel_free(init->jobs.host);
    jobs_set_host(&init->jobs, NULL);
}

static void on_connection(void *context, UNUSED uint32_t events)
{
    static const struct channel_ops ops = {.message = on_message, .closed = on_closed};
    struct init *init = context;
    int fd = accept4(STDIN_FILENO, NULL, NULL, SOCK_CLOEXEC);
    on_closed(init, NULL);
    jobs_set_host(&init->jobs, channel_new(init->jobs.loop, fd, GUEST_MAX_COMMAND, &ops, init));
}

static void on_child(void *context, UNUSED uint32_t events)
{
    struct init *init = context;
    struct signalfd_siginfo ignored;
    UNUSED ssize_t got = read(init->signals, &ignored, sizeof(ignored));
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        jobs_reaped(&init->jobs, pid, status);
}

int main(void)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    /* Jobs would inherit what a test runner in the background ignores. */
    signal(SIGINT, SIG_DFL);
    signal(SIGQUIT, SIG_DFL);
    signal(SIGHUP, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    struct error ignored;
    struct init init = {.jobs.loop = loop_new(&ignored),
                        .signals = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK)};
    watch_new(init.jobs.loop, STDIN_FILENO, EPOLLIN, on_connection, &init);
    watch_new(init.jobs.loop, init.signals, EPOLLIN, on_child, &init);
    for (;;)
        loop_run_once(init.jobs.loop, -1);
}
