/* A monotonic clock that moves only when a test moves it, so that a deadline of an hour is tried at
 * its edge in no time. harness/clock.py is the other side. */
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "tests/base/wrap.h"

#define SLICE_MS 2

WRAPS(clock_gettime);
WRAPS(poll);
WRAPS(epoll_wait);

/* The file that $STOPPED_CLOCK names. */
static struct {
    _Atomic uint64_t now_ns;
    _Atomic uint64_t alarm_ns; /* the end of some wait that is going on */
} * shared;

__attribute__((constructor)) static void map_clock(void)
{
    const char *path = getenv("STOPPED_CLOCK");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        abort();
    close(fd);
}

/* A timeout counts from the reading that it was worked out from, though the test may have moved the
 * clock since. This is that reading, or 0 if the thread has made none since its last wait. */
static _Thread_local uint64_t last_read_ns;

/* No two readings are the same, or a timer with no delay would never be due. */
static uint64_t read_clock(void)
{
    static _Atomic uint64_t readings;
    last_read_ns = shared->now_ns;
    return last_read_ns + ++readings;
}

int WRAP(clock_gettime)(clockid_t clock, struct timespec *time)
{
    if (clock != CLOCK_MONOTONIC)
        return REAL(clock_gettime)(clock, time);
    uint64_t now = read_clock();
    *time = (struct timespec){(time_t)(now / NS_PER_SECOND), (long)(now % NS_PER_SECOND)};
    return 0;
}

struct wait {
    int timeout_ms;
    uint64_t end_ns;
};

static struct wait wait_begin(int timeout_ms)
{
    uint64_t start = last_read_ns ? last_read_ns : shared->now_ns;
    last_read_ns = 0;
    return (struct wait){timeout_ms, start + (uint64_t)MAX(timeout_ms, 0) * NS_PER_MS};
}

static int wait_slice(struct wait wait)
{
    if (wait.timeout_ms <= 0)
        return wait.timeout_ms;
    shared->alarm_ns = wait.end_ns;
    return SLICE_MS;
}

int WRAP(poll)(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    int ready;
    struct wait wait = wait_begin(timeout_ms);
    do
        ready = REAL(poll)(fds, count, wait_slice(wait));
    while (ready == 0 && shared->now_ns < wait.end_ns);
    return ready;
}

/* What _FORTIFY_SOURCE makes of poll() where it knows the array's size. */
int WRAP(__poll_chk)(struct pollfd *fds, nfds_t count, int timeout_ms, size_t size);
int WRAP(__poll_chk)(struct pollfd *fds, nfds_t count, int timeout_ms, UNUSED size_t size)
{
    return WRAP(poll)(fds, count, timeout_ms);
}

int WRAP(epoll_wait)(int epoll, struct epoll_event *events, int most, int timeout_ms)
{
    int ready;
    struct wait wait = wait_begin(timeout_ms);
    do
        ready = REAL(epoll_wait)(epoll, events, most, wait_slice(wait));
    while (ready == 0 && shared->now_ns < wait.end_ns);
    return ready;
}
