/* A guest's /init for tests/e2e/vm/test_machine.py. $mode, from the kernel's command line, names a
 * way to end. Without one, a thread on each CPU keeps a pattern in its vector registers and prints
 *
 *     tick CPU MILLISECONDS_SINCE_BOOT VERDICT
 *
 * after each sleep, or with mode=spin after each spell of spinning. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/reboot.h>
#include <sys/sysinfo.h>
#include <time.h>

/* Each has hold(), which loads the vector registers from `pattern`, sleeps for `nap` or else spins
 * for a while, and stores them in `found`. */
#ifdef __aarch64__
#include "tests/vmm/ticker_arm64.h"
#else
#include "tests/vmm/ticker_x86.h"
#endif

#define TICK_NS 100000000

struct ticker {
    int cpu;
    bool spin;
    _Atomic uint64_t *latest_count; /* that any CPU has seen */
};

static bool registers_hold(const struct ticker *ticker)
{
    uint8_t pattern[REGISTER_COUNT][32] = {0};
    uint8_t found[REGISTER_COUNT][32] = {0};
    for (size_t i = 0; i < COUNT_OF(pattern); i++)
        memset(pattern[i], 1 + REGISTER_COUNT * ticker->cpu + (int)i, has_avx() ? 32 : 16);
    hold(pattern, found, ticker->spin ? NULL : &(struct timespec){.tv_nsec = TICK_NS});
    return memcmp(pattern, found, sizeof(pattern)) == 0;
}

static bool counter_is_in_step(const struct ticker *ticker)
{
    uint64_t latest = *ticker->latest_count;
    uint64_t now = read_counter();
    *ticker->latest_count = now;
    return now >= latest;
}

/* It stands still if the scheduler's own clock has gone backwards. */
static long cpu_time_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000000 + used.tv_nsec;
}

static void *tick(void *context)
{
    const struct ticker *ticker = context;
    cpu_set_t own = {0};
    CPU_SET(ticker->cpu, &own);
    const char *verdict = sched_setaffinity(0, sizeof(own), &own) ? "unpinned" : "ok";
    for (;;) {
        long cpu_time = cpu_time_ns();
        if (!registers_hold(ticker))
            verdict = "registers";
        if (cpu_time_ns() == cpu_time)
            verdict = "scheduler";
        if (!counter_is_in_step(ticker))
            verdict = "counter";
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        dprintf(STDOUT_FILENO, "tick %d %ld %s\n", ticker->cpu,
                now.tv_sec * 1000 + now.tv_nsec / 1000000, verdict);
    }
    return NULL;
}

int main(void)
{
    const char *mode = getenv("mode");
    mode = mode ? mode : "";
    if (strcmp(mode, "panic") == 0)
        return EXIT_FAILURE;
    if (strcmp(mode, "reboot") == 0 || strcmp(mode, "poweroff") == 0)
        return reboot(mode[0] == 'r' ? RB_AUTOBOOT : RB_POWER_OFF);

    struct sysinfo system;
    cpu_set_t cpus;
    if (sysinfo(&system) || sched_getaffinity(0, sizeof(cpus), &cpus))
        return EXIT_FAILURE;
    dprintf(STDOUT_FILENO, "up cpus=%d mib=%llu avx=%d\n", CPU_COUNT(&cpus),
            system.totalram * system.mem_unit / MIB, has_avx());

    _Atomic uint64_t latest_count = 0;
    struct ticker tickers[CPU_SETSIZE];
    for (int cpu = 0; cpu < CPU_COUNT(&cpus); cpu++) {
        tickers[cpu] = (struct ticker){cpu, strcmp(mode, "spin") == 0, &latest_count};
        if (pthread_create(&(pthread_t){0}, NULL, tick, &tickers[cpu]))
            return EXIT_FAILURE;
    }
    for (;;)
        pause();
}
