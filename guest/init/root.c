#include "guest/init/root.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/directory.h"
#include "base/file.h"
#include "guest/init/messages.h"

#define PLATFORM "/sys/bus/platform"

struct mount_step {
    const char *source, *target, *type;
    unsigned long flags;
    const char *options;
};

static const struct mount_step devices = {"dev", "/dev", "devtmpfs", MS_NOSUID, NULL};
static const struct mount_step changes_in_memory = {"changes", "/changes", "tmpfs", 0,
                                                    "mode=755,size=90%"};
static const struct mount_step changes_on_disk = {"/dev/vdb", "/changes", "ext4", MS_NOATIME, NULL};

static const struct mount_step steps[] = {
    {"/dev/vda", "/image", "erofs", MS_RDONLY, NULL},
    {.target = "/changes/files"},
    {.target = "/changes/work"},
    {"root", "/new", "overlay", MS_NOATIME,
     "lowerdir=/image,upperdir=/changes/files,workdir=/changes/work"},
    {"/dev", "/new/dev", NULL, MS_MOVE, NULL},
    {"pts", "/new/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=666"},
    {"shm", "/new/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, NULL},
    {"proc", "/new/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL},
    {"sys", "/new/sys", "sysfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL},
    {.target = "/new/etc"},
    {.target = "/new/run"},
    {"/carrel", "/new" GUEST_PROGRAMS, NULL, MS_BIND, NULL},
};

static const char *const links[][2] = {
    {"/proc/self/fd", "/dev/fd"},
    {"/proc/self/fd/0", "/dev/stdin"},
    {"/proc/self/fd/1", "/dev/stdout"},
    {"/proc/self/fd/2", "/dev/stderr"},
};

static int take_step(const struct mount_step *step, struct error *err)
{
    mkdir(step->target, 0755);
    if (step->source && mount(step->source, step->target, step->type, step->flags, step->options))
        return error_errno(err, "cannot mount %s on %s", step->source, step->target);
    return 0;
}

int root_enter(struct error *err)
{
    if (take_step(&devices, err) ||
        take_step(getenv(GUEST_ROOT_DISK) ? &changes_on_disk : &changes_in_memory, err))
        return -1;
    for (const struct mount_step *step = steps; step < steps + COUNT_OF(steps); step++) {
        if (take_step(step, err))
            return -1;
    }
    /* Moved over the old root: in a mere chroot, Chromium could not make its sandbox. */
    if (chdir("/new") || mount(".", "/", NULL, MS_MOVE, NULL) || chroot(".") || chdir("/"))
        return error_errno(err, "cannot enter the image");
    if (mkdir("/tmp", 0755) == 0)
        chmod("/tmp", 01777);
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        if (symlink(links[i][0], links[i][1]))
            return error_errno(err, "cannot make %s", links[i][1]);
    }
    return 0;
}

static int count_entry(void *context, const char *name)
{
    *(size_t *)context += strcmp(name, "lost+found") != 0;
    return 0;
}

/* The windows of disks that came after the boot were empty then. Name order is address order. */
static int probe_again(UNUSED void *context, const char *device)
{
    AUTO_CLOSE int request = open(PLATFORM "/drivers/virtio-mmio/bind", O_WRONLY | O_CLOEXEC);
    fd_write_all(request, device, strlen(device));
    return 0;
}

/* A snapshot may have a disk of its own there. */
static int unmount_disk(const char *path)
{
    struct statfs system;
    if (statfs(path, &system) || system.f_type != EXT4_SUPER_MAGIC)
        return 0;
    return umount(path) && errno != EINVAL;
}

int root_mount_volume(unsigned index, const char *path)
{
    char device[16];
    struct stat covered;
    struct stat own;
    size_t entries = 0;
    snprintf(device, sizeof(device), "/dev/vd%c", 'b' + index % 25);
    if (access(device, F_OK))
        directory_each(AT_FDCWD, PLATFORM "/devices", probe_again, NULL);
    if (unmount_disk(path))
        return errno;
    AUTO_CLOSE int folder = directory_make_with_mode(AT_FDCWD, path, 0755, &(struct error){0});
    if (folder < 0 || fstat(folder, &covered) || mount(device, path, "ext4", MS_NOATIME, NULL) ||
        stat(path, &own))
        return errno;
    /* An unused volume gets its owner from the image's folder at that path. */
    directory_each(AT_FDCWD, path, count_entry, &entries);
    if (entries == 0 && own.st_uid == 0 &&
        (chown(path, covered.st_uid, covered.st_gid) || chmod(path, covered.st_mode & ALLPERMS)))
        return errno;
    return 0;
}

int root_shut_down(void)
{
    kill(-1, SIGKILL);
    while (wait(NULL) > 0) {
    }
    sync();
    FILE *table = setmntent("/proc/mounts", "re");
    if (!table)
        return errno;
    int failure = 0;
    for (const struct mntent *entry; (entry = getmntent(table));) {
        if (strcmp(entry->mnt_type, "ext4") == 0 &&
            mount(NULL, entry->mnt_dir, NULL, MS_REMOUNT | MS_RDONLY, NULL))
            failure = errno;
    }
    endmntent(table);
    return failure;
}

int root_replace_file(const char *path, const void *data, size_t length, struct error *err)
{
    AUTO_FREE char *draft = alloc_format("%s.%d", path, getpid());
    AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 || fd_write_all(fd, data, length) || rename(draft, path))
        return error_errno(err, "cannot write '%s'", path);
    return 0;
}
