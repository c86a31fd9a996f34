#include "vmm/x86/loader.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>

#include "base/bzimage.h"
#include "base/file.h"
#include "vmm/boot_file.h"
#include "vmm/x86/layout.h"

#define MAX_SEGMENTS 32
#define KERNEL_ADDRESSES 0xffffffff80000000ULL /* only a kernel is linked this high */
#define BZIMAGE_OLDEST_PROTOCOL 0x020c         /* the first that declares a 64-bit entry */
#define BZIMAGE_ENTRY_OFFSET 0x200

struct kernel_file {
    int fd;
    uint64_t size;
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
};

static int check_extent(const struct kernel_file *file, uint64_t offset, uint64_t length,
                        struct error *err)
{
    if (offset > file->size || length > file->size - offset)
        return error_set(err, "the kernel is cut off after %" PRIu64 " bytes", file->size);
    return 0;
}

static int read_extent(const struct kernel_file *file, void *out, uint64_t offset, uint64_t length,
                       struct error *err)
{
    if (check_extent(file, offset, length, err))
        return -1;
    return fd_read_at(file->fd, out, length, offset) ? error_errno(err, "cannot read the kernel")
                                                     : 0;
}

static bool is_elf(int fd)
{
    char magic[SELFMAG];
    return fd_read_at(fd, magic, SELFMAG, 0) == 0 && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static int read_headers(struct kernel_file *file, struct error *err)
{
    const Elf64_Ehdr *header = &file->header;
    if (read_extent(file, &file->header, 0, sizeof(file->header), err))
        return -1;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_machine != EM_X86_64)
        return error_set(err, "the kernel is not built for x86-64");
    if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > MAX_SEGMENTS)
        return error_set(err, "the kernel's table of segments is malformed");
    /* The section table comes last, so this also finds a file that is cut off after its segments.
     */
    if (check_extent(file, header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize, err))
        return -1;
    return read_extent(file, file->segments, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr),
                       err);
}

/* A vmlinux gives its entry as a physical address, in a segment that is linked at the top. */
static bool enters_kernel_code(const struct kernel_file *file)
{
    for (size_t i = 0; i < file->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_vaddr >= KERNEL_ADDRESSES &&
            file->header.e_entry >= segment->p_paddr &&
            file->header.e_entry - segment->p_paddr < segment->p_filesz)
            return true;
    }
    return false;
}

static int load_segment(const struct kernel_file *file, const Elf64_Phdr *segment,
                        const struct guest_memory *memory, struct error *err)
{
    if (segment->p_filesz > segment->p_memsz || segment->p_paddr < LAYOUT_RESERVED_END ||
        segment->p_paddr >= LAYOUT_HOLE)
        return error_set(err, "the kernel has a malformed segment at %#" PRIx64, segment->p_paddr);
    void *place = guest_memory_at(memory, segment->p_paddr, segment->p_memsz);
    if (!place)
        return error_set(err, "the kernel does not fit in %llu MiB of memory",
                         memory->regions[0].size / MIB);
    return read_extent(file, place, segment->p_offset, segment->p_filesz, err);
}

static int load_vmlinux(struct kernel_file *file, const struct guest_memory *memory,
                        struct loaded_kernel *loaded, struct error *err)
{
    if (read_headers(file, err))
        return -1;
    if (!enters_kernel_code(file))
        return error_set(err, "the kernel is an ELF file, but not a Linux vmlinux");
    loaded->entry = file->header.e_entry;
    for (size_t i = 0; i < file->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        if (load_segment(file, segment, memory, err))
            return -1;
        loaded->end = MAX(loaded->end, segment->p_paddr + segment->p_memsz);
    }
    return 0;
}

/* All that follows its 16-bit code is one segment, with room after it in which to unpack itself. */
static int load_bzimage(const struct kernel_file *file, const struct guest_memory *memory,
                        struct loaded_kernel *loaded, struct error *err)
{
    const struct setup_header *header = &loaded->header;
    if (header->version < BZIMAGE_OLDEST_PROTOCOL || !(header->xloadflags & XLF_KERNEL_64))
        return error_set(err, "the kernel is a bzImage, but too old or not built for x86-64");
    Elf64_Phdr segment = {.p_offset = (header->setup_sects + 1ULL) * BZIMAGE_SECTOR,
                          .p_paddr = header->pref_address,
                          .p_filesz = header->syssize * 16ULL,
                          .p_memsz = header->init_size};
    if (segment.p_filesz <= BZIMAGE_ENTRY_OFFSET)
        return error_set(err, "the kernel is a bzImage with no code");
    /* Its size is rounded up to 16 bytes, and the file need not be. */
    if (check_extent(file, segment.p_offset, segment.p_filesz - 15, err))
        return -1;
    segment.p_filesz = MIN(segment.p_filesz, file->size - segment.p_offset);
    loaded->entry = segment.p_paddr + BZIMAGE_ENTRY_OFFSET;
    loaded->end = segment.p_paddr + segment.p_memsz;
    return load_segment(file, &segment, memory, err);
}

int loader_load_kernel(int fd, const struct guest_memory *memory, struct loaded_kernel *loaded,
                       struct error *err)
{
    struct kernel_file file = {.fd = fd};
    *loaded = (struct loaded_kernel){0};
    if (boot_file_measure(fd, "kernel", &file.size, err))
        return -1;
    if (is_elf(fd))
        return load_vmlinux(&file, memory, loaded, err);
    if (bzimage_read_header(fd, &loaded->header))
        return load_bzimage(&file, memory, loaded, err);
    return error_set(err, "the kernel is neither an ELF vmlinux nor a bzImage");
}

int loader_load_initramfs(int fd, const struct guest_memory *memory, struct loaded_kernel *loaded,
                          struct error *err)
{
    return boot_file_load_initramfs(fd, memory, loaded->end, &loaded->initramfs,
                                    &loaded->initramfs_size, err);
}
