#include "host/state/boot_id.h"

#include <fcntl.h>

#include "base/file.h"

bool boot_id_read(struct boot_id *id)
{
    *id = (struct boot_id){0};
    AUTO_CLOSE int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    return fd >= 0 && fd_read_at(fd, id->text, sizeof(id->text) - 1, 0) == 0;
}
