#include "base/process.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <sanitizer/asan_interface.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    MAX_FDS = 16
};

struct launch {
    const struct process_plan *plan;
    pid_t parent;
    int cgroup; /* the one that it has yet to join, or -1 */
    int failure;
};

static int place_descriptors(const struct process_plan *plan)
{
    /* Copy each to a high number first, since one's source may be another's target number. */
    int moved[MAX_FDS];
    for (size_t i = 0; i < plan->fd_count; i++) {
        int source = plan->fds[i] >= 0 ? plan->fds[i] : open("/dev/null", O_RDWR | O_CLOEXEC);
        moved[i] = source < 0 ? -1 : fcntl(source, F_DUPFD_CLOEXEC, (int)plan->fd_count);
        if (moved[i] < 0)
            return -1;
    }
    for (size_t i = 0; i < plan->fd_count; i++) {
        if (dup2(moved[i], (int)i) < 0)
            return -1;
    }
    return close_range((unsigned)plan->fd_count, ~0U, 0);
}

static int join_cgroup(int folder)
{
    AUTO_CLOSE int fd = folder >= 0 ? openat(folder, "cgroup.procs", O_WRONLY | O_CLOEXEC) : -1;
    return folder >= 0 && (fd < 0 || write(fd, "0", 1) != 1) ? -1 : 0;
}

static int bound_tasks(void)
{
    struct rlimit tasks;
    if (getrlimit(RLIMIT_NPROC, &tasks))
        return -1;
    tasks.rlim_cur = tasks.rlim_max = MIN(tasks.rlim_cur, PROCESS_MAX_TASKS);
    return setrlimit(RLIMIT_NPROC, &tasks);
}

/* Raw system calls, because the C library's wrappers would change the parent's threads too. */
static int become_user(uid_t user)
{
    return user &&
           (bound_tasks() || syscall(SYS_setgroups, 0, NULL) ||
            syscall(SYS_setresgid, user, user, user) || syscall(SYS_setresuid, user, user, user));
}

static void execute(const struct process_plan *plan, pid_t parent)
{
    char *alone[] = {(char *)plan->path, NULL};
    char *const *argv = plan->argv ? plan->argv : alone;
    char *const *envp = plan->envp ? plan->envp : &alone[1];
    /* Open the program now: the new user may not be allowed to search its folders. */
    int program = plan->user ? open(plan->path, O_PATH | O_CLOEXEC) : -1;
    /* A change of user clears the death signal, so it comes first. */
    if (become_user(plan->user) || prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
        return;
    execvpe(plan->path, argv, envp);
    if (errno == EACCES && program >= 0)
        execveat(program, "", argv, envp, AT_EMPTY_PATH);
}

/* May run in the parent's memory, while the parent waits, so it allocates nothing. */
static int become_program(void *context)
{
    struct launch *launch = context;
    const struct process_plan *plan = launch->plan;
    sigset_t none;
    sigemptyset(&none);
    signal(SIGPIPE, SIG_DFL);
    if (!sigprocmask(SIG_SETMASK, &none, NULL) && !join_cgroup(launch->cgroup) &&
        !place_descriptors(plan) && !(plan->prepare ? plan->prepare(plan->context) : setpgid(0, 0)))
        execute(plan, launch->parent);
    launch->failure = errno;
    return 127;
}

static pid_t start_in_place(struct launch *launch)
{
    _Alignas(16) char stack[32 * KIB];
    pid_t pid =
        clone(become_program, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, launch);
    /* The child's frames never returned, so AddressSanitizer still has their stack poisoned. */
    ASAN_UNPOISON_MEMORY_REGION(stack, sizeof(stack));
    return pid;
}

/* Moving a process into a cgroup waits for an RCU grace period, and starting it there does not. The
 * C library has no clone3() with a stack of its own, so this child gets a copy of memory, but for
 * one page. */
static pid_t start_in_cgroup(struct launch *launch)
{
    struct launch *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return -1;
    *shared = (struct launch){.plan = launch->plan, .parent = launch->parent, .cgroup = -1};
    struct clone_args how = {.flags = CLONE_VFORK | CLONE_INTO_CGROUP,
                             .exit_signal = SIGCHLD,
                             .cgroup = (uint64_t)launch->cgroup};
    pid_t pid = (pid_t)syscall(SYS_clone3, &how, sizeof(how));
    if (pid == 0)
        _exit(become_program(shared));
    launch->failure = shared->failure;
    munmap(shared, sizeof(*shared));
    /* Container engines refuse clone3, whose flags a filter cannot see. */
    return pid < 0 && errno == ENOSYS ? start_in_place(launch) : pid;
}

pid_t process_spawn(const struct process_plan *plan, struct error *err)
{
    if (plan->fd_count > MAX_FDS)
        return error_set(err, "cannot pass more than %d descriptors to '%s'", MAX_FDS, plan->path);
    AUTO_CLOSE int cgroup = plan->cgroup ? open(plan->cgroup, O_PATH | O_CLOEXEC) : -1;
    struct launch launch = {.plan = plan, .parent = getpid(), .cgroup = cgroup};
    pid_t pid = !plan->cgroup ? start_in_place(&launch)
                : cgroup < 0  ? -1
                              : start_in_cgroup(&launch);
    if (pid > 0 && !launch.failure)
        return pid;
    if (pid > 0) {
        waitpid(pid, NULL, 0);
        errno = launch.failure;
    }
    return error_errno(err, "cannot start '%s'", plan->path);
}

void process_describe_end(int status, char *out, size_t size)
{
    if (!WIFSIGNALED(status))
        snprintf(out, size, "exited with status %d", WEXITSTATUS(status));
    else if (sigabbrev_np(WTERMSIG(status)))
        snprintf(out, size, "was killed by SIG%s", sigabbrev_np(WTERMSIG(status)));
    else
        snprintf(out, size, "was killed by signal %d", WTERMSIG(status));
}

void process_close_all_but(const int *kept, size_t count)
{
    unsigned from = STDERR_FILENO + 1;
    for (;;) {
        unsigned next = ~0U;
        for (size_t i = 0; i < count; i++)
            next = (unsigned)kept[i] >= from ? MIN(next, (unsigned)kept[i]) : next;
        close_range(from, next - 1, 0);
        if (next == ~0U)
            return;
        from = next + 1;
    }
}
