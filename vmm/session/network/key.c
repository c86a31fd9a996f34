#include "vmm/session/network/key.h"

#include <fcntl.h>

#include "base/file.h"

#define STORE_KEYS "keys"
#define KEY_FILE "gateway"

/* Of two supervisors that make it at once, both use the first to be published. */
static int make_key(int directory, uint8_t key[GATEWAY_KEY_SIZE], struct error *err)
{
    AUTO_CLOSE int draft = file_draft(directory, err);
    if (draft < 0 || random_fill(key, GATEWAY_KEY_SIZE, err))
        return -1;
    if (fd_write_all(draft, key, GATEWAY_KEY_SIZE))
        return error_errno(err, "cannot write the tenant's gateway key");
    return file_publish(draft, directory, KEY_FILE, false, err) && errno != EEXIST ? -1 : 0;
}

int gateway_key_load(const struct store *store, uint8_t key[GATEWAY_KEY_SIZE], struct error *err)
{
    AUTO_CLOSE int directory = store_directory(store, STORE_KEYS, err);
    if (directory < 0 || (faccessat(directory, KEY_FILE, F_OK, 0) && make_key(directory, key, err)))
        return -1;
    AUTO_CLOSE int fd = openat(directory, KEY_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fd_read_at(fd, key, GATEWAY_KEY_SIZE, 0))
        return error_errno(err, "cannot read " STORE_KEYS "/" KEY_FILE " of tenant '%s'",
                           store->tenant);
    return 0;
}
