#include "host/supervisor/network/spare_cas.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/digest.h"
#include "base/file.h"
#include "host/state/boot_id.h"
#include "host/supervisor/network/key.h"

#define LARGEST_SPARE (8 * KIB)

/* A file's name is a digest of the tenant's key, this boot of the host, and its bytes. So a torn
 * one is never used; nor is one that a crash has brought back, or that was copied with a host's
 * disk, and nothing has to be flushed. */
static bool name_for(const struct store *store, const void *spare, size_t length,
                     struct digest *name)
{
    struct boot_id boot;
    struct buffer input = {0};
    uint8_t *key = buffer_reserve(&input, GATEWAY_KEY_SIZE + BOOT_ID_LENGTH + length);
    bool ok = boot_id_read(&boot) && gateway_key_load(store, key, &(struct error){0}) == 0;
    input.length = GATEWAY_KEY_SIZE;
    if (ok) {
        buffer_append(&input, boot.text, BOOT_ID_LENGTH);
        buffer_append(&input, spare, length);
        *name = digest_of(input.data, input.length);
    }
    explicit_bzero(key, GATEWAY_KEY_SIZE);
    buffer_free(&input);
    return ok;
}

struct search {
    const struct store *store;
    int directory;
    struct buffer found;
};

/* Of all who read a file, only one can unlink it. */
static int try_to_take(void *context, const char *name)
{
    struct search *search = context;
    struct buffer *spare = &search->found;
    struct digest right;
    buffer_free(spare);
    bool is_read =
        file_read(search->directory, name, LARGEST_SPARE, spare, &(struct error){0}) == 0;
    return unlinkat(search->directory, name, 0) == 0 && is_read &&
           name_for(search->store, spare->data, spare->length, &right) &&
           strcmp(name, right.hex) == 0 && memchr(spare->data, '\0', spare->length);
}

char *spare_ca_take(const struct store *store, struct buffer *state)
{
    AUTO_FREE char *path = store_path(store, STORE_SPARE_CAS, NULL);
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct search search = {.store = store, .directory = directory};
    char *certificate = NULL;
    if (directory >= 0 && directory_each(directory, ".", try_to_take, &search) > 0) {
        certificate = alloc_text((const char *)search.found.data);
        size_t skipped = strlen(certificate) + 1;
        buffer_append(state, search.found.data + skipped, search.found.length - skipped);
    }
    buffer_free(&search.found);
    return certificate;
}

void spare_ca_keep(const struct store *store, const void *spare, size_t length)
{
    struct digest name;
    AUTO_CLOSE int directory = store_directory(store, STORE_SPARE_CAS, &(struct error){0});
    if (directory < 0 || length > LARGEST_SPARE || !name_for(store, spare, length, &name))
        return;
    AUTO_CLOSE int fd = openat(directory, name.hex, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && fd_write_all(fd, spare, length))
        unlinkat(directory, name.hex, 0);
}
