/* The files that a session boots from, other than the kernel's code: an image's superblock and
 * settings, or a kernel's modules.dep. An initramfs holds each module once.
 *
 * Covers: host/state/image.c host/state/image_checksum.c host/state/kernel_modules.c
 */
#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "host/state/image.h"
#include "host/state/image_checksum.h"
#include "host/state/kernel_modules.h"
#include "tests/fuzz/fuzz.h"

#define SUPERBLOCK_AT 1024
#define SETTINGS_AT 4096
#define MODULE "the module's code"

static int folder;

void fuzz_set_up(void)
{
    struct error err;
    folder = open(scratch_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CHECK(file_create(folder, "virtio-blk.ko", MODULE, strlen(MODULE), &err) == 0);
    CHECK(file_create(folder, "a", "a", 1, &err) == 0);
}

static int replace(const char *name)
{
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    CHECK(fd >= 0);
    return fd;
}

/* What gets a stamp is whole until a byte changes. */
static void stamp_and_change(const char *path, uint64_t place)
{
    struct error err;
    uint8_t byte = 0;
    AUTO_CLOSE int image = open(path, O_RDWR | O_CLOEXEC);
    if (image_has_checksum(image) ? image_verify(image, NULL, &err)
                                  : image_stamp(image, NULL, &err)) {
        check_error(&err);
        return;
    }
    CHECK(image_verify(image, NULL, &err) == 0);
    place %= progress_size_of(image);
    CHECK(fd_read_at(image, &byte, 1, place) == 0);
    byte ^= 0x10;
    CHECK(fd_write_at(image, &byte, 1, place) == 0 && image_verify(image, NULL, &err));
}

static void read_image(struct input input)
{
    struct error err;
    char id[IMAGE_ID_SIZE];
    struct input superblock = take_counted(&input);
    AUTO_CLOSE int file = replace("image");
    CHECK(fd_write_at(file, superblock.data, superblock.length, SUPERBLOCK_AT) == 0);
    CHECK(fd_write_at(file, input.data, input.length, SETTINGS_AT) == 0);
    AUTO_FREE char *path = alloc_format("%s/image", scratch_folder());
    AUTO_CLOSE int image = image_peek(path, id, &err);
    AUTO_JSON json_t *settings = image < 0 ? NULL : image_settings(image, &err);
    if (image >= 0)
        stamp_and_change(path, 31 * input.length + superblock.length);
    if (!settings) {
        check_error(&err);
        return;
    }
    CHECK(strspn(id, "0123456789abcdef") == IMAGE_ID_SIZE - 1 && json_is_object(settings));
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(settings, "env"), name, value)
        CHECK(*name && !strchr(name, '=') && json_is_string(value));
}

static void read_modules(struct input input)
{
    struct error err;
    AUTO_BUFFER struct buffer archive = {0};
    AUTO_CLOSE int index = replace("modules.dep");
    AUTO_CLOSE int plain = input_file(take_bytes(&input, 0));
    /* With no slash, no line can name a file of the host that runs this. */
    AUTO_FREE char *text = input_text(input);
    for (char *slash; (slash = memchr(text, '/', input.length));)
        *slash = '_';
    CHECK(fd_write_all(index, text, input.length) == 0);
    AUTO_CLOSE int whole = modules_add_to_initramfs(plain, scratch_folder(), &err);
    if (whole < 0) {
        check_error(&err);
        return;
    }
    CHECK(lseek(whole, 0, SEEK_SET) == 0 && fd_read_all(whole, MIB, &archive) == 0);
    const uint8_t *first = memmem(archive.data, archive.length, "-virtio-blk.ko\0", 15);
    if (first && !memmem(text, input.length, "modules.dep", strlen("modules.dep")))
        CHECK(!memmem(first + 1, archive.length - (size_t)(first + 1 - archive.data),
                      "-virtio-blk.ko\0", 15));
}

void fuzz_one(struct input input)
{
    if (take_byte(&input) % 2)
        read_modules(input);
    else
        read_image(input);
    unlinkat(folder, "image", 0);
}
