#include <criterion/criterion.h>
#include <string.h>
#include <sys/mman.h>

#include "vmm/arm64/layout.h"
#include "vmm/arm64/loader.h"

#define MEMORY_SIZE (16 * MIB)

struct image {
    char code[8];
    uint64_t text_offset, image_size, flags, reserved[3];
    char magic[4];
    uint32_t pe_offset;
    /* A PE header with one section. */
    char pe_magic[4];
    uint16_t machine, section_count;
    uint32_t unused[8], section_size, section_offset, more_unused[4];
    char rest[128];
};

static const struct image good = {.code = "MZ",
                                  .image_size = 3 * MIB,
                                  .flags = 0xa,
                                  .magic = "ARM\x64",
                                  .pe_offset = 64,
                                  .pe_magic = "PE",
                                  .section_count = 1,
                                  .section_size = 128,
                                  .section_offset = 128,
                                  .rest = "the kernel"};
static uint8_t ram[MEMORY_SIZE];

static int file_of(const void *bytes, size_t length)
{
    int fd = memfd_create("file", MFD_CLOEXEC);
    cr_assert_eq(write(fd, bytes, length), (ssize_t)length);
    return fd;
}

static int load(const struct image *image, size_t length, struct loaded_kernel *loaded,
                struct error *err)
{
    AUTO_CLOSE int kernel = file_of(image, length);
    AUTO_CLOSE int initramfs = file_of("files", 5);
    struct guest_memory memory = {{{LAYOUT_RAM, MEMORY_SIZE, ram}}, 1};
    return loader_load(kernel, initramfs, &memory, loaded, err);
}

static void expect_refusal(const struct image *image, size_t length, const char *reason)
{
    struct error err;
    cr_assert_eq(load(image, length, &(struct loaded_kernel){0}, &err), -1, "%s", reason);
    cr_expect_not_null(strstr(err.text, reason), "%s", err.text);
}

#define EXPECT_REFUSAL(change, reason)                 \
    do {                                               \
        struct image image = good;                     \
        change;                                        \
        expect_refusal(&image, sizeof(image), reason); \
    } while (0)

Test(loader, puts_the_initramfs_after_all_that_the_kernel_uses)
{
    struct image image = good;
    struct loaded_kernel loaded;
    struct error err;
    image.text_offset = 512 * KIB;
    cr_assert_eq(load(&image, sizeof(image), &loaded, &err), 0, "%s", err.text);
    cr_assert_eq(loaded.entry % (2 * MIB), 512 * KIB);
    cr_assert_arr_eq(ram + (loaded.entry - LAYOUT_RAM), &image, sizeof(image));
    cr_assert_geq(loaded.initramfs, loaded.entry + 3 * MIB);
    cr_assert_str_eq((char *)ram + (loaded.initramfs - LAYOUT_RAM), "files");
}

Test(loader, names_what_is_wrong_with_a_kernel)
{
    EXPECT_REFUSAL(image.magic[0] = 'X', "not an arm64 Image");
    EXPECT_REFUSAL(strcpy(image.code, "\x1f\x8b"), "compressed");
    EXPECT_REFUSAL(memcpy(image.code + 4, "zimg", 4), "compressed");
    EXPECT_REFUSAL(image.flags |= 1, "big-endian");
    EXPECT_REFUSAL(image.flags = 4, "pages of 16 KiB");
    EXPECT_REFUSAL(image.flags = 6, "pages of 64 KiB");
    EXPECT_REFUSAL(image.image_size = 0, "malformed");
    EXPECT_REFUSAL(image.image_size = UINT64_MAX, "malformed");
    EXPECT_REFUSAL(image.text_offset = -2 * MIB, "malformed");
    EXPECT_REFUSAL(image.image_size = 15 * MIB, "the kernel does not fit in 16 MiB");
    EXPECT_REFUSAL(image.image_size = 13 * MIB, "the initramfs do not fit in 16 MiB");
}

Test(loader, refuses_a_file_that_is_cut_off)
{
    expect_refusal(&good, 0, "empty");
    expect_refusal(&good, 10, "not an arm64 Image");
    const size_t lengths[] = {60, 70, 100, sizeof(good) - 1};
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        expect_refusal(&good, lengths[i], "cut off");
}
