/* The loader wants an entry that is linked at the top of the address space, as Linux's is. The rest
 * is linked where it lies. */
PHDRS { entry PT_LOAD; rest PT_LOAD; }
SECTIONS
{
    start = 0x100000;
    .entry 0xffffffff80100000 : AT(start) { *(.entry) } :entry
    .image 0x200000 : AT(0x200000) { *(.text* .rodata* .data*) } :rest
    .bss : { *(.bss*) } :rest
    /DISCARD/ : { *(.note* .eh_frame .comment) }
}
ENTRY(start)
