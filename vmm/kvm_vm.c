#include "vmm/kvm_vm.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

int kvm_vm_check_cpus(uint32_t cpus, struct error *err)
{
    if (cpus < 1 || cpus > VMM_MAX_CPUS)
        return error_set(err, "a guest has 1 to %d vCPUs, not %u", VMM_MAX_CPUS, cpus);
    return 0;
}

static int add_memory(const struct kvm_vm *vm, const struct guest_memory *memory, struct error *err)
{
    for (uint32_t i = 0; i < memory->region_count; i++) {
        const struct guest_region *region = &memory->regions[i];
        struct kvm_userspace_memory_region slot = {.slot = i,
                                                   .guest_phys_addr = region->address,
                                                   .memory_size = region->size,
                                                   .userspace_addr = (uintptr_t)region->host};
        if (ioctl(vm->fd, KVM_SET_USER_MEMORY_REGION, &slot))
            return error_errno(err, "cannot give the guest its memory");
    }
    return 0;
}

static int add_vcpu(struct kvm_vm *vm, struct error *err)
{
    AUTO_CLOSE int fd = ioctl(vm->fd, KVM_CREATE_VCPU, (unsigned long)vm->cpus);
    void *run =
        fd < 0 ? MAP_FAILED : mmap(NULL, arch_run_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (run == MAP_FAILED)
        return error_errno(err, "cannot make a vCPU");
    vm->runs[vm->cpus] = run;
    vm->vcpus[vm->cpus++] = fd_take(&fd);
    return 0;
}

/* Memory goes first: once there are interrupt controllers, adding it waits for an RCU grace period.
 */
static int populate(struct kvm_vm *vm, const struct guest_memory *memory,
                    const struct arch_machine *arch, uint32_t cpus, struct error *err)
{
    if (add_memory(vm, memory, err) || arch_set_up_vm(vm, err))
        return -1;
    for (uint32_t i = 0; i < cpus; i++) {
        if (add_vcpu(vm, err) || arch_set_up_vcpu(arch, vm->vcpus[i], i, err))
            return -1;
    }
    return 0;
}

int kvm_vm_create(struct kvm_vm *vm, int kvm, const struct guest_memory *memory,
                  struct arch_machine *arch, uint32_t cpus, struct error *err)
{
    *vm = (struct kvm_vm){.fd = -1, .arch = arch};
    if (kvm_vm_check_cpus(cpus, err))
        return -1;
    do
        vm->fd = ioctl(kvm, KVM_CREATE_VM, arch_vm_type);
    while (vm->fd < 0 && errno == EINTR);
    if (vm->fd < 0)
        return error_errno(err, "cannot make a KVM virtual machine");
    if (populate(vm, memory, arch, cpus, err)) {
        kvm_vm_close(vm);
        return -1;
    }
    return 0;
}

void kvm_vm_close(struct kvm_vm *vm)
{
    for (; vm->cpus > 0; vm->cpus--) {
        munmap(vm->runs[vm->cpus - 1], arch_run_size);
        fd_close(&vm->vcpus[vm->cpus - 1]);
    }
    fd_close(&vm->fd);
}

void kvm_vm_connect(const struct kvm_vm *vm, const struct bus *bus)
{
    size_t count;
    const struct bus_slot *slots = bus_slots(bus, &count);
    for (const struct bus_slot *slot = slots; slot < slots + count; slot++) {
        struct kvm_ioeventfd kick = {.addr = slot->kick_address, .len = 4, .fd = slot->kick_fd};
        if (kick.fd >= 0)
            ioctl(vm->fd, KVM_IOEVENTFD, &kick);
    }
}

void kvm_vm_describe_exit(const struct kvm_run *run, struct error *why)
{
    const char *known = arch_describe_exit(run);
    if (known)
        error_set(why, "%s", known);
    else if (run->exit_reason == KVM_EXIT_INTERNAL_ERROR)
        error_set(why, "KVM could not %s (internal error %u)",
                  run->internal.suberror == KVM_INTERNAL_ERROR_EMULATION
                      ? "emulate one of the guest's instructions"
                      : "go on with the guest",
                  run->internal.suberror);
    else if (run->exit_reason == KVM_EXIT_FAIL_ENTRY)
        error_set(why, "the processor refused the guest's state (reason %#llx)",
                  run->fail_entry.hardware_entry_failure_reason);
    else
        error_set(why, "KVM stopped the guest for an unexpected reason (%u)", run->exit_reason);
}
