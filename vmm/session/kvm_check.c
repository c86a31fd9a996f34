#include "vmm/session/kvm_check.h"

#include <fcntl.h>

int kvm_open(UNUSED const struct store *store, struct error *err)
{
    int fd = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "cannot open /dev/kvm") : fd;
}
