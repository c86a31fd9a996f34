/* The part of vmm/arch.h that a running guest needs: interrupts, port I/O and its vCPUs' states. */
#include <asm/processor-flags.h>
#include <sys/ioctl.h>

#include "vmm/kvm_vm.h"
#include "vmm/x86/boot.h"
#include "vmm/x86/x86.h"

#define RESET_VECTOR 0xfffffff0

/* struct kvm_run, and the page after it, which holds the data of port I/O. */
const size_t arch_run_size = (KVM_PIO_PAGE_OFFSET + 1) * GUEST_PAGE_SIZE;

void arch_interrupt(void *context, uint32_t irq)
{
    const struct kvm_vm *vm = context;
    struct kvm_msi message;
    if (irqchip_message(&vm->arch->irqchip, irq, &message))
        ioctl(vm->fd, KVM_SIGNAL_MSI, &message);
    pic_raise(&vm->arch->irqchip.pic, irq);
}

/* The PIC is wired to that vCPU alone. KVM keeps the vector until the guest can take it. */
void arch_prepare_first_vcpu(const struct kvm_vm *vm)
{
    struct kvm_interrupt request = {.irq = pic_take(&vm->arch->irqchip.pic)};
    if (request.irq)
        ioctl(vm->vcpus[0], KVM_INTERRUPT, &request);
}

bool arch_serve_exit(const struct kvm_vm *vm, struct kvm_run *run, struct bus *bus,
                     const struct guest_memory *memory, struct arch_exit *result)
{
    struct irqchip *irqchip = &vm->arch->irqchip;
    *result = (struct arch_exit){0};
    if (run->exit_reason == KVM_EXIT_MMIO)
        return irqchip_mmio(irqchip, run->mmio.phys_addr, run->mmio.data, run->mmio.len,
                            run->mmio.is_write);
    if (run->exit_reason != KVM_EXIT_IO)
        return false;
    bool is_write = run->io.direction == KVM_EXIT_IO_OUT;
    for (size_t i = 0; i < run->io.count; i++) {
        uint8_t *data = (uint8_t *)run + run->io.data_offset + i * run->io.size;
        /* The serial port is the bus's only device with an I/O port. */
        if (bus_port(bus, run->io.port, data, run->io.size, is_write))
            result->used_console = true;
        else if (!pic_port(&irqchip->pic, run->io.port, data, is_write) && !result->end)
            result->end = boot_reset_port(memory, run->io.port, data, is_write);
    }
    result->needs_first_vcpu = pic_has_request(&irqchip->pic);
    return true;
}

const char *arch_describe_exit(const struct kvm_run *run)
{
    return run->exit_reason == KVM_EXIT_SHUTDOWN ? "the guest had a triple fault" : NULL;
}

void arch_describe_registers(int vcpu, struct buffer *text)
{
    struct kvm_regs regs;
    struct kvm_sregs sregs;
    if (ioctl(vcpu, KVM_GET_REGS, &regs) || ioctl(vcpu, KVM_GET_SREGS, &sregs))
        buffer_format(text, "its registers cannot be read");
    else if (sregs.cs.base + regs.rip == RESET_VECTOR) /* as KVM leaves them on AMD's processors */
        buffer_format(text, "this processor loses the registers; --early-console may show more");
    else
        buffer_format(text,
                      "rip=%#llx rsp=%#llx rflags=%#llx cs=%#x cr0=%#llx cr2=%#llx cr3=%#llx "
                      "cr4=%#llx efer=%#llx idt=%#llx",
                      regs.rip, regs.rsp, regs.rflags, sregs.cs.selector, sregs.cr0, sregs.cr2,
                      sregs.cr3, sregs.cr4, sregs.efer, sregs.idt.base);
}

bool arch_vcpu_awaits_start(int vcpu)
{
    struct kvm_mp_state state = {0};
    return ioctl(vcpu, KVM_GET_MP_STATE, &state) == 0 &&
           state.mp_state == KVM_MP_STATE_UNINITIALIZED;
}

bool arch_vcpu_is_off(int vcpu)
{
    struct kvm_mp_state activity;
    struct kvm_regs regs;
    if (ioctl(vcpu, KVM_GET_MP_STATE, &activity) || ioctl(vcpu, KVM_GET_REGS, &regs))
        return false;
    return activity.mp_state != KVM_MP_STATE_RUNNABLE && !(regs.rflags & X86_EFLAGS_IF);
}
