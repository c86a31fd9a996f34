#include "vmm/arm64/boot.h"

#include "devices/serial.h"
#include "vmm/arm64/arm64.h"
#include "vmm/arm64/cpu_state.h"
#include "vmm/arm64/device_tree.h"
#include "vmm/arm64/layout.h"
#include "vmm/command_line.h"

static const char own_command_line[] =
    /* Mark the reset after a panic as warm: see arch_serve_exit(). */
    "reboot=panic_warm "
    /* Nothing tells the guest that it was paused, so a jump of its clock looks like a stall. */
    "rcupdate.rcu_cpu_stall_suppress=1 "
    /* A guest is one trust domain, and an arm64 kernel cannot be built without these. */
    "mitigations=off ";

int arch_set_baseline(UNUSED struct arch_machine *arch, enum vmm_baseline baseline,
                      struct error *err)
{
    if (baseline != VMM_BASELINE_HOST)
        return error_set(err, "cpu_baseline names an x86-64 level, and this host is arm64");
    return 0;
}

int arch_load_kernel(struct arch_machine *arch, const struct guest_memory *memory, int kernel,
                     int initramfs, struct error *err)
{
    return loader_load(kernel, initramfs, memory, &arch->kernel, err);
}

/* A new vCPU is at EL1, with its MMU off and its interrupts masked. */
int boot_enter(const struct kvm_vm *vm, uint64_t entry, struct error *err)
{
    if (cpu_set(vm->vcpus[0], CORE_REGISTER(pc), &entry) ||
        cpu_set(vm->vcpus[0], CORE_REGISTER(regs[0]), &(uint64_t){LAYOUT_DEVICE_TREE}))
        return error_errno(err, "cannot set the first vCPU's registers");
    for (uint32_t i = 1; i < vm->cpus; i++) {
        if (cpu_power_off(vm->vcpus[i]))
            return error_errno(err, "cannot have a vCPU wait for its start");
    }
    return 0;
}

int arch_boot(const struct arch_machine *arch, const struct kvm_vm *vm,
              const struct guest_memory *memory, const struct bus *bus,
              const struct vmm_boot *request, struct error *err)
{
    AUTO_BUFFER struct buffer line = {0};
    /* Only the tuned kernel is described by a device tree alone. There are no ACPI tables here. */
    buffer_format(&line, "%s%s%s", command_line_common, own_command_line,
                  request->description == VMM_DEVICE_TREE ? "" : command_line_stock);
    if (request->early_console)
        buffer_format(&line, "console=uart8250,mmio,%#llx ignore_loglevel ",
                      LAYOUT_PORTS + SERIAL_PORT);
    buffer_format(&line, "%s", request->extra_command_line);

    struct boot_plan plan = {.kernel = arch->kernel,
                             .command_line = buffer_text(&line),
                             .memory_size = memory->regions[0].size,
                             .cpus = arch->cpus};
    plan.slots = bus_slots(bus, &plan.slot_count);
    void *tree = guest_memory_at(memory, LAYOUT_DEVICE_TREE, LAYOUT_DEVICE_TREE_SIZE);
    if (device_tree_build(tree, LAYOUT_DEVICE_TREE_SIZE, &plan, err) < 0)
        return -1;
    return boot_enter(vm, arch->kernel.entry, err);
}
