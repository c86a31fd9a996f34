/* KVM's side of a machine: a VM with its memory, interrupt controllers and vCPUs. It belongs to the
 * process that made it: the child of a fork can only close it. */
#pragma once

#include "vmm/arch.h"

struct kvm_vm {
    int fd;
    struct arch_machine *arch; /* borrowed */
    uint32_t cpus;
    int vcpus[VMM_MAX_CPUS];
    struct kvm_run *runs[VMM_MAX_CPUS]; /* where KVM says why each vCPU stopped */
};

int kvm_vm_check_cpus(uint32_t cpus, struct error *err);

/* `kvm` is /dev/kvm. On failure `vm` is left closed. */
int kvm_vm_create(struct kvm_vm *vm, int kvm, const struct guest_memory *memory,
                  struct arch_machine *arch, uint32_t cpus, struct error *err);
void kvm_vm_close(struct kvm_vm *vm);

/* Registers the devices' ioeventfds, so that a queue notification needs no exit to the VMM. Without
 * one it only takes longer, so a failure is ignored. Any thread may call it, once. */
void kvm_vm_connect(const struct kvm_vm *vm, const struct bus *bus);

/* An ioctl in which KVM may map pieces of `pages` pages into this process for its own use, as it
 * does on Intel. It never unmaps them from the child of a fork, so they are kept from one. No other
 * thread may be mapping memory. */
int kvm_vm_ioctl_that_maps(const struct kvm_vm *vm, unsigned long request, unsigned long argument,
                           size_t pages);

/* What an exit that no device can serve means, and where that vCPU was. */
void kvm_vm_describe_exit(int vcpu, const struct kvm_run *run, struct error *why);
