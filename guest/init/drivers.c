#include "guest/init/drivers.h"

#include <fcntl.h>
#include <linux/module.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/directory.h"
#include "base/guest_drivers.h"

#ifndef MODULE_INIT_COMPRESSED_FILE /* Linux 5.17 */
#define MODULE_INIT_COMPRESSED_FILE 4
#endif

#define SYSFS "/.sys"

static int load_module(void *context, const char *file)
{
    struct error *err = context;
    AUTO_FREE char *path = alloc_format(GUEST_MODULES "/%s", file);
    const char *name = file + strspn(file, "0123456789") + 1;
    bool compressed = strstr(file, ".ko.") != NULL;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    unlink(path);
    if (syscall(SYS_finit_module, fd, "", compressed ? MODULE_INIT_COMPRESSED_FILE : 0) == 0 ||
        errno == EEXIST)
        return 0;
    if (compressed && (errno == EOPNOTSUPP || errno == EINVAL))
        return error_set(err, "the kernel cannot unpack its module %s; `carrel kernel unpack` can",
                         name);
    if (errno == ENOEXEC || errno == ENOSYS)
        return error_set(err, "the module %s is damaged, or was not built for this kernel", name);
    return error_errno(err, "the kernel refuses its module %s", name);
}

int drivers_load(struct error *err)
{
    return directory_each(AT_FDCWD, GUEST_MODULES, load_module, err);
}

static bool shows(const char *sign)
{
    AUTO_FREE char *path = alloc_format(SYSFS "/%s", sign);
    return access(path, F_OK) == 0;
}

int drivers_check(struct error *err)
{
    mkdir(SYSFS, 0700);
    if (mount("sys", SYSFS, "sysfs", 0, NULL))
        return errno == ENODEV ? error_set(err, "the kernel lacks CONFIG_SYSFS") : 0;
    AUTO_BUFFER struct buffer missing = {0};
    for (const struct guest_driver *driver = guest_drivers; driver->module; driver++) {
        if (driver->want == DRIVER_NEEDED && !shows(driver->sign))
            buffer_format(&missing, "%s%s", missing.length ? ", " : "", driver->option);
    }
    bool has_devices = shows("bus/virtio/devices/virtio0");
    umount(SYSFS);
    rmdir(SYSFS);
    if (missing.length)
        return error_set(err,
                         "the kernel has no driver for %s; build each in, or link KERNEL.modules "
                         "to the folder of its modules",
                         (char *)missing.data);
    return has_devices ? 0 : error_set(err, "the kernel finds no device; it needs CONFIG_ACPI");
}
