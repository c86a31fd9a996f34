#include "vmm/fork_server.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum clone_fd {
    CLONE_FD_CHANNEL,
    CLONE_FD_CONSOLE,
    CLONE_FD_NETWORK,
    CLONE_FD_LAYERS,
};

pid_t fork_sibling(struct error *err)
{
    pid_t pid = (pid_t)syscall(SYS_clone, CLONE_PARENT | SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid < 0)
        return error_errno(err, "cannot fork the VMM");
    /* If the supervisor has died already, the closed channel ends this process instead. */
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid;
}

static void close_descriptors(struct message *message)
{
    for (size_t i = 0; i < message->fd_count; i++)
        fd_close(&message->fds[i]);
}

static void report_failure(const struct message *request, struct error *why)
{
    struct message reply = {
        .type = VMM_FAILED, .id = request->id, .data = why->text, .length = strlen(why->text)};
    message_send(request->fds[CLONE_FD_CHANNEL], &reply, &(struct error){0});
}

int fork_server_run(int channel, size_t disk_count, struct clone_order *order, struct error *err)
{
    AUTO_CLOSE int requests = channel;
    AUTO_BUFFER struct buffer storage = {0};
    struct message request;
    int received;
    fcntl(requests, F_SETFL, 0);
    while ((received = message_receive(requests, VMM_MAX_MESSAGE, &storage, &request, err)) > 0) {
        struct vmm_clone clone;
        if (request.type != VMM_CLONE || request.fd_count != CLONE_FD_LAYERS + disk_count ||
            !message_copy(&request, &clone, sizeof(clone))) {
            close_descriptors(&request);
            return error_set(err, "the fork server got a malformed request");
        }
        pid_t pid = clone.last ? 0 : fork_sibling(err);
        if (pid == 0) {
            *order = (struct clone_order){.id = request.id,
                                          .channel = request.fds[CLONE_FD_CHANNEL],
                                          .console = request.fds[CLONE_FD_CONSOLE],
                                          .network = request.fds[CLONE_FD_NETWORK],
                                          .paused = clone.paused};
            memcpy(order->layers, &request.fds[CLONE_FD_LAYERS], disk_count * sizeof(int));
            return 1;
        }
        if (pid < 0)
            report_failure(&request, err);
        close_descriptors(&request);
    }
    return received;
}
