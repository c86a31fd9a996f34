#include "vmm/server.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "snapshot/capture.h"
#include "vmm/arch.h"
#include "vmm/fork_server.h"
#include "vmm/machine.h"
#include "vmm/messages.h"
#include "vmm/prefault.h"

/* A guest can connect faster than the supervisor reads. */
#define MAX_UNSENT (64 * KIB)

struct server {
    struct guest guest;
    struct loop *loop;
    struct channel *channel;
    struct machine *machine;
    bool finished;
    struct recording recording;

    /* Set in the child of a fork, until it has a machine of its own. */
    int fork_server_channel;
    struct buffer frozen;
    uint64_t frozen_at_ns;
};

static void answer(struct server *server, uint32_t id, const void *data, size_t length)
{
    channel_send_data(server->channel, VMM_DONE, id, data, length);
}

static void announce_machine(struct server *server, uint32_t id, const void *data, size_t length)
{
    channel_send(server->channel, &(struct message){.type = VMM_DONE,
                                                    .id = id,
                                                    .data = data,
                                                    .length = length,
                                                    .fds = {machine_vm_fd(server->machine)},
                                                    .fd_count = 1});
}

static void refuse(struct server *server, uint32_t id, const struct error *why)
{
    channel_send_data(server->channel, VMM_FAILED, id, why->text, strlen(why->text));
}

static int malformed(const struct message *request, struct error *err)
{
    return error_set(err, "the VMM got a malformed request of type %u", request->type);
}

static void on_incoming(void *context, uint32_t port, uint32_t token)
{
    struct server *server = context;
    if (channel_queued(server->channel) > MAX_UNSENT)
        bus_vsock_refuse(machine_bus(server->machine), token);
    else
        channel_send_data(server->channel, VMM_INCOMING, token, &port, sizeof(port));
}

static void on_guest_end(void *context, const char *why)
{
    struct server *server = context;
    if (!server->finished)
        channel_send_data(server->channel, VMM_ENDED, 0, why, strlen(why));
    server->finished = true;
}

static struct machine_links link_to(struct server *server, int console, int network)
{
    return (struct machine_links){.loop = server->loop,
                                  .console = console,
                                  .network = network,
                                  .incoming = on_incoming,
                                  .ended = on_guest_end,
                                  .context = server};
}

/* Takes the descriptors that a boot and a restore have in common. The request's own `files` come
 * after enum vmm_fd. */
static int take_descriptors(struct server *server, struct message *request, size_t files,
                            size_t disks, struct machine_links *links, struct error *err)
{
    if (disks != server->guest.disks.count || request->fd_count != VMM_FD_COMMON + files)
        return malformed(request, err);
    int *fds = request->fds;
    server->guest.kvm = fd_take(&fds[VMM_FD_KVM]);
    server->guest.image = disk_open(&(int){fd_take(&fds[VMM_FD_IMAGE])}, 1, err);
    *links = link_to(server, fd_take(&fds[VMM_FD_CONSOLE]), fd_take(&fds[VMM_FD_NETWORK]));
    return server->guest.image ? 0 : error_wrap(err, "the image");
}

static int serve_boot(struct server *server, struct message *request, struct error *err)
{
    struct vmm_boot boot;
    struct machine_links links;
    if (!message_copy(request, &boot, sizeof(boot)) || boot.description >= VMM_DESCRIPTION_COUNT ||
        boot.baseline >= VMM_BASELINE_COUNT ||
        !memchr(boot.extra_command_line, '\0', sizeof(boot.extra_command_line)))
        return malformed(request, err);
    if (take_descriptors(server, request, 2, boot.disk_count, &links, err) ||
        guest_create(&server->guest, boot.cpus, boot.memory_size, err))
        return -1;
    server->machine = machine_boot(&server->guest, &links, request->fds[VMM_FD_COMMON],
                                   request->fds[VMM_FD_COMMON + 1], &boot, err);
    if (!server->machine)
        return -1;
    announce_machine(server, request->id, NULL, 0);
    machine_resume(server->machine);
    return 0;
}

static int serve_restore(struct server *server, struct message *request, struct error *err)
{
    struct vmm_restore restore;
    struct machine_links links;
    if (!message_copy(request, &restore, sizeof(restore)) || restore.has_template > 1 ||
        restore.has_diff > 1)
        return malformed(request, err);
    if (take_descriptors(server, request, (size_t)restore.has_template + restore.has_diff,
                         restore.disk_count, &links, err))
        return -1;
    int *files = &request->fds[VMM_FD_COMMON];
    int template = restore.has_template ? fd_take(&files[0]) : -1;
    int diff = restore.has_diff ? files[restore.has_template] : -1;
    AUTO_BUFFER struct buffer saved = {0};
    if (guest_restore(&server->guest, template, diff, &saved, err))
        return -1;
    if (restore.records)
        prefault_begin_recording(&server->guest);
    server->machine = machine_load(&server->guest, &links, &saved, restore.advance_ns, err);
    if (!server->machine)
        return -1;
    announce_machine(server, request->id, NULL, 0);
    if (!restore.paused)
        machine_resume(server->machine);
    return 0;
}

static int serve_probe(struct server *server, struct message *request, struct error *err)
{
    if (request->fd_count != 1)
        return malformed(request, err);
    if (arch_probe(request->fds[0], err))
        return -1;
    answer(server, request->id, NULL, 0);
    return 0;
}

static int serve_pause(struct server *server, struct message *request, UNUSED struct error *err)
{
    machine_pause(server->machine);
    answer(server, request->id, NULL, 0);
    return 0;
}

static int serve_resume(struct server *server, struct message *request, UNUSED struct error *err)
{
    machine_resume(server->machine);
    answer(server, request->id, NULL, 0);
    return 0;
}

static int write_snapshot(struct server *server, struct message *request,
                          const struct vmm_snapshot *options, struct error *err)
{
    AUTO_BUFFER struct buffer saved = {0};
    if ((options->durable && disks_freeze(&server->guest.disks, &request->fds[2], err)) ||
        machine_save(server->machine, &saved, err))
        return -1;
    const struct guest *guest = &server->guest;
    struct snapshot_source source = {.kind = options->flat ? SNAPSHOT_TEMPLATE : SNAPSHOT_DIFF,
                                     .memory = guest->ram.host,
                                     .memory_size = guest->ram.size,
                                     .template = guest->template,
                                     .pagemap = request->fds[1],
                                     .cpus = guest->cpus,
                                     .note = (const char *)request->data + sizeof(*options),
                                     .note_length = request->length - sizeof(*options),
                                     .state = saved.data,
                                     .state_length = saved.length};
    if (snapshot_capture(request->fds[0], &source, err))
        return -1;
    if (!options->durable)
        return 0;
    if (fsync(request->fds[0]))
        return error_errno(err, "cannot flush the snapshot");
    return bus_flush(machine_bus(server->machine), err);
}

static int serve_snapshot(struct server *server, struct message *request, struct error *err)
{
    struct vmm_snapshot options;
    if (request->length < sizeof(options))
        return malformed(request, err);
    memcpy(&options, request->data, sizeof(options));
    if (request->fd_count != 2 + (options.durable ? 2 * server->guest.disks.count : 0))
        return malformed(request, err);
    bool was_running = machine_running(server->machine);
    machine_pause(server->machine);
    int result = write_snapshot(server, request, &options, err);
    if (was_running && (result || !options.stay_paused))
        machine_resume(server->machine);
    if (result == 0)
        answer(server, request->id, NULL, 0);
    return result;
}

static int serve_mark(struct server *server, struct message *request, struct error *err)
{
    if (request->fd_count != 1)
        return malformed(request, err);
    if (prefault_mark(&server->guest, &server->recording, request->fds[0], err))
        return -1;
    answer(server, request->id, NULL, 0);
    return 0;
}

static int serve_record(struct server *server, struct message *request, struct error *err)
{
    if (request->fd_count != 2)
        return malformed(request, err);
    if (prefault_mark(&server->guest, &server->recording, request->fds[1], err) ||
        prefault_record(&server->guest, &server->recording, request->fds[0], err))
        return -1;
    answer(server, request->id, NULL, 0);
    return 0;
}

static int serve_prefault(struct server *server, struct message *request, UNUSED struct error *err)
{
    if (request->id < WORKING_STAGES)
        machine_prefault(server->machine, request->id);
    return 0;
}

/* In the child of a fork: keeps the guest, and closes all that belongs to the parent. */
static void leave_parent(struct server *server)
{
    loop_disown(server->loop);
    machine_abandon(server->machine);
    channel_free(server->channel);
    server->machine = NULL;
    server->channel = NULL;
    prefault_skip_browser(&server->guest);
}

static int serve_fork(struct server *server, struct message *request, struct error *err)
{
    if (request->fd_count != 1 + 2 * server->guest.disks.count)
        return malformed(request, err);
    bool was_running = machine_running(server->machine);
    uint64_t stopped_at_ns = clock_monotonic_ns();
    machine_pause(server->machine);
    bool failed = disks_freeze(&server->guest.disks, &request->fds[1], err) ||
                  machine_save(server->machine, &server->frozen, err);
    server->frozen_at_ns = clock_monotonic_ns();
    pid_t pid = failed ? -1 : fork_sibling(err);
    if (pid == 0) {
        server->fork_server_channel = fd_take(&request->fds[0]);
        leave_parent(server);
        return 0;
    }
    struct vmm_forked forked = {.stall_ns = clock_monotonic_ns() - stopped_at_ns};
    if (was_running)
        machine_resume(server->machine);
    buffer_free(&server->frozen);
    if (pid < 0)
        return -1;
    answer(server, request->id, &forked, sizeof(forked));
    return 0;
}

static int serve_connect(struct server *server, struct message *request, UNUSED struct error *err)
{
    if (request->fd_count == 1)
        bus_vsock_connect(machine_bus(server->machine), request->id, fd_take(&request->fds[0]));
    return 0;
}

static int serve_accept(struct server *server, struct message *request, UNUSED struct error *err)
{
    if (request->fd_count == 1)
        bus_vsock_accept(machine_bus(server->machine), request->id, fd_take(&request->fds[0]));
    else
        bus_vsock_refuse(machine_bus(server->machine), request->id);
    return 0;
}

/* A handler sends its own reply on success. on_request() sends the failures. */
static const struct {
    int (*serve)(struct server *server, struct message *request, struct error *err);
    bool is_first; /* it comes before there is a machine, and the others after */
} handlers[] = {
    [VMM_BOOT] = {serve_boot, true},      [VMM_RESTORE] = {serve_restore, true},
    [VMM_PROBE] = {serve_probe, true},    [VMM_PAUSE] = {serve_pause, false},
    [VMM_RESUME] = {serve_resume, false}, [VMM_SNAPSHOT] = {serve_snapshot, false},
    [VMM_FORK] = {serve_fork, false},     [VMM_CONNECT] = {serve_connect, false},
    [VMM_ACCEPT] = {serve_accept, false}, [VMM_RECORD] = {serve_record, false},
    [VMM_MARK] = {serve_mark, false},     [VMM_PREFAULT] = {serve_prefault, false},
};

static int dispatch(struct server *server, struct message *request, struct error *err)
{
    if (request->type >= COUNT_OF(handlers) || !handlers[request->type].serve)
        return malformed(request, err);
    if (handlers[request->type].is_first != !server->machine)
        return error_set(err, "the VMM has %s", server->machine ? "a guest already" : "no guest");
    return handlers[request->type].serve(server, request, err);
}

static void on_request(void *context, struct message *request)
{
    struct server *server = context;
    struct error why;
    if (server->finished)
        return;
    if (request->type == VMM_LAYERS) {
        if (disks_take_layers(&server->guest.disks, request, &why))
            on_guest_end(server, why.text);
        return;
    }
    if (dispatch(server, request, &why))
        refuse(server, request->id, &why);
    server->finished = !server->machine;
}

static void on_hang_up(void *context, const char *why)
{
    struct server *server = context;
    if (why)
        log_line("cannot talk to the supervisor: %s", why);
    server->finished = true;
}

static int attach(struct server *server, int channel, struct error *err)
{
    static const struct channel_ops ops = {.message = on_request, .closed = on_hang_up};
    loop_free(server->loop);
    server->loop = loop_new(err);
    if (!server->loop)
        return -1;
    server->channel = channel_new(server->loop, channel, VMM_MAX_MESSAGE, &ops, server);
    server->finished = false;
    return 0;
}

/* A clone is a restore whose memory is already in place. */
static void start_clone(struct server *server, const struct clone_order *order)
{
    struct error why;
    struct machine_links links = link_to(server, order->console, order->network);
    disks_branch(&server->guest.disks, order->layers);
    server->machine = machine_load(&server->guest, &links, &server->frozen,
                                   clock_monotonic_ns() - server->frozen_at_ns, &why);
    buffer_free(&server->frozen);
    if (!server->machine) {
        refuse(server, order->id, &why);
        server->finished = true;
        return;
    }
    announce_machine(server, order->id, &(struct vmm_cloned){getpid()}, sizeof(struct vmm_cloned));
    if (!order->paused)
        machine_resume(server->machine);
}

/* A clone goes round this loop again, so the stack does not grow with each generation of forks. */
static int serve_generations(struct server *server, struct error *err)
{
    for (;;) {
        while (!server->finished)
            loop_run_once(server->loop, -1);
        if (server->fork_server_channel < 0)
            return 0;
        struct clone_order order;
        int ordered = fork_server_run(fd_take(&server->fork_server_channel),
                                      server->guest.disks.count, &order, err);
        if (ordered <= 0)
            return ordered;
        if (attach(server, order.channel, err))
            return -1;
        start_clone(server, &order);
    }
}

int server_run(int channel, struct error *err)
{
    /* Never freed: vCPU threads use the guest until the process ends. */
    struct server *server = NEW(struct server);
    server->fork_server_channel = -1;
    return attach(server, channel, err) ? -1 : serve_generations(server, err);
}
