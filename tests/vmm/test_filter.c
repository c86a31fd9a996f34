/* Each call is made by a child under the VMM's own filter. Its arguments point at nothing, or at
 * the child itself, so it does no harm if the filter lets it through. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "vmm/filter.h"
#include "vmm/fork_server.h"

struct call {
    const char *name;
    long number, arguments[3];
};

/* clang-format off */
#define CALL(call, ...) {#call "(" #__VA_ARGS__ ")", SYS_##call, {__VA_ARGS__}}
/* clang-format on */

static const struct call forbidden[] = {
#ifdef __x86_64__
    CALL(open, 0),
    CALL(ioctl, -1, KVM_CREATE_DEVICE),
#endif
    CALL(openat, -1),
    CALL(openat2, -1),
    CALL(newfstatat, -1),
    CALL(unlinkat, -1),
    CALL(socket, -1),
    CALL(socketpair, -1),
    CALL(connect, -1),
    CALL(execve, 0),
    CALL(execveat, -1),
    CALL(ptrace, -1),
    CALL(process_vm_readv, -1),
    CALL(process_vm_writev, -1),
    CALL(kill, INT32_MAX, 0),
    CALL(tkill, -1),
    CALL(tgkill, -1),
    CALL(rt_sigqueueinfo, INT32_MAX),
    CALL(rt_tgsigqueueinfo, -1),
    CALL(pidfd_open, -1),
    CALL(pidfd_send_signal, -1),
    CALL(fcntl, -1, F_SETOWN),
    CALL(ioctl, -1, TIOCSTI),
    CALL(ioctl, -1, KVM_SET_GUEST_DEBUG),
    CALL(prctl, PR_SET_DUMPABLE, 0),
    CALL(mprotect, 0, 0, PROT_EXEC),
    CALL(clone, CLONE_NEWUSER | CLONE_FS),
    CALL(io_uring_setup, 0),
    CALL(prlimit64, INT32_MAX),
};

/* Without the sanitizers' hooks, which make calls of their own. */
static void leave(int status)
{
    syscall(SYS_exit_group, status);
}

/* The wait status of the process that makes `call`: a confined one, or its live fork. */
static int outcome(const struct call *call, bool after_fork)
{
    if (fork() == 0) {
        struct error err;
        if (filter_confine(&err))
            leave(EXIT_FAILURE);
        if (after_fork && fork_sibling(&err) != 0)
            leave(EXIT_SUCCESS);
        long result = syscall(call->number, call->arguments[0], call->arguments[1],
                              call->arguments[2], 0L, 0L, 0L);
        leave(result < 0 ? errno : EXIT_SUCCESS);
    }
    int worst = 0;
    for (int children = after_fork ? 2 : 1; children > 0; children--) {
        int status;
        cr_assert_gt(wait(&status), 0, "a fork is its parent's sibling");
        worst = MAX(worst, status);
    }
    return worst;
}

static void expect_all_fatal(bool after_fork)
{
    for (size_t i = 0; i < COUNT_OF(forbidden); i++) {
        int status = outcome(&forbidden[i], after_fork);
        cr_expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS, "%s", forbidden[i].name);
    }
}

Test(filter, a_vmm_cannot_open_connect_signal_or_trace)
{
    expect_all_fatal(false);
}

Test(filter, a_vmms_fork_cannot_open_connect_signal_or_trace)
{
    expect_all_fatal(true);
}

Test(filter, what_a_vmm_needs_reaches_the_kernel)
{
    const struct call run = CALL(ioctl, -1, KVM_RUN);
    cr_assert_eq(outcome(&run, false), W_EXITCODE(EBADF, 0));
    cr_assert_eq(outcome(&run, true), W_EXITCODE(EBADF, 0));
}

Test(filter, clone3_seems_not_to_exist)
{
    const struct call clone3 = CALL(clone3, 0);
    cr_assert_eq(outcome(&clone3, false), W_EXITCODE(ENOSYS, 0));
}
