#include "host/supervisor/children/children.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "host/supervisor/children/proc_file.h"

struct child {
    pid_t pid;
    child_exited *exited;
    void *context;
    bool released;
    LIST_ENTRY(child) link; /* until it is reaped */
};

static struct child *find(const struct children *children, pid_t pid)
{
    struct child *child = LIST_FIRST(&children->all);
    while (child && child->pid != pid)
        child = LIST_NEXT(child, link);
    return child;
}

static struct child *add(struct children *children, pid_t pid, child_exited *exited, void *context)
{
    struct child *child = NEW(struct child);
    *child = (struct child){.pid = pid, .exited = exited, .context = context};
    LIST_INSERT_HEAD(&children->all, child, link);
    if (children->added)
        children->added(children->context);
    return child;
}

struct child *child_spawn(struct children *children, const struct process_plan *plan,
                          child_exited *exited, void *context, struct error *err)
{
    pid_t pid = process_spawn(plan, err);
    return pid < 0 ? NULL : add(children, pid, exited, context);
}

struct child *child_fork(struct children *children, int (*work)(void *context), int kept,
                         child_exited *exited, void *context, struct error *err)
{
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        process_close_all_but(&kept, 1);
        _exit(prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent || work(context));
    }
    if (pid < 0)
        error_errno(err, "cannot start a process");
    return pid < 0 ? NULL : add(children, pid, exited, context);
}

struct child *child_adopt(struct children *children, pid_t pid, child_exited *exited, void *context,
                          struct error *err)
{
    siginfo_t info;
    if (pid <= 0 || find(children, pid) ||
        waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT)) {
        error_set(err, "process %d is not a new child of the supervisor", pid);
        return NULL;
    }
    return add(children, pid, exited, context);
}

pid_t child_pid(const struct child *child)
{
    return child->pid;
}

int child_open_pagemap(const struct child *child, struct error *err)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/pagemap", child ? child->pid : 0);
    int fd = proc_file_open(path);
    return fd < 0 ? error_errno(err, "cannot open %s", path) : fd;
}

void child_kill(const struct child *child)
{
    if (child->pid)
        kill(child->pid, SIGKILL);
}

void child_release(struct child *child)
{
    if (!child)
        return;
    child_kill(child);
    child->released = true;
    if (!child->pid)
        free(child);
}

static void note_exit(struct children *children, pid_t pid, int status)
{
    struct child *child = find(children, pid);
    if (!child)
        return;
    LIST_REMOVE(child, link);
    child->pid = 0;
    if (child->released)
        free(child);
    else if (child->exited)
        child->exited(child->context, status);
}

void children_reap(struct children *children)
{
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        note_exit(children, pid, status);
}

/* Falls back on the known children if the kernel has no such file, or no descriptor is free. */
size_t children_list(const struct children *children, struct buffer *pids)
{
    AUTO_BUFFER struct buffer text = {0};
    const char *at = proc_file_read(&text, "/proc/thread-self/children");
    char *end = NULL;
    for (pid_t pid; (pid = (pid_t)strtol(at, &end, 10)) > 0; at = end)
        buffer_append(pids, &pid, sizeof(pid));
    for (struct child *child = pids->length ? NULL : LIST_FIRST(&children->all); child;
         child = LIST_NEXT(child, link))
        buffer_append(pids, &child->pid, sizeof(child->pid));
    return pids->length / sizeof(pid_t);
}

/* Returns whether there is one to wait for. */
static bool kill_all(const struct children *children)
{
    AUTO_BUFFER struct buffer pids = {0};
    bool any = false;
    for (size_t i = children_list(children, &pids); i-- > 0;)
        any |= kill(((pid_t *)pids.data)[i], SIGKILL) == 0;
    return any;
}

void children_end_all(struct children *children)
{
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) >= 0;) {
        if (pid == 0 && (!kill_all(children) || (pid = waitpid(-1, &status, 0)) < 0))
            return;
        note_exit(children, pid, status);
    }
}
