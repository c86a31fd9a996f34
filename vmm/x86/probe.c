#include "vmm/probe.h"
#include "vmm/x86/boot.h"

#define PROBE_CODE 0x100000
#define PROBE_PORT 0xf4

#define TEXT(value) #value
#define NUMBER(macro) TEXT(macro)

/* The guest. It is data here, and runs at PROBE_CODE. */
/* clang-format off */
__asm__(
    ".pushsection .rodata\n"
    ".balign 16\n"
    "probe_start:\n"
    "    mov $" NUMBER(PROBE_CODE) ", %esp\n"
    "    lidt probe_idt_pointer(%rip)\n"
    "    xor %eax, %eax\n"
    "    xor %edx, %edx\n"
    "    mov $1, %ebx\n"
    "    lock cmpxchg16b probe_count(%rip)\n"
    "    int3\n"
    "    mov probe_count(%rip), %eax\n"
    "    out %al, $" NUMBER(PROBE_PORT) "\n"
    "    ud2\n"
    "probe_breakpoint:\n"
    "    incl probe_count(%rip)\n"
    "    iretq\n"
    ".balign 16\n"
    "probe_count:\n"
    "    .quad 0, 0\n"
    "probe_idt:\n" /* three empty gates, then an interrupt gate for the breakpoint */
    "    .fill 6, 8, 0\n"
    "    .word probe_breakpoint - probe_start, " NUMBER(BOOT_CODE_SELECTOR) "\n"
    "    .word 0x8e00, " NUMBER(PROBE_CODE) " >> 16\n"
    "    .quad 0\n"
    "probe_idt_pointer:\n"
    "    .word probe_idt_pointer - probe_idt - 1\n"
    "    .quad " NUMBER(PROBE_CODE) " + probe_idt - probe_start\n"
    "probe_end:\n"
    ".popsection\n");
/* clang-format on */
extern const uint8_t probe_start[] __attribute__((visibility("hidden")));
extern const uint8_t probe_end[] __attribute__((visibility("hidden")));

enum {
    STEPS = 2 /* that the guest counts: the exchange and the breakpoint */
};

static int enter(const struct kvm_vm *vm, const struct guest_memory *memory, uint64_t entry,
                 struct error *err)
{
    return boot_enter(vm->vcpus[0], memory, entry, err);
}

static bool has_passed(const struct kvm_run *run)
{
    return run->io.port == PROBE_PORT && ((const uint8_t *)run)[run->io.data_offset] == STEPS;
}

int arch_probe(int kvm, struct error *err)
{
    struct probe probe = {probe_start, probe_end, PROBE_CODE, enter, KVM_EXIT_IO, has_passed};
    return probe_run(kvm, &probe, err);
}
