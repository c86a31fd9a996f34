#include "vmm/kvm_vm.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

/* With a first vCPU: the APIC's access page, and on old processors a page table. */
#define KVM_OWN_MAPPINGS 2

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

/* Where the kernel will put the next mappings of that size. A failure leaves MAP_FAILED. */
static void foresee_mappings(void *places[KVM_OWN_MAPPINGS], size_t size)
{
    for (size_t i = 0; i < KVM_OWN_MAPPINGS; i++)
        places[i] = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < KVM_OWN_MAPPINGS; i++)
        munmap(places[i], size);
}

/* KVM does not say where it maps, and this process cannot read its own map. The advice fails where
 * nothing was mapped. */
int kvm_vm_ioctl_that_maps(const struct kvm_vm *vm, unsigned long request, unsigned long argument,
                           size_t pages)
{
    void *places[KVM_OWN_MAPPINGS];
    size_t size = pages * (size_t)getpagesize();
    foresee_mappings(places, size);
    int result = ioctl(vm->fd, request, argument);
    for (size_t i = 0; result >= 0 && i < KVM_OWN_MAPPINGS; i++)
        madvise(places[i], size, MADV_DONTFORK);
    return result;
}

static int add_vcpu(struct kvm_vm *vm, struct error *err)
{
    AUTO_CLOSE int fd = vm->cpus == 0 ? kvm_vm_ioctl_that_maps(vm, KVM_CREATE_VCPU, 0, 1)
                                      : ioctl(vm->fd, KVM_CREATE_VCPU, (unsigned long)vm->cpus);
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

static void name_exit(const struct kvm_run *run, struct error *why)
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

void kvm_vm_describe_exit(int vcpu, const struct kvm_run *run, struct error *why)
{
    struct error cause;
    AUTO_BUFFER struct buffer registers = {0};
    name_exit(run, &cause);
    arch_describe_registers(vcpu, &registers);
    error_set(why, "%s (%s)", cause.text, buffer_text(&registers));
}
