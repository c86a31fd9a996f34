#include "guest/init/browser_root.h"

#include <sched.h>
#include <sys/mount.h>

#include "base/common.h"

static const char *const shared[] = {"/dev", "/proc",      "/sys",
                                     "/run", "/etc/hosts", "/etc/resolv.conf"};

int browser_root_enter(void)
{
    if (access(BROWSER_ROOT, F_OK))
        return 0;
    /* A site's start-up may have made its mounts shared, and ours must not reach it. */
    if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
        mount(BROWSER_ROOT, BROWSER_ROOT, NULL, MS_BIND, NULL) || chdir(BROWSER_ROOT))
        return -1;
    for (size_t i = 0; i < COUNT_OF(shared); i++) {
        if (mount(shared[i], shared[i] + 1, NULL, MS_BIND | MS_REC, NULL))
            return -1;
    }
    /* Moved over the old root: in a mere chroot, Chromium could not make its sandbox. */
    return mount(".", "/", NULL, MS_MOVE, NULL) || chroot(".") || chdir("/") ? -1 : 0;
}
