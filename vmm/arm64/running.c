/* The part of vmm/arch.h that a running guest needs: interrupts, the serial port, and its end. */
#include <sys/ioctl.h>

#include "vmm/arch.h"
#include "vmm/arm64/cpu_state.h"
#include "vmm/arm64/gic.h"
#include "vmm/arm64/layout.h"
#include "vmm/kvm_vm.h"

#ifndef KVM_SYSTEM_EVENT_RESET_FLAG_PSCI_RESET2 /* Linux 5.18 */
#define KVM_SYSTEM_EVENT_RESET_FLAG_PSCI_RESET2 1
#endif

const size_t arch_run_size = GUEST_PAGE_SIZE;

void arch_interrupt(void *context, uint32_t irq)
{
    const struct kvm_vm *vm = context;
    uint32_t line = KVM_ARM_IRQ_TYPE_SPI << KVM_ARM_IRQ_TYPE_SHIFT | (GIC_FIRST_SHARED + irq);
    ioctl(vm->fd, KVM_IRQ_LINE, &(struct kvm_irq_level){.irq = line, .level = 1});
    ioctl(vm->fd, KVM_IRQ_LINE, &(struct kvm_irq_level){.irq = line, .level = 0});
}

void arch_prepare_first_vcpu(UNUSED const struct kvm_vm *vm)
{
}

/* The command line has Linux ask for a warm reset, which is PSCI's SYSTEM_RESET2, only on a panic.
 */
static const char *describe_end(const struct kvm_run *run)
{
    if (run->system_event.type == KVM_SYSTEM_EVENT_SHUTDOWN)
        return "the guest powered off";
    return run->system_event.flags & KVM_SYSTEM_EVENT_RESET_FLAG_PSCI_RESET2
               ? "the guest's kernel panicked"
               : "the guest rebooted";
}

/* A guest powers off through PSCI, so its use of the console need not start a check for a halt. */
bool arch_serve_exit(UNUSED const struct kvm_vm *vm, struct kvm_run *run, struct bus *bus,
                     UNUSED const struct guest_memory *memory, struct arch_exit *result)
{
    *result = (struct arch_exit){0};
    if (run->exit_reason == KVM_EXIT_SYSTEM_EVENT) {
        result->end = describe_end(run);
        return true;
    }
    if (run->exit_reason != KVM_EXIT_MMIO || run->mmio.phys_addr - LAYOUT_PORTS > UINT16_MAX)
        return false;
    bus_port(bus, (uint16_t)(run->mmio.phys_addr - LAYOUT_PORTS), run->mmio.data, run->mmio.len,
             run->mmio.is_write);
    return true;
}

const char *arch_describe_exit(const struct kvm_run *run)
{
    return run->exit_reason == KVM_EXIT_ARM_NISV
               ? "the guest went outside its memory with an instruction that KVM cannot decode"
               : NULL;
}

void arch_describe_registers(int vcpu, struct buffer *text)
{
    static const struct {
        const char *name;
        uint64_t id;
    } shown[] = {
        {"pc", CORE_REGISTER(pc)},
        {"pstate", CORE_REGISTER(pstate)},
        {"sctlr", ARM64_SYS_REG(3, 0, 1, 0, 0)},
        {"esr", ARM64_SYS_REG(3, 0, 5, 2, 0)},
        {"far", ARM64_SYS_REG(3, 0, 6, 0, 0)},
        {"vbar", ARM64_SYS_REG(3, 0, 12, 0, 0)},
    };
    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        uint64_t value = 0;
        if (cpu_get(vcpu, shown[i].id, &value) == 0)
            buffer_format(text, "%s%s=%#jx", i ? " " : "", shown[i].name, (uintmax_t)value);
    }
}

/* A vCPU waits for its start inside KVM_RUN. */
bool arch_vcpu_awaits_start(UNUSED int vcpu)
{
    return false;
}

bool arch_vcpu_is_off(int vcpu)
{
    return cpu_is_powered_off(vcpu);
}

/* KVM has no way to tell it. The command line turns its watchdogs off instead. */
void arch_note_pause(UNUSED const struct kvm_vm *vm)
{
}
