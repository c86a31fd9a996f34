/* The Intel lab's boot sector. Bochs cannot load a kernel, and its BIOS reads a disk slowly. So this
 * copies the next CHUNKS * 256 sectors of the first ATA disk to LOAD_AT, and jumps to the kernel's
 * PVH entry at ENTRY. The image starts with the hvm_start_info. intel.py defines all three. */
#define ATA_DATA 0x1f0
#define ATA_COUNT 0x1f2 /* then three bytes of the sector's number, the drive, and the command */
#define ATA_STATUS 0x1f7
#define ATA_FIRST_DRIVE_BY_NUMBER 0xe0
#define ATA_READ 0x20
#define ATA_BUSY 0x80
#define ATA_HAS_DATA 0x08
#define CODE 0x08
#define DATA 0x10

    .code16
    .globl _start
_start:
    cli
    cld
    xor %ax, %ax
    mov %ax, %ds
    mov $2, %al /* address line 20 */
    out %al, $0x92
    lgdtl gdt_pointer
    mov $1, %eax
    mov %eax, %cr0
    ljmpl $CODE, $protected

    .code32
protected:
    mov $DATA, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    mov $LOAD_AT, %edi
    mov $1, %ebx /* the next sector */
next_chunk:
    mov $ATA_COUNT, %edx
    xor %eax, %eax /* stands for 256 */
    out %al, %dx
    lea ATA_FIRST_DRIVE_BY_NUMBER << 24(%ebx), %eax
    .rept 4
    inc %edx
    out %al, %dx
    shr $8, %eax
    .endr
    inc %edx
    mov $ATA_READ, %al
    out %al, %dx
next_sector:
    mov $ATA_STATUS, %edx
    in %dx, %al
    and $ATA_BUSY | ATA_HAS_DATA, %al
    cmp $ATA_HAS_DATA, %al
    jne next_sector
    mov $ATA_DATA, %edx
    mov $256, %ecx
    rep insw
    inc %ebx
    cmp $1, %bl
    jne next_sector
    cmp $CHUNKS * 256, %ebx
    jb next_chunk

    mov $LOAD_AT, %ebx
    mov $ENTRY, %eax
    jmp *%eax

    .balign 8
gdt:
    .quad 0, 0x00cf9b000000ffff, 0x00cf93000000ffff
gdt_pointer:
    .word gdt_pointer - gdt - 1
    .long gdt

    .org 510
    .word 0xaa55
