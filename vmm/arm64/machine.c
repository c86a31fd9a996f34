/* The part of vmm/arch.h that makes, saves and restores a machine. */
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "vmm/arm64/arm64.h"
#include "vmm/arm64/cpu_state.h"
#include "vmm/arm64/gic.h"
#include "vmm/arm64/layout.h"
#include "vmm/kvm_vm.h"

_Static_assert(LAYOUT_PORTS + UINT16_MAX < BUS_MMIO_BASE && BUS_MMIO_BASE < LAYOUT_RAM,
               "the virtio windows lie between the ports and RAM");
_Static_assert(LAYOUT_RAM + VMM_MAX_MEMORY <= 1ULL << LAYOUT_ADDRESS_BITS, "all RAM has addresses");

const uint64_t arch_vmgenid_address = LAYOUT_VMGENID;
const unsigned long arch_vm_type = KVM_VM_TYPE_ARM_IPA_SIZE(LAYOUT_ADDRESS_BITS);

/* A guest sees the host's processor and its counter's frequency, which KVM cannot change. */
struct arch_host *arch_host_read(UNUSED int kvm, UNUSED struct error *err)
{
    uint64_t hz;
    __asm__("mrs %0, cntfrq_el0" : "=r"(hz));
    struct arch_host *host = NEW(struct arch_host);
    host->counter_hz = (uint32_t)hz;
    return host;
}

struct arch_machine *arch_machine_new(const struct arch_host *host, uint32_t cpus)
{
    struct arch_machine *arch = NEW(struct arch_machine);
    arch->host = host;
    arch->cpus = cpus;
    arch->gic = -1;
    return arch;
}

void arch_machine_free(struct arch_machine *arch)
{
    fd_close(&arch->gic);
    free(arch->decoded);
    free(arch);
}

struct guest_memory arch_place_ram(uint8_t *host, uint64_t size)
{
    return (struct guest_memory){{{LAYOUT_RAM, size, host}}, 1};
}

/* The features that are not asked for here are not offered: SVE, pointer authentication, memory
 * tagging, performance counters and nested virtualization. */
int arch_set_up_vm(const struct kvm_vm *vm, struct error *err)
{
    struct arch_machine *arch = vm->arch;
    struct kvm_enable_cap report_undecoded = {.cap = KVM_CAP_ARM_NISV_TO_USER};
    if (ioctl(vm->fd, KVM_ARM_PREFERRED_TARGET, &arch->processor) ||
        ioctl(vm->fd, KVM_ENABLE_CAP, &report_undecoded))
        return error_errno(err, "cannot set up a KVM virtual machine");
    arch->processor.features[0] |= 1U << KVM_ARM_VCPU_PSCI_0_2;
    arch->gic = gic_create(vm->fd, err);
    return arch->gic < 0 ? -1 : 0;
}

int arch_set_up_vcpu(const struct arch_machine *arch, int vcpu, uint32_t index, struct error *err)
{
    if (ioctl(vcpu, KVM_ARM_VCPU_INIT, &arch->processor))
        return error_errno(err, "cannot set up a vCPU");
    return index + 1 == arch->cpus ? gic_start(arch->gic, err) : 0;
}

int arch_save(struct arch_machine *arch, const struct kvm_vm *vm, struct state *state,
              struct error *err)
{
    AUTO_FREE struct board *board = board_new(arch->cpus);
    for (uint32_t i = 0; i < arch->cpus; i++) {
        if (cpu_state_read(&board->cpus[i], vm->vcpus[i], err))
            return -1;
    }
    if (gic_read(arch->gic, board, err))
        return -1;
    board->counter.hz = arch->host->counter_hz;
    if (cpu_get(vm->vcpus[0], KVM_REG_ARM_TIMER_CNT, &board->counter.ticks))
        return error_errno(err, "cannot read the guest's counter");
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
    struct counter *counter = &arch->decoded->counter;
    if (counter->hz != arch->host->counter_hz)
        return error_set(err, "the snapshot's counter runs at %u Hz, and this host's at %u Hz",
                         counter->hz, arch->host->counter_hz);
    counter_advance(counter, advance_ns);
    return 0;
}

int arch_restore(struct arch_machine *arch, const struct kvm_vm *vm, struct error *err)
{
    AUTO_FREE struct board *board = arch->decoded;
    arch->decoded = NULL;
    /* One write sets the offset of the whole VM, so the vCPUs are exactly in step. */
    if (cpu_set(vm->vcpus[0], KVM_REG_ARM_TIMER_CNT, &board->counter.ticks))
        return error_errno(err, "cannot restore the guest's counter");
    for (uint32_t i = 0; i < arch->cpus; i++) {
        if (cpu_state_write(&board->cpus[i], vm->vcpus[i], err))
            return -1;
    }
    return gic_write(arch->gic, board, err);
}
