#include "host/supervisor/watchdog.h"

#include <signal.h>
#include <stdio.h>
#include <sys/timerfd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/units.h"
#include "host/supervisor/children/growth.h"
#include "host/supervisor/children/host_memory.h"
#include "host/supervisor/children/proc_file.h"

/* It looks again before guests that write at this rate could have used up what is left. */
#define FASTEST_BYTES_PER_MS (4 * MIB)
#define FASTEST_TICK_MS 50
#define SLOWEST_TICK_MS 1000
#define KILL_MEMORY_MS 5000
#define HIGHEST_SCORE 1000
#define SCORE_STEPS 10
/* A tree that took this share of the host's last loss gets the highest score. */
#define TOP_SCORE_SHARE 0.25

struct watched {
    struct growth growth; /* first, for the comparison of pids */
    double part;
    int score; /* what its oom_score_adj was last set to, or INT32_MIN */
    bool killed;
};

struct watchdog {
    struct watchdog_config config;
    struct host_memory memory;
    int timer; /* a timerfd: a loop's timer would hide its deadlines from the tests' stopped clock
                */
    struct watch *watch;
    bool ticking;
    struct watched *all; /* by pid */
    size_t count, vmms;
    uint64_t level; /* what was available, raised slowly so that jitter does not count as a fall */
    int own_score;
    uint64_t kills[2], kills_read_ns; /* the host's count at the last two readings, older first */
};

static void tick_after(struct watchdog *watchdog, uint64_t ms)
{
    struct itimerspec when = {.it_value = {(time_t)(ms / 1000), (long)(ms % 1000 * NS_PER_MS)}};
    watchdog->ticking = ms > 0;
    timerfd_settime(watchdog->timer, 0, &when, NULL);
}

static int by_pid(const void *one, const void *other)
{
    return *(const pid_t *)one - *(const pid_t *)other;
}

/* Returns whether any of them is a VMM, or may be. */
static bool look_at_children(struct watchdog *watchdog)
{
    AUTO_BUFFER struct buffer list = {0};
    size_t count = children_list(watchdog->config.children, &list);
    pid_t *pids = (pid_t *)list.data;
    struct watched *all = alloc_zeroed(count, sizeof(*all));
    if (count > 0)
        qsort(pids, count, sizeof(*pids), by_pid);
    size_t vmms = 0;
    bool any_unseen = false;
    for (size_t i = 0; i < count; i++) {
        const struct watched *known =
            bsearch(&pids[i], watchdog->all, watchdog->count, sizeof(*all), by_pid);
        all[i] = known ? *known : (struct watched){.growth.pid = pids[i], .score = INT32_MIN};
        growth_look(&all[i].growth, watchdog->vmms > 1);
        vmms += all[i].growth.is_vmm;
        any_unseen |= all[i].growth.threads == 0;
    }
    free(watchdog->all);
    watchdog->all = all;
    watchdog->count = count;
    watchdog->vmms = vmms;
    return vmms > 0 || any_unseen;
}

static void end_vmm(const struct watchdog *watchdog, struct watched *vmm, const struct error *why)
{
    vmm->killed = true;
    watchdog->config.end_session(watchdog->config.context, vmm->growth.pid, why);
    kill(vmm->growth.pid, SIGKILL);
}

/* Only a VMM that a guest has taken over gets here. Its copies cannot leave its process group, so
 * one signal ends them all, however fast they multiply. */
static void bound_tasks(const struct watchdog *watchdog)
{
    bool too_many = watchdog->vmms > watchdog->config.max_vmms;
    for (struct watched *each = watchdog->all; each < watchdog->all + watchdog->count; each++) {
        if (!each->growth.is_vmm || (!too_many && each->growth.threads <= WATCHDOG_MAX_THREADS))
            continue;
        struct error why;
        pid_t group = getpgid(each->growth.pid);
        error_set(&why, "carrel-vmm has made too many %s", too_many ? "processes" : "threads");
        end_vmm(watchdog, each, &why);
        if (too_many && group > 1 && group != getpgrp())
            kill(-group, SIGKILL);
    }
}

/* The score is never set below the supervisor's own. */
static void set_score(const struct watchdog *watchdog, struct watched *vmm, double weight)
{
    int steps = (int)(MIN(weight, 1) * SCORE_STEPS);
    int score = watchdog->own_score + (HIGHEST_SCORE - watchdog->own_score) * steps / SCORE_STEPS;
    if (score == vmm->score)
        return;
    AUTO_FREE char *path = alloc_format("/proc/%d/oom_score_adj", vmm->growth.pid);
    AUTO_FREE char *text = alloc_format("%d", score);
    proc_file_write(path, text);
    vmm->score = score;
}

static uint64_t take_loss(struct watchdog *watchdog, uint64_t available)
{
    uint64_t lost = watchdog->level - MIN(available, watchdog->level);
    uint64_t lowest = available - MIN(watchdog->memory.reserve, available);
    watchdog->level = MIN(MAX(watchdog->level, lowest), available);
    return lost;
}

static void bound_memory(struct watchdog *watchdog, uint64_t available)
{
    uint64_t window = watchdog->memory.reserve;
    uint64_t lost = take_loss(watchdog, available);
    struct watched *end = watchdog->all + watchdog->count;
    struct watched *most = NULL;
    double taken = 0;
    int64_t step = 0;
    bool one_is_dying = false;
    for (struct watched *each = watchdog->all; each < end; each++) {
        if (!each->growth.is_vmm)
            continue;
        each->part = growth_part(each->part, each->growth.step, lost, window);
        taken += each->part;
        step += each->growth.step;
        one_is_dying |= each->killed;
        most = most && most->part >= each->part ? most : each;
    }
    if (!most)
        return;
    taken = MIN(taken, (double)window);
    double weight = taken / (double)window / TOP_SCORE_SHARE;
    for (struct watched *each = watchdog->all; each < end; each++) {
        if (each->growth.is_vmm)
            set_score(watchdog, each, each->part > 0 ? weight * each->part / most->part : 0);
    }
    if (step <= 0 || taken <= (double)available || one_is_dying)
        return;
    struct error why;
    error_set(&why,
              "the host is out of memory, and this session was taking the last of it: "
              "it had %s, and %s was left",
              units_show_size(most->growth.size).text, units_show_size(available).text);
    end_vmm(watchdog, most, &why);
}

static void note_kills(struct watchdog *watchdog)
{
    uint64_t now = clock_read_ns(CLOCK_BOOTTIME);
    if (now - watchdog->kills_read_ns < clock_scaled(KILL_MEMORY_MS) * NS_PER_MS)
        return;
    watchdog->kills[0] = watchdog->kills[1];
    watchdog->kills[1] = MAX(host_memory_kills(), watchdog->kills[0]);
    watchdog->kills_read_ns = now;
}

static void on_tick(void *context, UNUSED uint32_t events)
{
    struct watchdog *watchdog = context;
    uint64_t available = UINT64_MAX;
    bool has_vmms = look_at_children(watchdog);
    bound_tasks(watchdog);
    if (host_memory_available(&watchdog->memory, &available))
        bound_memory(watchdog, available);
    else
        available = UINT64_MAX;
    note_kills(watchdog);
    uint64_t ms = MAX(available / FASTEST_BYTES_PER_MS, FASTEST_TICK_MS);
    ms = ms < SLOWEST_TICK_MS ? ms : clock_scaled(SLOWEST_TICK_MS);
    tick_after(watchdog, has_vmms ? ms : 0);
    watchdog->config.tick(watchdog->config.context);
}

/* Starts from fresh readings, since changes while the tree had no VMM were not its doing. */
static void on_new_child(void *context)
{
    struct watchdog *watchdog = context;
    if (watchdog->ticking)
        return;
    host_memory_available(&watchdog->memory, &watchdog->level);
    watchdog->kills[0] = watchdog->kills[1] = host_memory_kills();
    watchdog->kills_read_ns = clock_read_ns(CLOCK_BOOTTIME);
    tick_after(watchdog, clock_scaled(FASTEST_TICK_MS));
}

struct watchdog *watchdog_new(const struct watchdog_config *config, struct error *err)
{
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (timer < 0) {
        error_errno(err, "cannot make a timer");
        return NULL;
    }
    AUTO_BUFFER struct buffer text = {0};
    struct watchdog *watchdog = NEW(struct watchdog);
    *watchdog = (struct watchdog){
        .config = *config,
        .timer = timer,
        .watch = watch_new(config->loop, timer, EPOLLIN, on_tick, watchdog),
        .all = NEW(struct watched),
        .own_score = (int)strtol(proc_file_read(&text, "/proc/self/oom_score_adj"), NULL, 10)};
    host_memory_open(&watchdog->memory, config->cgroup);
    config->children->added = on_new_child;
    config->children->context = watchdog;
    return watchdog;
}

void watchdog_free(struct watchdog *watchdog)
{
    if (!watchdog)
        return;
    watchdog->config.children->added = NULL;
    host_memory_close(&watchdog->memory);
    watch_free(watchdog->watch);
    close(watchdog->timer);
    free(watchdog->all);
    free(watchdog);
}

int watchdog_admit(const struct watchdog *watchdog, uint64_t bytes, struct error *err)
{
    uint64_t available = 0;
    if (!host_memory_available(&watchdog->memory, &available) ||
        available >= watchdog->memory.reserve + bytes)
        return 0;
    return error_set(err, "the host is short of memory: this needs %s to be free, and %s is",
                     units_show_size(watchdog->memory.reserve + bytes).text,
                     units_show_size(available).text);
}

bool watchdog_saw_kill(const struct watchdog *watchdog)
{
    return host_memory_kills() > watchdog->kills[0];
}
