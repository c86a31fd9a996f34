#include "host/supervisor/children/late_close.h"

#include <linux/io_uring.h>
#include <sys/syscall.h>

#include "base/common.h"

/* The ring is never given a request. It only has the file in its table, and is always torn down in
 * the background. */
int late_close_hold(int *fd)
{
    AUTO_CLOSE int file = fd_take(fd);
    AUTO_CLOSE int ring =
        file < 0 ? -1 : (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    if (ring < 0 || syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES, &file, 1))
        return -1;
    return fd_take(&ring);
}
