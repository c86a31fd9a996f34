/* Keeps ThreadSanitizer working across the VMM's fork, which is a bare clone(2). It would stop
 * checking a child if it were told of the fork, so it is not. */
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/directory.h"
#include "base/file.h"
#include "tests/base/wrap.h"

static bool is_forked;

static int is_another_awake(UNUSED void *context, const char *thread)
{
    struct error err;
    AUTO_BUFFER struct buffer status = {0};
    AUTO_FREE char *path = alloc_format("/proc/self/task/%s/stat", thread);
    return strtol(thread, NULL, 10) != gettid() && !file_read(AT_FDCWD, path, KIB, &status, &err) &&
           strstr((char *)status.data, ") R ");
}

/* A parked vCPU holds none of the VMM's locks, but until it sleeps it may hold the sanitizer's. The
 * wait is for a time at most, so that a VMM which forks too early is still caught. */
WRAPS(syscall);
long WRAP(syscall)(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    for (int tries = 0; number == SYS_clone && tries < 5000; tries++) {
        if (!directory_each(AT_FDCWD, "/proc/self/task", is_another_awake, NULL))
            break;
        usleep(1000);
    }
    long result = REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (number == SYS_clone && result == 0)
        is_forked = true;
    return result;
}

/* The sanitizer would wait forever for a thread that stayed behind in the parent. Those are the
 * ones whose id the VMM has cleared, which the C library then finds to have ended. */
WRAPS(pthread_join);
int WRAP(pthread_join)(pthread_t thread, void **result)
{
    clockid_t clock;
    bool stayed_behind = is_forked && pthread_getcpuclockid(thread, &clock) == ESRCH;
    return stayed_behind ? 0 : REAL(pthread_join)(thread, result);
}
