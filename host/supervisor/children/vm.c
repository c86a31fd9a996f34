#include "host/supervisor/children/vm.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "guest/init/messages.h"
#include "host/state/kernel.h"
#include "host/supervisor/children/late_close.h"

/* Writing 16 GiB to a slow disk has to fit. */
#define REQUEST_DEADLINE_MS 600000
#define MAX_UNREAD (256 * KIB)

struct vm {
    struct vm_host host;
    const struct vm_ops *ops;
    void *context;
    struct buffer *log;

    struct child *process; /* NULL until it is launched, or a clone has sent its pid */
    struct channel *channel;
    struct console *console;
    int network;
    int kvm_vm; /* held only so that the VMM is not the last to close it: see late_close.h */
    struct timer *deadline;
    uint32_t request_id;
    vm_done *done;
    enum working_stage stage; /* the latest that it has been told of */
    int status;               /* once the process has exited */
    bool standby, destroyed;
};

/* A message that gets no answer, with a descriptor (which the caller keeps) or -1. */
static void notify(struct vm *vm, uint16_t type, uint32_t id, int fd)
{
    if (vm->channel)
        channel_send(vm->channel,
                     &(struct message){.type = type, .id = id, .fds = {fd}, .fd_count = fd >= 0});
}

static void complete(struct vm *vm, const struct message *reply, const struct error *failure)
{
    vm_done *done = vm->done;
    vm->done = NULL;
    timer_stop(vm->deadline);
    done(vm->context, reply, failure);
}

static void lose(struct vm *vm, const struct error *why)
{
    if (vm->standby && vm->done)
        complete(vm, NULL, why);
    else
        vm->ops->lost(vm->context, why);
}

static void lose_guest(struct vm *vm, const struct message *message)
{
    struct error err;
    error_set(&err, "the guest stopped: %.*s", (int)message->length, (const char *)message->data);
    console_explain_stop(vm->console, &err);
    lose(vm, &err);
}

/* Its channel has closed and it has exited, in either order. */
static void report_exit(struct vm *vm)
{
    struct error err;
    vm->host.describe_exit(vm->host.context, vm->status, &err);
    lose(vm, &err);
}

static void on_exited(void *context, int status)
{
    struct vm *vm = context;
    vm->status = status;
    if (vm->destroyed) {
        child_release(vm->process);
        fd_close(&vm->kvm_vm);
        vm->ops->reaped(vm->context);
        free(vm);
    } else if (!vm->channel) {
        report_exit(vm);
    }
    /* Otherwise its last messages are still to be read, and on_closed() reports the exit. */
}

static void take_reply(struct vm *vm, struct message *message)
{
    struct error err;
    struct vmm_cloned cloned = {0};
    if (message->type == VMM_FAILED) {
        message_failure(message, "carrel-vmm", &err);
        complete(vm, NULL, &err);
        return;
    }
    if (message->fd_count == 1 && vm->kvm_vm < 0)
        vm->kvm_vm = fd_take(&message->fds[0]);
    if (!vm->process) {
        message_copy(message, &cloned, sizeof(cloned));
        vm->process = child_adopt(vm->host.children, cloned.pid, on_exited, vm, &err);
    }
    complete(vm, vm->process ? message : NULL, vm->process ? NULL : &err);
}

static void on_message(void *context, struct message *message)
{
    struct vm *vm = context;
    struct error err;
    uint32_t port;
    bool is_reply = message->type == VMM_DONE || message->type == VMM_FAILED;
    if (is_reply && vm->done && message->id == vm->request_id) {
        take_reply(vm, message);
    } else if (message->type == VMM_ENDED) {
        lose_guest(vm, message);
    } else if (message->type == VMM_INCOMING && message_copy(message, &port, sizeof(port)) &&
               !vm->standby && channel_queued(vm->channel) < MAX_UNREAD) {
        AUTO_CLOSE int stream = vm->ops->accept(vm->context, port);
        notify(vm, VMM_ACCEPT, message->id, stream);
    } else {
        error_set(&err, "carrel-vmm sent a message out of turn");
        lose(vm, &err);
    }
}

static void on_closed(void *context, const char *why)
{
    struct vm *vm = context;
    channel_free(vm->channel);
    vm->channel = NULL;
    struct error err;
    if (why || !vm->process) {
        error_set(&err, "carrel-vmm ended%s%s", why ? ": " : "", why ? why : " without warning");
        lose(vm, &err);
    } else if (child_pid(vm->process)) {
        child_kill(vm->process); /* its exit status will give a better cause */
    } else {
        report_exit(vm);
    }
}

static void on_deadline(void *context)
{
    struct error err;
    error_set(&err, "carrel-vmm does not answer");
    lose(context, &err);
}

static void expect_reply(struct vm *vm, struct message *message, vm_done *done)
{
    message->id = ++vm->request_id;
    vm->done = done;
    timer_start(vm->deadline, clock_scaled(REQUEST_DEADLINE_MS));
}

void vm_request(struct vm *vm, struct message *message, vm_done *done)
{
    expect_reply(vm, message, done);
    if (vm->channel)
        channel_send(vm->channel, message);
}

struct vm *vm_new(struct vm_host host, const struct vm_ops *ops, void *context, struct buffer *log)
{
    struct vm *vm = NEW(struct vm);
    *vm = (struct vm){
        .host = host, .ops = ops, .context = context, .log = log, .network = -1, .kvm_vm = -1};
    vm->deadline = timer_new(host.loop, on_deadline, vm);
    return vm;
}

void vm_set_standby(struct vm *vm, bool standby)
{
    vm->standby = standby;
}

/* Leaves the VMM's ends in *console and *network. */
static int make_links(struct vm *vm, int *console, int *network, struct error *err)
{
    vm->console = console_new(vm->host.loop, vm->log, &vm->ops->console, vm->context, console, err);
    return vm->console ? socket_pair(SOCK_SEQPACKET | SOCK_NONBLOCK, &vm->network, network, err)
                       : -1;
}

static void attach_channel(struct vm *vm, int fd)
{
    static const struct channel_ops ops = {.message = on_message, .closed = on_closed};
    vm->channel = channel_new(vm->host.loop, fd, VMM_MAX_MESSAGE, &ops, vm);
}

static void send_layers(struct vm *vm, uint8_t disk, const struct layer_chain *chain, int top)
{
    for (size_t sent = 0; sent < chain->count;) {
        struct message message = {.type = VMM_LAYERS, .length = sizeof(struct vmm_layers)};
        for (; sent < chain->count && message.fd_count < SOCKET_MAX_FDS; sent++)
            message.fds[message.fd_count++] = sent + 1 < chain->count ? chain->items[sent].fd : top;
        message.data = &(struct vmm_layers){.disk = disk, .last = sent == chain->count};
        channel_send(vm->channel, &message);
    }
}

static int send_disks(struct vm *vm, struct disk_set *disks, bool only_shorter, struct error *err)
{
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    if (layers_lock(&layers, disks->store, err))
        return -1;
    for (size_t i = 0; i < disks->count && vm->channel; i++) {
        struct open_disk *disk = &disks->items[i];
        AUTO_CHAIN struct layer_chain chain = {0};
        if (chain_open(&chain, &layers, disk->entry.layer, O_RDONLY, err))
            return -1;
        if (!only_shorter || chain.count < disk->depth)
            send_layers(vm, (uint8_t)i, &chain, disk->top);
        disk->depth = chain.count;
    }
    return 0;
}

int vm_shorten_disks(struct vm *vm, struct disk_set *disks, struct error *err)
{
    return send_disks(vm, disks, true, err);
}

static uint32_t count_disks(const struct vm_plan *plan)
{
    return plan->disks ? (uint32_t)plan->disks->count : 0;
}

/* `message` comes with the descriptors of its own kind, after room for the common ones. */
static int launch(struct vm *vm, const struct vm_plan *plan, struct message *message, vm_done *done,
                  struct error *err)
{
    AUTO_CLOSE int console = -1;
    AUTO_CLOSE int network = -1;
    int channel = -1;
    if (make_links(vm, &console, &network, err) ||
        !(vm->process = vm->host.start_process(vm->host.context, on_exited, vm, &channel, err)))
        return -1;
    attach_channel(vm, channel);
    message->fds[VMM_FD_KVM] = vm->host.kvm;
    message->fds[VMM_FD_CONSOLE] = console;
    message->fds[VMM_FD_NETWORK] = network;
    message->fds[VMM_FD_IMAGE] = plan->origin->image;
    if (plan->disks && send_disks(vm, plan->disks, false, err))
        return -1;
    vm_request(vm, message, done);
    return 0;
}

static int launch_boot(struct vm *vm, const struct vm_plan *plan, vm_done *done, struct error *err)
{
    AUTO_BOOT_FILES struct boot_files files = BOOT_FILES_NONE;
    if (boot_files_open(&files, plan->kernel, err))
        return -1;
    struct vmm_boot boot = {.memory_size = plan->origin->memory_size,
                            .cpus = plan->origin->cpus,
                            .disk_count = count_disks(plan),
                            .early_console = plan->early_console,
                            .baseline = plan->origin->cpu_baseline,
                            .description = files.description};
    if (plan->disks && disk_set_find(plan->disks, ROOT_DISK_PATH))
        strcpy(boot.extra_command_line, GUEST_ROOT_DISK "=1");
    struct message message = {.type = VMM_BOOT,
                              .data = &boot,
                              .length = sizeof(boot),
                              .fds = {[VMM_FD_COMMON] = files.kernel, files.initramfs},
                              .fd_count = VMM_FD_COMMON + 2};
    return launch(vm, plan, &message, done, err);
}

int vm_launch(struct vm *vm, const struct vm_plan *plan, vm_done *done, struct error *err)
{
    const struct origin *origin = plan->origin;
    struct vmm_restore restore = {.advance_ns = plan->advance_ns,
                                  .disk_count = count_disks(plan),
                                  .has_template = origin->template >= 0,
                                  .has_diff = origin->diff >= 0,
                                  .paused = plan->paused,
                                  .records = plan->records};
    if (!restore.has_template && !restore.has_diff)
        return launch_boot(vm, plan, done, err);
    struct message message = {.type = VMM_RESTORE,
                              .data = &restore,
                              .length = sizeof(restore),
                              .fd_count = VMM_FD_COMMON};
    if (restore.has_template)
        message.fds[message.fd_count++] = origin->template;
    if (restore.has_diff)
        message.fds[message.fd_count++] = origin->diff;
    return launch(vm, plan, &message, done, err);
}

int vm_clone(struct vm *vm, struct channel *fork_server, struct vmm_clone clone,
             const struct disk_set *disks, vm_done *done, struct error *err)
{
    AUTO_CLOSE int console = -1;
    AUTO_CLOSE int network = -1;
    AUTO_CLOSE int theirs = -1;
    int ours = -1;
    if (make_links(vm, &console, &network, err) || socket_pair(SOCK_STREAM, &ours, &theirs, err))
        return -1;
    attach_channel(vm, ours);
    struct message message = {.type = VMM_CLONE,
                              .data = &clone,
                              .length = sizeof(clone),
                              .fds = {theirs, console, network},
                              .fd_count = 3};
    for (size_t i = 0; disks && i < disks->count; i++)
        message.fds[message.fd_count++] = disks->items[i].top;
    expect_reply(vm, &message, done);
    channel_send(fork_server, &message);
    return 0;
}

int vm_open_pagemap(const struct vm *vm, struct error *err)
{
    int pagemap = child_open_pagemap(vm->process, err);
    return pagemap < 0 ? error_wrap(err, "carrel-vmm") : pagemap;
}

int vm_connect(struct vm *vm, uint32_t port, struct error *err)
{
    int ours = -1;
    AUTO_CLOSE int theirs = -1;
    if (socket_pair(SOCK_STREAM | SOCK_NONBLOCK, &ours, &theirs, err))
        return -1;
    notify(vm, VMM_CONNECT, port, theirs);
    return ours;
}

void vm_prefault(struct vm *vm, enum working_stage stage)
{
    if (!vm || stage <= vm->stage)
        return;
    vm->stage = stage;
    notify(vm, VMM_PREFAULT, stage, -1);
}

pid_t vm_pid(const struct vm *vm)
{
    return vm && vm->process ? child_pid(vm->process) : 0;
}

uint64_t vm_last_memory_kill_ns(struct vm *vm)
{
    return vm && vm->console ? console_last_kill_ns(vm->console) : 0;
}

int vm_network(const struct vm *vm)
{
    return vm->network;
}

uint64_t vm_cpu_ns(const struct vm *vm)
{
    clockid_t clock;
    return vm_pid(vm) && clock_getcpuclockid(vm_pid(vm), &clock) == 0 ? clock_read_ns(clock) : 0;
}

bool vm_destroy(struct vm *vm)
{
    if (!vm)
        return false;
    vm->kvm_vm = late_close_hold(&vm->kvm_vm);
    channel_free(vm->channel);
    console_free(vm->console);
    timer_free(vm->deadline);
    fd_close(&vm->network);
    if (vm_pid(vm)) {
        vm->destroyed = true;
        child_kill(vm->process);
        return true;
    }
    child_release(vm->process);
    fd_close(&vm->kvm_vm);
    free(vm);
    return false;
}
