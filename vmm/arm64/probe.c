#include "vmm/probe.h"
#include "vmm/arm64/boot.h"
#include "vmm/arm64/layout.h"

/* The guest. It takes an exception, asks for PSCI's version, and writes the answer to address 0,
 * where there is no memory. Its first instruction is also the start of its vectors. */
__asm__(".pushsection .rodata\n"
        ".balign 4\n"
        "probe_start:\n"
        "    adr x1, probe_start\n"
        "    msr vbar_el1, x1\n"
        "    isb\n"
        "    svc 0\n"
        "    hvc 0\n"
        "    mov x1, 0\n"
        "    str w0, [x1]\n"
        "    b .\n"
        ".fill 0x200 - (. - probe_start)\n" /* a synchronous exception from the same level */
        "    mov w0, 0x84000000\n"          /* PSCI_VERSION */
        "    eret\n"
        "probe_end:\n"
        ".popsection\n");
extern const uint8_t probe_start[] __attribute__((visibility("hidden")));
extern const uint8_t probe_end[] __attribute__((visibility("hidden")));

enum {
    PSCI_MAJOR_VERSION = 1,
    MAJOR_VERSION_AT = 2,
};

static bool has_passed(const struct kvm_run *run)
{
    return run->mmio.phys_addr == 0 && run->mmio.data[MAJOR_VERSION_AT] == PSCI_MAJOR_VERSION;
}

static int enter(const struct kvm_vm *vm, UNUSED const struct guest_memory *memory, uint64_t entry,
                 struct error *err)
{
    return boot_enter(vm, entry, err);
}

int arch_probe(int kvm, struct error *err)
{
    struct probe probe = {probe_start, probe_end, LAYOUT_KERNEL, enter, KVM_EXIT_MMIO, has_passed};
    return probe_run(kvm, &probe, err);
}
