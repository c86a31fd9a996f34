#include <criterion/criterion.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "vmm/session/remote/helper/sealing.h"

static void ignore_progress(UNUSED enum store_step step, UNUSED uint64_t done,
                            UNUSED uint64_t total)
{
}

static const uint8_t key[SEALING_KEY_SIZE] = {1};
static const char secret[] = "what the guest remembers";

static int file_of(const void *data, size_t length)
{
    int fd = memfd_create("file", MFD_CLOEXEC);
    cr_assert_eq(fd_write_at(fd, data, length, 0), 0);
    return fd;
}

/* Two pieces, far apart, and a hole at the end. */
static void seal_sample(struct buffer *object)
{
    struct error err;
    AUTO_CLOSE int plain = file_of(secret, sizeof(secret));
    AUTO_CLOSE int sealed = file_of(NULL, 0);
    cr_assert(!fd_write_at(plain, secret, sizeof(secret), 5 * GIB) && !ftruncate(plain, 16 * GIB));
    cr_assert_eq(seal_file(key, "a", plain, sealed, GIB, ignore_progress, &err), 0, "%s", err.text);
    cr_assert_eq(fd_read_all(sealed, 4 * KIB, object), 0);
}

static bool opens(const uint8_t *with, const char *name, const struct buffer *object, size_t length,
                  uint64_t limit)
{
    struct error err;
    struct stat status;
    char found[sizeof(secret)];
    AUTO_CLOSE int sealed = file_of(object->data, length);
    AUTO_CLOSE int plain = file_of(NULL, 0);
    if (unseal_file(with, name, sealed, plain, limit, ignore_progress, &err))
        return false;
    cr_assert(!fstat(plain, &status) && status.st_size == 16 * GIB && status.st_blocks < 10000);
    cr_assert(!fd_read_at(plain, found, sizeof(found), 5 * GIB) && !strcmp(found, secret));
    return true;
}

Test(sealing, a_sparse_file_comes_back_only_with_its_key_and_name)
{
    AUTO_BUFFER struct buffer object = {0};
    seal_sample(&object);
    cr_assert_null(memmem(object.data, object.length, secret, 8));
    cr_assert(opens(key, "a", &object, object.length, 16 * GIB));
    cr_assert_not(opens(key, "b", &object, object.length, 16 * GIB));
    cr_assert_not(opens((uint8_t[SEALING_KEY_SIZE]){2}, "a", &object, object.length, 16 * GIB));
    cr_assert_not(opens(key, "a", &object, object.length, 16 * GIB - 1));
}

Test(sealing, no_byte_can_be_changed_dropped_or_added)
{
    AUTO_BUFFER struct buffer object = {0};
    seal_sample(&object);
    for (size_t at = 0; at < object.length; at++) {
        cr_assert_not(opens(key, "a", &object, at, 16 * GIB), "cut at %zu", at);
        object.data[at] ^= 1;
        cr_assert_not(opens(key, "a", &object, object.length, 16 * GIB), "changed at %zu", at);
        object.data[at] ^= 1;
    }
    buffer_append(&object, "", 1);
    cr_assert_not(opens(key, "a", &object, object.length, 16 * GIB));
}

Test(sealing, it_stops_before_the_object_passes_its_limit)
{
    struct error err;
    AUTO_CLOSE int plain = file_of(secret, sizeof(secret));
    AUTO_CLOSE int whole = file_of(NULL, 0);
    cr_assert_eq(seal_file(key, "a", plain, whole, GIB, ignore_progress, &err), 0);
    uint64_t size = (uint64_t)lseek(whole, 0, SEEK_END);
    cr_assert_eq(seal_file(key, "a", plain, whole, size, ignore_progress, &err), 0);

    AUTO_CLOSE int cut = file_of(NULL, 0);
    cr_assert_eq(seal_file(key, "a", plain, cut, size - 1, ignore_progress, &err), -1);
    cr_assert_not_null(strstr(err.text, "even when compressed"));
    cr_assert_lt((uint64_t)lseek(cut, 0, SEEK_END), size);
}
