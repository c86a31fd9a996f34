#include "host/gateway/sandbox.h"

#include <linux/sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/confine.h"
#include "base/file.h"

static const struct syscall_rule rules[] = {
    /* Threads. */
    {.number = SYS_clone, .argument = 0, .mask = CLONE_THREAD, .value = CLONE_THREAD},
    /* A filter cannot see clone3's flags, and the C library falls back to clone on ENOSYS. */
    {.number = SYS_clone3, .error = ENOSYS},
    {.number = SYS_getpid},
    {.number = SYS_gettid},
    {.number = SYS_rseq},
    {.number = SYS_rt_sigaction},
    {.number = SYS_sched_getaffinity},
    {.number = SYS_sched_yield},
    {.number = SYS_set_robust_list},
    {.number = SYS_sigaltstack},
    {.number = SYS_eventfd2},
    /* Connections and DNS. */
    {.number = SYS_socket, .argument = 0, .mask = ~0U, .value = AF_INET},
    {.number = SYS_socket, .argument = 0, .mask = ~0U, .value = AF_INET6},
    {.number = SYS_connect},
    {.number = SYS_getpeername},
    {.number = SYS_getsockname},
    {.number = SYS_getsockopt},
    {.number = SYS_setsockopt},
    {.number = SYS_ioctl, .argument = 1, .mask = ~0U, .value = FIONREAD},
    {.number = SYS_ioctl, .argument = 1, .mask = ~0U, .value = SIOCGIFCONF},
    {.number = SYS_recvfrom},
    {.number = SYS_sendto},
    {.number = SYS_shutdown},
    /* Where the kernel's vDSO does not serve them. */
    {.number = SYS_gettimeofday},
#ifdef SYS_time
    {.number = SYS_time},
#endif
};

int sandbox_enter(struct error *err)
{
    fd_raise_limit(); /* each connection takes two */
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0))
        return error_errno(err, "cannot hide the gateway's memory from other processes");
    if (confine_privileges(err) || confine_files(NULL, err) ||
        confine_syscalls(rules, COUNT_OF(rules), CONFINE_EPERM, err))
        return -1;
    return 0;
}
