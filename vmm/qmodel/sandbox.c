#include "vmm/qmodel/sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/confine.h"
#include "vmm/protocol/schema/spec_qmodel.h"

static const struct syscall_rule endpoint_calls[] = {
    {.number = SYS_socket, .argument = 0, .mask = ~0U, .value = AF_INET},
    {.number = SYS_socket, .argument = 0, .mask = ~0U, .value = AF_INET6},
    /* A datagram pair could be aimed at another socket afterwards; a stream pair cannot. */
    {.number = SYS_socketpair, .argument = 1, .mask = 0xf, .value = SOCK_STREAM},
    {.number = SYS_connect},
    {.number = SYS_getsockname},
    {.number = SYS_getpeername},
    {.number = SYS_getsockopt},
    {.number = SYS_setsockopt},
    {.number = SYS_sendto},
    {.number = SYS_sendmmsg},
    {.number = SYS_recvfrom},
    {.number = SYS_shutdown},
    {.number = SYS_ioctl, .argument = 1, .mask = ~0U, .value = FIONREAD},
    {.number = SYS_fcntl, .argument = 1, .mask = ~0U, .value = F_SETFD},
    {.number = SYS_openat, .argument = 2, .mask = O_ACCMODE | O_CREAT | O_TRUNC, .value = O_RDONLY},
    {.number = SYS_newfstatat},
    {.number = SYS_fstat},
    {.number = SYS_lseek},
    {.number = SYS_getpid},
    {.number = SYS_uname},
    {.number = SYS_pipe2},
    {.number = SYS_eventfd2},
    /* libcurl looks names up on a thread. */
    {.number = SYS_clone, .argument = 0, .mask = CLONE_THREAD, .value = CLONE_THREAD},
    {.number = SYS_clone3, .error = ENOSYS}, /* whose flags a filter cannot see */
    {.number = SYS_rseq},
    {.number = SYS_set_robust_list},
    {.number = SYS_rt_sigaction},
};

int sandbox_enter(const json_t *qmodel, struct error *err)
{
    const char *const readable[] = {
        "/etc/hosts",
        "/etc/resolv.conf",
        "/etc/nsswitch.conf",
        "/etc/host.conf",
        "/etc/gai.conf",
        "/etc/ssl/certs",
        "/etc/pki",
        "/usr/share/ca-certificates",
        json_text_at(qmodel, "ca_file", NULL),
        NULL,
    };
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0))
        return error_errno(err, "cannot hide the key from debuggers");
    if (confine_privileges(err))
        return -1;
    if (qmodel_kind_of(qmodel) == QMODEL_BUILTIN)
        return confine_files(NULL, err) ? -1 : confine_syscalls(NULL, 0, CONFINE_EPERM, err);
    if (confine_files(readable, err))
        return -1;
    return confine_syscalls(endpoint_calls, COUNT_OF(endpoint_calls), CONFINE_EPERM, err);
}
