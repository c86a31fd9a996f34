#include "vmm/x86/boot.h"

#include <asm/bootparam.h>
#include <asm/e820.h>
#include <asm/processor-flags.h>
#include <linux/kvm.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/bzimage.h"
#include "vmm/command_line.h"
#include "vmm/x86/acpi.h"
#include "vmm/x86/device_tree.h"
#include "vmm/x86/layout.h"
#include "vmm/x86/msr.h"

static const char own_command_line[] =
    /* Mark the reset after a panic as warm: see boot_reset_port(). */
    "reboot=k,panic_warm "
    /* The TSCs are in step: skip the check, and the watchdog that would wake an idle guest. */
    "tsc=reliable "
    /* With one vCPU, Linux would patch out thousands of LOCK prefixes, one by one. */
    "noreplace-smp ";

/* A bzImage's decompressor reads this form too. The serial driver takes over without a gap. */
static const char early_console_line[] = "console=uart8250,io,0x3f8 ignore_loglevel ";

enum {
    COMMAND_LINE_SIZE = 2048,
    LOADER_UNREGISTERED = 0xff,
    DATA_SELECTOR = 0x18,

    PAGE_PRESENT_WRITABLE = 0x3,
    PAGE_HUGE = 0x80,
    TABLE_ENTRIES = 512,
    MAPPED_GIB = 4,

    EFER_LONG_MODE = 0x500,     /* enabled, and active */
    MISC_ENABLE_USUAL = 0x1801, /* fast strings; no branch trace store and no PEBS */

    KEYBOARD_CONTROLLER_PORT = 0x64,
    KEYBOARD_CONTROLLER_RESET = 0xfe,
    RESET_FLAG_ADDRESS = 0x472, /* in the BIOS data area */
    RESET_FLAG_WARM = 0x1234,
};

static void add_ram(struct boot_params *params, uint64_t start, uint64_t end)
{
    params->e820_table[params->e820_entries++] =
        (struct boot_e820_entry){start, end - start, E820_RAM};
}

static void describe_memory(struct boot_params *params, const struct guest_memory *memory)
{
    add_ram(params, 0, LAYOUT_RESERVED);
    for (size_t i = 0; i < memory->region_count; i++) {
        const struct guest_region *region = &memory->regions[i];
        add_ram(params, MAX(region->address, LAYOUT_RESERVED_END), region->address + region->size);
    }
}

static int write_device_tree(struct boot_params *params, const struct guest_memory *memory,
                             const struct boot_plan *plan, struct error *err)
{
    struct setup_data *tree = guest_memory_at(memory, LAYOUT_DEVICE_TREE, LAYOUT_DEVICE_TREE_SIZE);
    int length = device_tree_build(tree->data, LAYOUT_DEVICE_TREE_SIZE - sizeof(*tree), plan->cpus,
                                   plan->slots, plan->slot_count, err);
    if (length < 0)
        return -1;
    *tree = (struct setup_data){.type = SETUP_DTB, .len = (uint32_t)length};
    params->hdr.setup_data = LAYOUT_DEVICE_TREE;
    return 0;
}

static void write_acpi(struct boot_params *params, const struct guest_memory *memory,
                       const struct boot_plan *plan)
{
    AUTO_BUFFER struct buffer tables = {0};
    acpi_build(&tables, plan->cpus, plan->slots, plan->slot_count);
    memcpy(guest_memory_at(memory, LAYOUT_ACPI, tables.length), tables.data, tables.length);
    params->acpi_rsdp_addr = LAYOUT_ACPI;
}

static struct setup_header header_for(const struct loaded_kernel *kernel)
{
    struct setup_header header = kernel->header;
    if (header.header != BZIMAGE_MAGIC)
        header =
            (struct setup_header){.boot_flag = 0xaa55, .header = BZIMAGE_MAGIC, .version = 0x020f};
    header.type_of_loader = LOADER_UNREGISTERED;
    header.cmd_line_ptr = LAYOUT_COMMAND_LINE;
    header.ramdisk_image = (uint32_t)kernel->initramfs;
    header.ramdisk_size = (uint32_t)kernel->initramfs_size;
    header.setup_data = 0;
    return header;
}

int boot_describe_machine(const struct guest_memory *memory, const struct boot_plan *plan,
                          struct error *err)
{
    bool has_acpi = plan->description != VMM_DEVICE_TREE;
    snprintf(guest_memory_at(memory, LAYOUT_COMMAND_LINE, COMMAND_LINE_SIZE), COMMAND_LINE_SIZE,
             "%s%s%s%s%s", command_line_common, own_command_line,
             has_acpi ? command_line_stock : "", plan->early_console ? early_console_line : "",
             plan->extra_command_line);

    struct boot_params *params = guest_memory_at(memory, LAYOUT_BOOT_PARAMS, sizeof(*params));
    params->hdr = header_for(&plan->kernel);
    describe_memory(params, memory);
    if (has_acpi)
        write_acpi(params, memory, plan);
    return plan->description == VMM_ACPI ? 0 : write_device_tree(params, memory, plan, err);
}

int boot_prepare_cpu(int vcpu, const struct cpuid *cpuid, struct error *err)
{
    /* Linux sets XCR0 to this itself, but an emulated host may not tell KVM that it has. */
    struct kvm_xcrs xcrs = {.nr_xcrs = 1, .xcrs = {{.value = cpuid_xsave_components(cpuid)}}};
    if (xcrs.xcrs[0].value && ioctl(vcpu, KVM_SET_XCRS, &xcrs))
        return error_errno(err, "cannot turn on a vCPU's vector registers");
    struct kvm_msr_entry misc = {.index = MSR_MISC_ENABLE, .data = MISC_ENABLE_USUAL};
    return msrs_write(vcpu, &misc, 1, err);
}

static void write_page_tables(const struct guest_memory *memory)
{
    uint64_t *top = guest_memory_at(memory, LAYOUT_PAGE_TABLES, (2 + MAPPED_GIB) * GUEST_PAGE_SIZE);
    uint64_t *gibibytes = top + TABLE_ENTRIES;
    uint64_t *pages = gibibytes + TABLE_ENTRIES;
    top[0] = (LAYOUT_PAGE_TABLES + GUEST_PAGE_SIZE) | PAGE_PRESENT_WRITABLE;
    for (uint64_t i = 0; i < MAPPED_GIB; i++)
        gibibytes[i] = (LAYOUT_PAGE_TABLES + (2 + i) * GUEST_PAGE_SIZE) | PAGE_PRESENT_WRITABLE;
    for (uint64_t i = 0; i < (uint64_t)MAPPED_GIB * TABLE_ENTRIES; i++)
        pages[i] = i * 2 * MIB | PAGE_HUGE | PAGE_PRESENT_WRITABLE;
}

static void set_flat_segments(struct kvm_sregs *sregs, const struct guest_memory *memory)
{
    static const uint64_t gdt[] = {
        [BOOT_CODE_SELECTOR / 8] = 0x00af9b000000ffff,
        [DATA_SELECTOR / 8] = 0x00cf93000000ffff,
    };
    memcpy(guest_memory_at(memory, LAYOUT_GDT, sizeof(gdt)), gdt, sizeof(gdt));
    sregs->gdt = (struct kvm_dtable){.base = LAYOUT_GDT, .limit = sizeof(gdt) - 1};

    struct kvm_segment code = {.limit = UINT32_MAX, .present = 1, .s = 1, .g = 1};
    struct kvm_segment data = code;
    code.selector = BOOT_CODE_SELECTOR;
    code.type = 0xb; /* execute, read, accessed */
    code.l = 1;
    data.selector = DATA_SELECTOR;
    data.type = 0x3; /* read, write, accessed */
    data.db = 1;
    sregs->cs = code;
    sregs->ds = sregs->es = sregs->fs = sregs->gs = sregs->ss = data;
}

int boot_enter(int vcpu, const struct guest_memory *memory, uint64_t entry, struct error *err)
{
    struct kvm_sregs sregs;
    if (ioctl(vcpu, KVM_GET_SREGS, &sregs))
        return error_errno(err, "cannot read the first vCPU's registers");
    write_page_tables(memory);
    set_flat_segments(&sregs, memory);
    sregs.cr0 = X86_CR0_PE | X86_CR0_ET | X86_CR0_NE | X86_CR0_PG;
    sregs.cr3 = LAYOUT_PAGE_TABLES;
    sregs.cr4 = X86_CR4_PAE;
    sregs.efer = EFER_LONG_MODE;
    struct kvm_regs regs = {.rip = entry, .rsi = LAYOUT_BOOT_PARAMS, .rflags = X86_EFLAGS_FIXED};
    if (ioctl(vcpu, KVM_SET_SREGS, &sregs) || ioctl(vcpu, KVM_SET_REGS, &regs))
        return error_errno(err, "cannot put the first vCPU in 64-bit mode");
    return 0;
}

const char *boot_reset_port(const struct guest_memory *memory, uint16_t port, uint8_t *data,
                            bool is_write)
{
    if (port != KEYBOARD_CONTROLLER_PORT)
        return NULL;
    if (!is_write)
        *data = 0; /* ready for a command */
    if (!is_write || *data != KEYBOARD_CONTROLLER_RESET)
        return NULL;
    /* Linux sets a BIOS flag for a warm reset, which the command line asks for only on a panic. */
    uint16_t flag;
    memcpy(&flag, guest_memory_at(memory, RESET_FLAG_ADDRESS, sizeof(flag)), sizeof(flag));
    return flag == RESET_FLAG_WARM ? "the guest's kernel panicked" : "the guest rebooted";
}
