#include "vmm/machine.h"

#include <string.h>

#include "base/alloc.h"
#include "base/guest_network.h"
#include "vmm/prefault.h"
#include "vmm/vcpus.h"

_Static_assert(VMM_MAX_DISKS == BUS_MAX_DISKS, "every disk has a slot");

struct machine {
    const struct guest *guest;
    struct machine_links links;
    struct arch_machine *arch;
    struct kvm_vm vm;
    struct bus *bus;
    struct vcpus *vcpus;
    unsigned stages_mapped; /* of the working set */
};

static struct machine *machine_new(const struct guest *guest, const struct machine_links *links)
{
    struct machine *machine = NEW(struct machine);
    machine->guest = guest;
    machine->links = *links;
    machine->arch = arch_machine_new(guest->host, guest->cpus);
    machine->vm.fd = -1;
    return machine;
}

void machine_abandon(struct machine *machine)
{
    vcpus_abandon(machine->vcpus);
    bus_free(machine->bus);
    kvm_vm_close(&machine->vm);
    arch_machine_free(machine->arch);
    fd_close(&machine->links.console);
    fd_close(&machine->links.network);
    free(machine);
}

static int make_devices(struct machine *machine, struct error *err)
{
    const struct machine_links *links = &machine->links;
    struct bus_config config = {.loop = links->loop,
                                .memory = &machine->guest->ram.memory,
                                .vmgenid_address = arch_vmgenid_address,
                                .console_fd = links->console,
                                .network_fd = links->network,
                                .image = machine->guest->image,
                                .disk_count = machine->guest->disks.count,
                                .mac = NETWORK_GUEST_MAC,
                                .mtu = NETWORK_MTU,
                                .interrupt = arch_interrupt,
                                .interrupt_context = &machine->vm,
                                .vsock_incoming = links->incoming,
                                .context = links->context};
    memcpy(config.disks, machine->guest->disks.all, sizeof(config.disks));
    machine->bus = bus_new(&config, err);
    return machine->bus ? 0 : -1;
}

/* Needs the devices. */
static int make_vm(struct machine *machine, struct error *err)
{
    const struct guest *guest = machine->guest;
    if (kvm_vm_create(&machine->vm, guest->kvm, &guest->ram.memory, machine->arch, guest->cpus,
                      err))
        return -1;
    struct vcpus_config config = {.loop = machine->links.loop,
                                  .vm = &machine->vm,
                                  .memory = &guest->ram.memory,
                                  .bus = machine->bus,
                                  .ended = machine->links.ended,
                                  .context = machine->links.context};
    machine->vcpus = vcpus_new(&config, err);
    return machine->vcpus ? 0 : -1;
}

static int boot(struct machine *machine, int kernel, int initramfs, const struct vmm_boot *request,
                struct error *err)
{
    const struct guest_memory *memory = &machine->guest->ram.memory;
    if (arch_set_baseline(machine->arch, request->baseline, err) ||
        arch_load_kernel(machine->arch, memory, kernel, initramfs, err) ||
        make_devices(machine, err) || make_vm(machine, err))
        return -1;
    return arch_boot(machine->arch, &machine->vm, memory, machine->bus, request, err);
}

struct machine *machine_boot(const struct guest *guest, const struct machine_links *links,
                             int kernel, int initramfs, const struct vmm_boot *request,
                             struct error *err)
{
    struct machine *machine = machine_new(guest, links);
    if (boot(machine, kernel, initramfs, request, err) == 0)
        return machine;
    machine_abandon(machine);
    return NULL;
}

/* All of the state is decoded and checked before any of it reaches KVM. */
static int load(struct machine *machine, const struct buffer *saved, uint64_t advance_ns,
                struct error *err)
{
    if (make_devices(machine, err))
        return -1;
    struct state state = state_loader(saved->data, saved->length);
    arch_decode(machine->arch, &state);
    bus_state(machine->bus, &state);
    if (state_finish(&state, err) || arch_accept(machine->arch, advance_ns, err) ||
        make_vm(machine, err))
        return -1;
    return arch_restore(machine->arch, &machine->vm, err);
}

struct machine *machine_load(const struct guest *guest, const struct machine_links *links,
                             const struct buffer *saved, uint64_t advance_ns, struct error *err)
{
    struct machine *machine = machine_new(guest, links);
    if (load(machine, saved, advance_ns, err) == 0)
        return machine;
    machine_abandon(machine);
    return NULL;
}

int machine_save(struct machine *machine, struct buffer *saved, struct error *err)
{
    const char *end = vcpus_end(machine->vcpus);
    if (end)
        return error_set(err, "%s", end);
    struct state state = state_saver(saved);
    if (arch_save(machine->arch, &machine->vm, &state, err))
        return -1;
    bus_state(machine->bus, &state);
    return state_finish(&state, err);
}

void machine_pause(struct machine *machine)
{
    if (!machine_running(machine))
        return;
    vcpus_stop(machine->vcpus);
    bus_pause(machine->bus);
    arch_note_pause(&machine->vm);
}

static void map_stages(struct machine *machine, enum working_stage last)
{
    while (machine->stages_mapped <= last)
        prefault(machine->guest, &machine->vm, machine->stages_mapped++);
}

void machine_resume(struct machine *machine)
{
    if (machine_running(machine))
        return;
    /* Not at load, so that a fork that is never resumed copies no page. */
    map_stages(machine, WORKING_WAKE);
    bus_resume(machine->bus);
    vcpus_run(machine->vcpus);
}

void machine_prefault(struct machine *machine, enum working_stage stage)
{
    if (!machine_running(machine) || machine->guest->stages[stage].count == 0)
        return;
    vcpus_stop(machine->vcpus);
    map_stages(machine, stage);
    vcpus_run(machine->vcpus);
}

bool machine_running(const struct machine *machine)
{
    return vcpus_running(machine->vcpus);
}

int machine_vm_fd(const struct machine *machine)
{
    return machine->vm.fd;
}

struct bus *machine_bus(const struct machine *machine)
{
    return machine->bus;
}
