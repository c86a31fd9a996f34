#include "vmm/kvm/loader.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "vmm/kvm/x86/layout.h"

#define MAX_SEGMENTS 32
#define KERNEL_ADDRESSES 0xffffffff80000000ULL /* no program is linked up here */
#define BZIMAGE_MAGIC_AT 0x202
/* Linux rounds its own end up to this, and takes all below for itself. */
#define KERNEL_ALIGNMENT (2 * MIB)

struct kernel_file {
    int fd;
    uint64_t size;
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
};

static int measure(int fd, const char *what, uint64_t *size, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status))
        return error_errno(err, "cannot read the %s", what);
    if (!S_ISREG(status.st_mode))
        return error_set(err, "the %s is not a regular file", what);
    if (status.st_size == 0)
        return error_set(err, "the %s is an empty file", what);
    *size = (uint64_t)status.st_size;
    return 0;
}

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

static bool has_magic(int fd, uint64_t offset, const char *magic)
{
    char found[4];
    return fd_read_at(fd, found, sizeof(found), offset) == 0 &&
           memcmp(found, magic, sizeof(found)) == 0;
}

static int read_headers(struct kernel_file *file, struct error *err)
{
    const Elf64_Ehdr *header = &file->header;
    if (!has_magic(file->fd, 0, ELFMAG))
        return error_set(err, "the kernel is %s: Carrel boots an uncompressed vmlinux",
                         has_magic(file->fd, BZIMAGE_MAGIC_AT, "HdrS") ? "a bzImage"
                                                                       : "not an ELF file");
    if (read_extent(file, &file->header, 0, sizeof(file->header), err))
        return -1;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_machine != EM_X86_64)
        return error_set(err, "the kernel is not built for x86-64");
    if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > MAX_SEGMENTS)
        return error_set(err, "the kernel's table of segments is malformed");
    /* The section table comes last, so it shows a cut that spares every segment. */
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

int loader_load_kernel(int fd, const struct guest_memory *memory, struct loaded_kernel *loaded,
                       struct error *err)
{
    struct kernel_file file = {.fd = fd};
    if (measure(fd, "kernel", &file.size, err) || read_headers(&file, err))
        return -1;
    if (!enters_kernel_code(&file))
        return error_set(err, "the kernel is an ELF file, but not a Linux vmlinux");
    *loaded = (struct loaded_kernel){.entry = file.header.e_entry};
    for (size_t i = 0; i < file.header.e_phnum; i++) {
        const Elf64_Phdr *segment = &file.segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        if (load_segment(&file, segment, memory, err))
            return -1;
        loaded->end = MAX(loaded->end, segment->p_paddr + segment->p_memsz);
    }
    return 0;
}

int loader_load_initramfs(int fd, const struct guest_memory *memory, struct loaded_kernel *loaded,
                          struct error *err)
{
    if (measure(fd, "initramfs", &loaded->initramfs_size, err))
        return -1;
    loaded->initramfs = roundup(loaded->end, KERNEL_ALIGNMENT);
    void *place = guest_memory_at(memory, loaded->initramfs, loaded->initramfs_size);
    if (!place)
        return error_set(err, "the kernel and the initramfs do not fit in %llu MiB of memory",
                         memory->regions[0].size / MIB);
    if (fd_read_at(fd, place, loaded->initramfs_size, 0))
        return error_errno(err, "cannot read the initramfs");
    return 0;
}
