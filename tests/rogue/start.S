/* Where each vCPU begins, and the one interrupt handler. */
#define STACK_SIZE 65536
#define CODE_SELECTOR 0x10 /* in the loader's GDT */
#define DATA_SELECTOR 0x18

        .section .entry, "ax"
        movabs  $first_cpu, %rax
        jmp     *%rax

        .text
first_cpu:
        sgdt    gdt_pointer
        mov     %cr3, %rax
        mov     %eax, page_tables
        mov     $stacks + STACK_SIZE, %rsp
        call    rogue_main

        .globl  await_interrupt, on_interrupt
await_interrupt:
        sti
halt:   hlt
        cli
        ret

/* A processor takes no interrupt between STI and HLT. QEMU 7.2 forgets that when the guest exits
 * just there, and the guest would then halt having had the interrupt that it waits for. */
on_interrupt:
        cmpq    $halt, (%rsp)
        jne     1f
        incq    (%rsp)
1:      iretq

/* Copied below 1 MiB, where it goes from real mode straight to long mode. */
        .code16
        .globl  trampoline, trampoline_end
trampoline:
        lgdtl   %cs:gdt_pointer - trampoline
        mov     %cs:page_tables - trampoline, %eax
        mov     %eax, %cr3
        mov     $0x20, %eax /* PAE */
        mov     %eax, %cr4
        mov     $0xc0000080, %ecx /* EFER */
        rdmsr
        or      $0x100, %eax /* long mode */
        wrmsr
        mov     $0x80000031, %eax /* paging and protection */
        mov     %eax, %cr0
        ljmpl   $CODE_SELECTOR, $second_cpu
gdt_pointer:
        .skip   10
page_tables:
        .skip   4
trampoline_end:

        .code64
second_cpu:
        mov     $DATA_SELECTOR, %eax
        mov     %eax, %ds
        mov     %eax, %es
        mov     %eax, %ss
        mov     $stacks + 2 * STACK_SIZE, %rsp
        call    *second_cpu_work
1:      hlt
        jmp     1b

        .bss
        .balign 16
stacks: .skip   2 * STACK_SIZE

        .section .note.GNU-stack, "", @progbits
