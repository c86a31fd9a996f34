/* A vCPU's thread alternates between running the guest and waiting on a semaphore. It is never
 * replaced, because before Linux 6.13 KVM waits for an RCU grace period whenever a vCPU changes
 * threads, and that would be added to every pause.
 *
 * Without firmware, Linux powers off by halting every CPU, and KVM does not report a halt. Linux
 * does print a line first. So console output starts a few checks for a halt, ever further apart,
 * and a guest that prints nothing is never woken for a check. */
#include "vmm/vcpus.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "base/alloc.h"
#include "devices/event.h"
#include "vmm/kick.h"

enum {
    STACK_SIZE = 256 * KIB,
    FIRST_HALT_CHECK_MS = 250,
    LAST_HALT_CHECK_MS = 16000,
    TRIES_AT_TASK_LIMIT = 10,
    REFUSAL_PAUSE_MS = 10,
    EXITS_BEFORE_IOEVENTFDS = 1024,
};

struct vcpu {
    struct vcpus *all;
    int fd;
    struct kvm_run *run;

    bool has_thread;
    pthread_t thread;
    int *thread_alive; /* the word that the kernel clears when the thread ends */
    sem_t go, parked;
    timer_t kick;
    atomic_bool kickable;
    bool awaits_start; /* the guest has yet to start it */
    unsigned refusals;

    atomic_bool ended;
    struct error why;
};

struct vcpus {
    struct vcpus_config config;
    bool running;
    int wake_fd; /* an eventfd: a vCPU has ended, or has used the console */
    atomic_bool console_used;
    atomic_uint_least64_t mmio_exits;
    struct watch *wake_watch;
    struct timer *halt_check;
    uint64_t halt_check_ms;
    uint32_t count;
    struct vcpu each[];
};

/* Call with `why` filled. */
static void report_end(struct vcpu *vcpu)
{
    vcpu->ended = true;
    event_signal(vcpu->all->wake_fd);
}

/* Adding an ioeventfd waits for an SRCU grace period or, from Linux 6.18, starts one that closing
 * the VM waits for. So only a guest that keeps its devices busy gets them. */
static void serve_mmio(struct vcpus *all, struct kvm_run *run)
{
    bus_mmio(all->config.bus, run->mmio.phys_addr, run->mmio.data, run->mmio.len,
             run->mmio.is_write);
    if (++all->mmio_exits == EXITS_BEFORE_IOEVENTFDS)
        kvm_vm_connect(all->config.vm, all->config.bus);
}

static void serve_exit(struct vcpu *vcpu)
{
    struct vcpus *all = vcpu->all;
    const struct vcpus_config *config = &all->config;
    struct arch_exit result;
    if (arch_serve_exit(config->vm, vcpu->run, config->bus, config->memory, &result)) {
        if (result.used_console && !atomic_exchange(&all->console_used, true))
            event_signal(all->wake_fd);
        /* A kick can come just before KVM_RUN, and be lost. The check for a halt repeats it. */
        if (result.needs_first_vcpu && vcpu != all->each && all->each->kickable)
            kick_after(all->each->kick, 0);
        if (result.end) {
            error_set(&vcpu->why, "%s", result.end);
            report_end(vcpu);
        }
    } else if (vcpu->run->exit_reason == KVM_EXIT_MMIO) {
        serve_mmio(all, vcpu->run);
    } else {
        kvm_vm_describe_exit(vcpu->fd, vcpu->run, &vcpu->why);
        report_end(vcpu);
    }
}

static void set_stop_request(struct vcpu *vcpu, bool stop)
{
    __atomic_store_n(&vcpu->run->immediate_exit, stop, __ATOMIC_SEQ_CST);
}

/* KVM_RUN fails with EAGAIN when a vCPU that the guest had yet to start wakes. For a started vCPU
 * it means that KVM could not make its own thread for the VM. A task may soon exit, so retry. */
static void note_refusal(struct vcpu *vcpu)
{
    if (vcpu->awaits_start) {
        vcpu->awaits_start = arch_vcpu_awaits_start(vcpu->fd);
    } else if (++vcpu->refusals < TRIES_AT_TASK_LIMIT) {
        poll(NULL, 0, REFUSAL_PAUSE_MS);
    } else {
        error_set(&vcpu->why, "KVM cannot start its thread: a limit on processes has been reached");
        report_end(vcpu);
    }
}

/* KVM finishes the last exit's instruction before it heeds a stop request, so stopping only when
 * KVM_RUN fails leaves nothing half done. */
static void run_until_stopped(struct vcpu *vcpu)
{
    while (!vcpu->ended) {
        if (vcpu == vcpu->all->each)
            arch_prepare_first_vcpu(vcpu->all->config.vm);
        if (ioctl(vcpu->fd, KVM_RUN, 0) == 0) {
            serve_exit(vcpu);
            continue;
        }
        if (errno == EAGAIN) {
            note_refusal(vcpu);
        } else if (errno != EINTR) {
            error_errno(&vcpu->why, "KVM cannot run the guest");
            report_end(vcpu);
        }
        if (__atomic_load_n(&vcpu->run->immediate_exit, __ATOMIC_SEQ_CST))
            return;
    }
}

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore)) {
    }
}

static void *vcpu_thread(void *context)
{
    struct vcpu *vcpu = context;
    prctl(PR_GET_TID_ADDRESS, &vcpu->thread_alive);
    vcpu->awaits_start = arch_vcpu_awaits_start(vcpu->fd);
    if (kick_new(&vcpu->kick, &vcpu->why))
        report_end(vcpu);
    else
        vcpu->kickable = true;
    for (;;) {
        run_until_stopped(vcpu);
        sem_post(&vcpu->parked);
        wait_for(&vcpu->go);
    }
    return NULL;
}

static void start_thread(struct vcpu *vcpu)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    errno = pthread_create(&vcpu->thread, &attributes, vcpu_thread, vcpu);
    vcpu->has_thread = errno == 0;
    if (!vcpu->has_thread) {
        error_errno(&vcpu->why, "cannot start a vCPU's thread");
        report_end(vcpu);
    }
    pthread_attr_destroy(&attributes);
}

void vcpus_run(struct vcpus *vcpus)
{
    if (vcpus->running)
        return;
    vcpus->running = true;
    for (struct vcpu *vcpu = vcpus->each; vcpu < vcpus->each + vcpus->count; vcpu++) {
        set_stop_request(vcpu, false);
        if (vcpu->has_thread)
            sem_post(&vcpu->go);
        else
            start_thread(vcpu);
    }
}

void vcpus_stop(struct vcpus *vcpus)
{
    if (!vcpus->running)
        return;
    vcpus->running = false;
    for (struct vcpu *vcpu = vcpus->each; vcpu < vcpus->each + vcpus->count; vcpu++) {
        /* A thread that cannot be kicked yet has still to enter KVM, and sees the request then. */
        set_stop_request(vcpu, true);
        if (vcpu->kickable)
            kick_after(vcpu->kick, 0);
    }
    for (struct vcpu *vcpu = vcpus->each; vcpu < vcpus->each + vcpus->count; vcpu++) {
        if (vcpu->has_thread)
            wait_for(&vcpu->parked);
    }
}

bool vcpus_running(const struct vcpus *vcpus)
{
    return vcpus->running;
}

const char *vcpus_end(const struct vcpus *vcpus)
{
    for (uint32_t i = 0; i < vcpus->count; i++) {
        if (vcpus->each[i].ended)
            return vcpus->each[i].why.text;
    }
    return NULL;
}

static bool all_are_off(struct vcpus *vcpus)
{
    bool was_running = vcpus->running;
    bool off = true;
    vcpus_stop(vcpus);
    for (uint32_t i = 0; off && i < vcpus->count; i++)
        off = arch_vcpu_is_off(vcpus->each[i].fd);
    if (was_running)
        vcpus_run(vcpus);
    return off;
}

static void check_for_halt(void *context)
{
    struct vcpus *vcpus = context;
    bool start_over = atomic_exchange(&vcpus->console_used, false);
    vcpus->halt_check_ms = start_over ? FIRST_HALT_CHECK_MS : 2 * vcpus->halt_check_ms;
    if (all_are_off(vcpus))
        vcpus->config.ended(vcpus->config.context, "the guest powered off");
    else if (vcpus->halt_check_ms <= LAST_HALT_CHECK_MS)
        timer_start(vcpus->halt_check, vcpus->halt_check_ms);
}

static void on_wake(void *context, UNUSED uint32_t events)
{
    struct vcpus *vcpus = context;
    event_clear(vcpus->wake_fd);
    const char *why = vcpus_end(vcpus);
    if (why)
        vcpus->config.ended(vcpus->config.context, why);
    else
        timer_start(vcpus->halt_check, FIRST_HALT_CHECK_MS);
}

struct vcpus *vcpus_new(const struct vcpus_config *config, struct error *err)
{
    int wake_fd = event_new(err);
    if (wake_fd < 0)
        return NULL;
    const struct kvm_vm *vm = config->vm;
    struct vcpus *vcpus = alloc_zeroed(1, sizeof(*vcpus) + vm->cpus * sizeof(vcpus->each[0]));
    vcpus->config = *config;
    vcpus->wake_fd = wake_fd;
    vcpus->wake_watch = watch_new(config->loop, wake_fd, EPOLLIN, on_wake, vcpus);
    vcpus->halt_check = timer_new(config->loop, check_for_halt, vcpus);
    vcpus->count = vm->cpus;
    for (uint32_t i = 0; i < vm->cpus; i++) {
        struct vcpu *vcpu = &vcpus->each[i];
        vcpu->all = vcpus;
        vcpu->fd = vm->vcpus[i];
        vcpu->run = vm->runs[i];
        sem_init(&vcpu->go, 0, 0);
        sem_init(&vcpu->parked, 0, 0);
    }
    return vcpus;
}

/* The thread did not come along through the fork, but the C library was not told. Doing what the
 * kernel does at a thread's end lets it be joined, so that the next generation reuses its stack. */
static void join_lost_thread(struct vcpu *vcpu)
{
    if (!vcpu->thread_alive)
        return;
    *vcpu->thread_alive = 0;
    pthread_join(vcpu->thread, NULL);
}

void vcpus_abandon(struct vcpus *vcpus)
{
    if (!vcpus)
        return;
    for (uint32_t i = 0; i < vcpus->count; i++)
        join_lost_thread(&vcpus->each[i]);
    timer_free(vcpus->halt_check);
    watch_free(vcpus->wake_watch);
    fd_close(&vcpus->wake_fd);
    free(vcpus);
}
