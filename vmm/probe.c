#include "vmm/probe.h"

#include <string.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "vmm/kick.h"
#include "vmm/ram.h"

#define DEADLINE_NS (10 * NS_PER_SECOND)

static int run_guest(const struct probe *probe, const struct kvm_vm *vm,
                     const struct guest_memory *memory, struct error *err)
{
    size_t size = (uintptr_t)probe->code_end - (uintptr_t)probe->code;
    memcpy(guest_memory_at(memory, probe->address, size), probe->code, size);
    timer_t deadline;
    if (probe->enter(vm, memory, probe->address, err) || kick_new(&deadline, err))
        return -1;
    kick_after(deadline, DEADLINE_NS);
    if (ioctl(vm->vcpus[0], KVM_RUN, 0))
        return errno == EINTR ? error_set(err, "a test guest did not finish")
                              : error_errno(err, "a test guest did not start");
    const struct kvm_run *run = vm->runs[0];
    if (run->exit_reason != probe->exit_reason) {
        kvm_vm_describe_exit(vm->vcpus[0], run, err);
        return error_wrap(err, "a test guest failed");
    }
    return probe->has_passed(run) ? 0 : error_set(err, "a test guest got the wrong result");
}

int probe_run(int kvm, const struct probe *probe, struct error *err)
{
    AUTO_FREE struct arch_host *host = arch_host_read(kvm, err);
    struct ram ram;
    struct kvm_vm vm;
    if (!host || ram_map(&ram, VMM_MIN_MEMORY, NULL, err))
        return -1;
    struct arch_machine *arch = arch_machine_new(host, 1);
    int result = kvm_vm_create(&vm, kvm, &ram.memory, arch, 1, err);
    if (result == 0)
        result = run_guest(probe, &vm, &ram.memory, err);
    kvm_vm_close(&vm);
    arch_machine_free(arch);
    ram_unmap(&ram);
    return result;
}
