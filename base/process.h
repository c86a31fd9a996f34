/* Starting other programs. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* The most threads and processes of one `user`, in all its trees. Seccomp cannot limit how many a
 * VMM makes. */
#define PROCESS_MAX_TASKS 32768

struct process_plan {
    const char *path;   /* searched for in the caller's PATH unless it holds a slash */
    char *const *argv;  /* NULL: the path alone */
    char *const *envp;  /* NULL: empty */
    const int *fds;     /* become descriptors 0, 1, 2, ...; -1 is /dev/null. No other is passed. */
    size_t fd_count;    /* at most 16 */
    uid_t user;         /* unless 0, its user and its only group; that takes root */
    const char *cgroup; /* the folder of the cgroup to start in, or NULL */
    /* Optional. It runs in the child, whose descriptors are then in place, and has to give it a
     * process group. It may share the caller's memory. To fail, it sets errno and returns non-zero.
     */
    int (*prepare)(const void *context);
    const void *context;
};

/* The child has default signal handling and its own process group, and is killed when the calling
 * thread ends. Returns its pid once it runs the program. */
pid_t process_spawn(const struct process_plan *plan, struct error *err);

/* "exited with status 3" or "was killed by SIGKILL", for a status from waitpid(2). */
void process_describe_end(int status, char *out, size_t size);

/* After fork(2): closes every descriptor but the standard three and these, which may be -1. */
void process_close_all_but(const int *kept, size_t count);
