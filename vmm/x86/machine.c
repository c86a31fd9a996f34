/* The part of vmm/arch.h that makes, boots, saves and restores a machine. */
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "vmm/uapi.h"
#include "vmm/x86/baseline.h"
#include "vmm/x86/boot.h"
#include "vmm/x86/layout.h"
#include "vmm/x86/x86.h"

_Static_assert(BUS_MMIO_BASE >= LAYOUT_HOLE, "RAM must not cover the devices");

#define TSS_PAGES 3

const uint64_t arch_vmgenid_address = LAYOUT_VMGENID;
const unsigned long arch_vm_type = 0;

struct arch_host *arch_host_read(int kvm, struct error *err)
{
    struct arch_host *host = NEW(struct arch_host);
    if (cpuid_of_host(kvm, &host->cpuid, err) == 0)
        return host;
    free(host);
    return NULL;
}

struct arch_machine *arch_machine_new(const struct arch_host *host, uint32_t cpus)
{
    struct arch_machine *arch = NEW(struct arch_machine);
    arch->host = host;
    arch->cpus = cpus;
    arch->cpuid = host->cpuid;
    irqchip_reset(&arch->irqchip);
    return arch;
}

void arch_machine_free(struct arch_machine *arch)
{
    free(arch->decoded);
    free(arch);
}

struct guest_memory arch_place_ram(uint8_t *host, uint64_t size)
{
    struct guest_memory memory = {{{0, MIN(size, LAYOUT_HOLE), host}}, 1};
    if (size > LAYOUT_HOLE)
        memory.regions[memory.region_count++] =
            (struct guest_region){LAYOUT_HOLE_END, size - LAYOUT_HOLE, host + LAYOUT_HOLE};
    return memory;
}

int arch_set_up_vm(const struct kvm_vm *vm, struct error *err)
{
    /* AMD's performance counters exist whatever CPUID says. Linux before 5.18 cannot turn them off,
     * so a failure is ignored. */
    struct kvm_enable_cap no_counters = {.cap = KVM_CAP_PMU_CAPABILITY,
                                         .args = {KVM_PMU_CAP_DISABLE}};
    ioctl(vm->fd, KVM_ENABLE_CAP, &no_counters);
    struct kvm_enable_cap local_apics = {.cap = KVM_CAP_SPLIT_IRQCHIP};
    if (kvm_vm_ioctl_that_maps(vm, KVM_SET_TSS_ADDR, LAYOUT_KVM_TSS, TSS_PAGES) ||
        ioctl(vm->fd, KVM_ENABLE_CAP, &local_apics))
        return error_errno(err, "cannot make the guest's interrupt controllers");
    return 0;
}

int arch_set_up_vcpu(const struct arch_machine *arch, int vcpu, uint32_t index, struct error *err)
{
    return cpuid_apply(&arch->cpuid, vcpu, index, arch->cpus, err);
}

int arch_set_baseline(struct arch_machine *arch, enum vmm_baseline baseline, struct error *err)
{
    return baseline_apply(&arch->cpuid, baseline, err);
}

int arch_load_kernel(struct arch_machine *arch, const struct guest_memory *memory, int kernel,
                     int initramfs, struct error *err)
{
    if (loader_load_kernel(kernel, memory, &arch->kernel, err))
        return -1;
    return loader_load_initramfs(initramfs, memory, &arch->kernel, err);
}

int arch_boot(const struct arch_machine *arch, const struct kvm_vm *vm,
              const struct guest_memory *memory, const struct bus *bus,
              const struct vmm_boot *request, struct error *err)
{
    struct boot_plan plan = {.kernel = arch->kernel,
                             .extra_command_line = request->extra_command_line,
                             .early_console = request->early_console,
                             .description = request->description,
                             .cpus = arch->cpus};
    plan.slots = bus_slots(bus, &plan.slot_count);
    if (boot_describe_machine(memory, &plan, err))
        return -1;
    for (uint32_t i = 0; i < arch->cpus; i++) {
        if (boot_prepare_cpu(vm->vcpus[i], &arch->cpuid, err))
            return -1;
    }
    return boot_enter(vm->vcpus[0], memory, arch->kernel.entry, err);
}

int arch_save(struct arch_machine *arch, const struct kvm_vm *vm, struct state *state,
              struct error *err)
{
    AUTO_FREE struct board *board = board_new(arch->cpus);
    board->cpuid = arch->cpuid;
    board->clocks = arch->clocks;
    board->irqchip = arch->irqchip;
    if (board_read(board, vm, err))
        return -1;
    arch->clocks = board->clocks;
    board_encode(board, state);
    return 0;
}

void arch_decode(struct arch_machine *arch, struct state *state)
{
    arch->decoded = board_new(arch->cpus);
    board_encode(arch->decoded, state);
}

int arch_accept(struct arch_machine *arch, uint64_t advance_ns, struct error *err)
{
    struct board *board = arch->decoded;
    if (cpuid_check(&board->cpuid, &arch->host->cpuid, err))
        return -1;
    clocks_advance(&board->clocks, advance_ns);
    for (uint32_t i = 0; i < board->cpu_count; i++) {
        cpu_state_rearm_timer(&board->cpus[i], board->clocks.tsc);
        cpu_state_keep_components(&board->cpus[i], cpuid_xsave_components(&board->cpuid));
    }
    arch->cpuid = board->cpuid;
    arch->irqchip = board->irqchip;
    arch->clocks = board->clocks;
    return 0;
}

int arch_restore(struct arch_machine *arch, const struct kvm_vm *vm, struct error *err)
{
    AUTO_FREE struct board *board = arch->decoded;
    arch->decoded = NULL;
    return board_write(board, vm, err);
}
