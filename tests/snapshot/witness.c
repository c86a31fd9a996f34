/* Runs in a guest, to show the end-to-end tests what came through a fork or a restore.
 *
 *     witness start       leaves a process with a thread on each CPU; each sleeps on a timer, and
 *                         then checks and rewrites memory of its own
 *     witness pulse       waits until every thread has done that again; prints the process's id and
 *                         the number of threads, or fails
 *     witness vsock PORT  joins stdin and stdout to the host's port, half-closing when stdin ends
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <linux/vm_sockets.h>

#include "base/file.h"

enum {
    MAX_CPUS = 8,
    PAGES = 16,
    WORDS_PER_PAGE = 512,
    BEAT_US = 200000,
    POLL_US = 20000
};

struct heart {
    _Atomic uint64_t beats;
    int cpu;
    uint64_t pages[PAGES][WORDS_PER_PAGE];
};

struct body {
    pid_t pid;
    int cpus;
    struct heart hearts[MAX_CPUS];
};

static int fail(const char *what)
{
    perror(what);
    return 1;
}

static struct body *map_body(void)
{
    AUTO_CLOSE int fd = open("/tmp/witness.body", O_RDWR | O_CREAT, 0600);
    if (fd < 0 || ftruncate(fd, sizeof(struct body)))
        return NULL;
    void *body = mmap(NULL, sizeof(struct body), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return body == MAP_FAILED ? NULL : body;
}

static void *beat(void *context)
{
    struct heart *heart = context;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(heart->cpu, &only);
    if (sched_setaffinity(0, sizeof(only), &only))
        abort();
    for (uint64_t count = 0;; heart->beats = ++count) {
        usleep(BEAT_US);
        for (size_t page = 0; page < PAGES; page++) {
            if (heart->pages[page][page]++ != count)
                abort();
        }
    }
}

static int start(void)
{
    struct body *body = map_body();
    if (!body)
        return fail("map");
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    body->cpus = (int)MIN(cpus, MAX_CPUS);
    if (daemon(0, 0))
        return fail("daemon");
    body->pid = getpid();
    for (int cpu = 0; cpu < body->cpus; cpu++) {
        pthread_t thread;
        body->hearts[cpu].cpu = cpu;
        if (pthread_create(&thread, NULL, beat, &body->hearts[cpu]))
            return 1;
    }
    return pause();
}

static int pulse(void)
{
    struct body *body = map_body();
    if (!body || body->cpus == 0)
        return fail("map");
    uint64_t before[MAX_CPUS] = {0};
    for (int cpu = 0; cpu < body->cpus; cpu++)
        before[cpu] = body->hearts[cpu].beats;
    for (int cpu = 0; cpu < body->cpus; cpu++) {
        while (body->hearts[cpu].beats == before[cpu]) {
            if (kill(body->pid, 0))
                return fail("the witness");
            usleep(POLL_US);
        }
    }
    printf("%d %d\n", body->pid, body->cpus);
    return 0;
}

static int copy(int from, int to)
{
    char bytes[32 * KIB];
    ssize_t got;
    while ((got = read(from, bytes, sizeof(bytes))) > 0) {
        if (fd_write_all(to, bytes, (size_t)got))
            return fail("write");
    }
    return got ? fail("read") : 0;
}

static int vsock(const char *port)
{
    struct sockaddr_vm host = {.svm_family = AF_VSOCK,
                               .svm_cid = VMADDR_CID_HOST,
                               .svm_port = (unsigned)strtoul(port, NULL, 10)};
    AUTO_CLOSE int fd = socket(AF_VSOCK, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&host, sizeof(host)))
        return fail("connect");
    signal(SIGPIPE, SIG_IGN);
    if (copy(STDIN_FILENO, fd))
        return 1;
    return shutdown(fd, SHUT_WR) ? fail("shutdown") : copy(fd, STDOUT_FILENO);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "start") == 0)
        return start();
    if (argc == 2 && strcmp(argv[1], "pulse") == 0)
        return pulse();
    return argc == 3 && strcmp(argv[1], "vsock") == 0 ? vsock(argv[2]) : 2;
}
