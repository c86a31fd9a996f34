/* carrel-init: PID 1 of every guest. The supervisor also runs it as a job, with a subcommand such
 * as `pack` or `trust`. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>

#include <linux/vm_sockets.h>

#include "base/archive.h"
#include "base/log.h"
#include "guest/init/drivers.h"
#include "guest/init/jobs.h"
#include "guest/init/name.h"
#include "guest/init/network.h"
#include "guest/init/page_service.h"
#include "guest/init/root.h"
#include "guest/init/trust.h"
#include "guest/init/upgrade.h"
#include "guest/init/wake.h"
#include "guest/init/wipe.h"

/* A host that is making a hundred forks can take longer than the default of two seconds. */
#define CONNECT_TIMEOUT_SECONDS 60
#define RECONNECT_MS 10
/* The limits on descriptors that every job inherits. */
#define SOFT_DESCRIPTOR_LIMIT 8192
#define HARD_DESCRIPTOR_LIMIT 65536

struct init {
    struct loop *loop;
    struct jobs jobs;
    struct page_service page;
    int random, signals;
    bool has_woken, failed;
    struct error failure;
};

/* Reading a browser's mappings would take longer than the rest of a wake, so they are skipped.
 * carrel-page makes sure that no process in its session has a mapping to wipe. */
static int wipe_programs(struct init *init)
{
    bool alone = waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) && errno == ECHILD;
    return alone ? 0 : wipe_all(init->page.pid, &init->failure);
}

static void wake_up(struct init *init, const struct message *message)
{
    struct guest_wake wake;
    struct error err;
    /* A guest that cannot reseed must not serve anyone. */
    init->failed = !message_copy(message, &wake, sizeof(wake))
                       ? error_set(&init->failure, "the wake message is malformed")
                       : wake_apply(init->random, &wake, &init->failure) || wipe_programs(init);
    if (init->failed)
        return;
    if (init->has_woken && network_abort_connections(&err))
        log_line("%s", err.text);
    init->has_woken = true;
    jobs_confirm_wake(&init->jobs, message->id);
}

/* A failure is only logged: a guest whose memory is full must still wake, to have files removed. */
static void take_name(const char *id, size_t length)
{
    struct error err;
    if (name_session(id, length, &err))
        log_line("%s", err.text);
}

static int mount_volume(const struct message *message)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%.*s", (int)message->length, (const char *)message->data);
    return root_mount_volume(message->id, path);
}

static void on_message(void *context, struct message *message)
{
    struct init *init = context;
    if (message->type == GUEST_WAKE) {
        wake_up(init, message);
    } else if (message->type == GUEST_NAME) {
        take_name((const char *)message->data, message->length);
    } else if (message->type == GUEST_MOUNT || message->type == GUEST_SHUT_DOWN) {
        int result = message->type == GUEST_MOUNT ? mount_volume(message) : root_shut_down();
        channel_send_data(init->jobs.host, GUEST_DONE, message->id, &result, sizeof(result));
    } else if (message->type == GUEST_WARM_UP) {
        trust_prepare();
        channel_send_data(init->jobs.host, GUEST_DONE, message->id, &(int){0}, sizeof(int));
    } else {
        jobs_handle(&init->jobs, message);
    }
}

static void on_closed(void *context, UNUSED const char *why)
{
    struct init *init = context;
    channel_free(init->jobs.host);
    jobs_set_host(&init->jobs, NULL);
}

static void connect_to_host(struct init *init)
{
    static const struct channel_ops ops = {.message = on_message, .closed = on_closed};
    struct sockaddr_vm host = {
        .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_HOST, .svm_port = GUEST_PORT_INIT};
    AUTO_CLOSE int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT,
               &(struct timeval){.tv_sec = CONNECT_TIMEOUT_SECONDS}, sizeof(struct timeval));
    if (fd >= 0 && connect(fd, (struct sockaddr *)&host, sizeof(host)) == 0)
        jobs_set_host(&init->jobs,
                      channel_new(init->loop, fd_take(&fd), GUEST_MAX_COMMAND, &ops, init));
    else if (!init->has_woken)
        init->failed = drivers_check(&init->failure);
}

static void on_child(void *context, UNUSED uint32_t events)
{
    struct init *init = context;
    struct signalfd_siginfo ignored;
    UNUSED ssize_t got = read(init->signals, &ignored, sizeof(ignored));
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        jobs_reaped(&init->jobs, pid, status);
        page_service_reaped(&init->page, pid);
    }
}

static int start(struct init *init, struct error *err)
{
    if (drivers_load(err))
        return -1;
    if (root_enter(err) || network_configure(err) || !(init->loop = loop_new(err)) ||
        page_service_start(&init->page, init->loop, err)) {
        drivers_check(err);
        return -1;
    }
    init->jobs.loop = init->loop;

    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    signal(SIGPIPE, SIG_IGN);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){SOFT_DESCRIPTOR_LIMIT, HARD_DESCRIPTOR_LIMIT});
    init->signals = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
    init->random = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    if (init->signals < 0 || init->random < 0)
        return error_errno(err, "cannot start");
    watch_new(init->loop, init->signals, EPOLLIN, on_child, init);
    return 0;
}

static int be_init(void)
{
    struct init init = {0};
    init.failed = start(&init, &init.failure);
    while (!init.failed) {
        if (!init.jobs.host)
            connect_to_host(&init);
        loop_run_once(init.loop, init.jobs.host ? -1 : RECONNECT_MS);
    }
    log_line("%s", init.failure.text);
    tcdrain(STDERR_FILENO);
    return reboot(RB_AUTOBOOT);
}

/* What the PID 1 of an older guest leaves undone when it wakes. */
static int finish_wake(const char *id, struct error *err)
{
    take_name(id, strlen(id));
    return wipe_all(0, err);
}

int main(int argc, char **argv)
{
    if (getpid() == 1)
        return be_init();

    struct error err;
    int result = 0;
    if (argc == 3 && strcmp(argv[1], "pack") == 0)
        result = archive_pack(argv[2], STDOUT_FILENO, NULL, &err);
    else if (argc == 4 && strcmp(argv[1], "unpack") == 0)
        result = archive_unpack(STDIN_FILENO, argv[2], argv[3], NULL, &err);
    else if (argc == 3 && strcmp(argv[1], "trust") == 0)
        result = trust_replace(argv[2], &err);
    else if (argc == 3 && strcmp(argv[1], "wipe") == 0)
        result = finish_wake(argv[2], &err);
    else if (argc == 3 && strcmp(argv[1], "upgrade") == 0)
        result = finish_wake(argv[2], &err) || upgrade_programs(&err);
    else if (argc == 2 && strcmp(argv[1], "sync") == 0)
        sync();
    else
        result =
            error_set(&err, "usage: carrel-init pack PATH | unpack TO NAME | trust PEM | wipe ID | "
                            "upgrade ID | sync");
    if (result)
        fprintf(stderr, "%s\n", err.text);
    return result ? 1 : 0;
}
