#include "vmm/arm64/loader.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "vmm/arm64/layout.h"
#include "vmm/boot_file.h"

/* From Linux's Documentation/arch/arm64/booting.rst. */
struct image_header {
    uint8_t code[8];
    uint64_t text_offset;
    uint64_t image_size; /* with the memory that it uses after the file's end */
    uint64_t flags;
    uint64_t reserved[3];
    char magic[4];
    uint32_t pe_offset;
};

/* The start of a PE header, up to where the headers of its sections can be found. */
struct pe_header {
    char magic[4];
    uint16_t machine, section_count;
    uint32_t unused[3];
    uint16_t optional_size, characteristics;
};

struct pe_section {
    uint32_t unused[4];
    uint32_t file_size, file_offset;
    uint32_t more_unused[4];
};

enum {
    FLAG_BIG_ENDIAN = 1,
    FLAG_PAGE_SIZE_SHIFT = 1,
    FLAG_PAGE_SIZE_BITS = 3,
    PAGE_SIZE_4_KIB = 1, /* 0 is unspecified, and each step after this is four times the size */
};

static bool is_compressed(const struct image_header *header)
{
    return memcmp(header->code, "\x1f\x8b", 2) == 0 || memcmp(header->code + 4, "zimg", 4) == 0;
}

static int check_header(const struct image_header *header, uint64_t file_size, struct error *err)
{
    unsigned page_size = header->flags >> FLAG_PAGE_SIZE_SHIFT & FLAG_PAGE_SIZE_BITS;
    if (is_compressed(header))
        return error_set(err, "the kernel is compressed; `carrel kernel unpack` makes it an Image");
    if (memcmp(header->magic, "ARM\x64", sizeof(header->magic)) != 0)
        return error_set(err, "the kernel is not an arm64 Image");
    if (header->flags & FLAG_BIG_ENDIAN)
        return error_set(err, "the kernel is big-endian");
    if (page_size > PAGE_SIZE_4_KIB)
        return error_set(err, "the kernel has pages of %u KiB, and a guest's must be 4 KiB",
                         1U << 2 * page_size);
    if (header->text_offset >= 2 * MIB || header->text_offset % GUEST_PAGE_SIZE ||
        header->image_size < sizeof(*header) || header->image_size > UINT32_MAX ||
        file_size > UINT32_MAX)
        return error_set(err, "the kernel's header is malformed");
    return 0;
}

/* An Image does not give its length, but a distribution's is also an EFI program, which does. */
static bool is_cut_off(int fd, const struct image_header *header, uint64_t file_size)
{
    struct pe_header pe;
    struct pe_section last;
    if (memcmp(header->code, "MZ", 2) != 0)
        return false;
    if (fd_read_at(fd, &pe, sizeof(pe), header->pe_offset))
        return true;
    if (memcmp(pe.magic, "PE\0", sizeof(pe.magic)) != 0 || pe.section_count == 0)
        return false;
    uint64_t sections = (uint64_t)header->pe_offset + sizeof(pe) + pe.optional_size;
    return fd_read_at(fd, &last, sizeof(last), sections + (pe.section_count - 1) * sizeof(last)) ||
           (uint64_t)last.file_offset + last.file_size > file_size;
}

int loader_load(int kernel, int initramfs, const struct guest_memory *memory,
                struct loaded_kernel *loaded, struct error *err)
{
    struct image_header header = {0};
    uint64_t file_size;
    if (boot_file_measure(kernel, "kernel", &file_size, err))
        return -1;
    if (fd_read_at(kernel, &header, MIN(file_size, sizeof(header)), 0))
        return error_errno(err, "cannot read the kernel");
    if (check_header(&header, file_size, err))
        return -1;
    if (file_size < sizeof(header) || is_cut_off(kernel, &header, file_size))
        return error_set(err, "the kernel is cut off after %" PRIu64 " bytes", file_size);

    /* A signature may follow the kernel in its file. */
    uint64_t size = MAX(header.image_size, file_size);
    loaded->entry = LAYOUT_KERNEL + header.text_offset;
    void *place = guest_memory_at(memory, loaded->entry, size);
    if (!place)
        return error_set(err, "the kernel does not fit in %llu MiB of memory",
                         memory->regions[0].size / MIB);
    if (fd_read_at(kernel, place, file_size, 0))
        return error_errno(err, "cannot read the kernel");
    return boot_file_load_initramfs(initramfs, memory, loaded->entry + size, &loaded->initramfs,
                                    &loaded->initramfs_size, err);
}
