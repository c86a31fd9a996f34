#include "host/state/kernel.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/install.h"
#include "host/state/kernel_modules.h"
#include "host/state/store.h"
#ifdef __x86_64__
#include "base/bzimage.h"
#endif

#define TUNED "vmlinux"
#define STOCK "stock/vmlinux"
#define RELEASE_SIZE 65 /* as in struct utsname */
#define MAX_SEARCHED (128 * MIB)

static char *tuned_or_stock(const char *tuned)
{
    AUTO_FREE char *stock = access(tuned, F_OK) ? store_asset_path(STOCK) : NULL;
    return alloc_text(stock && access(stock, F_OK) == 0 ? stock : tuned);
}

char *kernel_default_path(void)
{
    AUTO_FREE char *tuned = store_asset_path(TUNED);
    return tuned_or_stock(tuned);
}

const char *kernel_advice(void)
{
    return install_is_checkout() ? "; tools/setup makes one, or `carrel kernel fetch` gets one"
                                 : "; `carrel kernel fetch` gets one";
}

static int open_file(const char *what, const char *path, const char *advice, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT)
        return error_set(err, "there is no guest %s at '%s'%s", what, path, advice);
    return fd < 0 ? error_errno(err, "cannot open the guest %s '%s'", what, path) : fd;
}

#ifdef __x86_64__
/* Where a bzImage has its version, or 0. */
static uint64_t find_version(int kernel)
{
    struct setup_header header;
    bool has_one = bzimage_read_header(kernel, &header) && header.kernel_version;
    return has_one ? BZIMAGE_SECTOR + header.kernel_version : 0;
}
#else
/* An Image has it only in the banner that the kernel prints. */
static uint64_t find_version(int kernel)
{
    static const char banner[] = "Linux version ";
    char part[16 * KIB];
    for (off_t at = 0; at < (off_t)MAX_SEARCHED; at += (off_t)(sizeof(part) - sizeof(banner))) {
        ssize_t length = pread(kernel, part, sizeof(part), at);
        if (length <= 0)
            break;
        const char *found = memmem(part, (size_t)length, banner, strlen(banner));
        if (found)
            return (uint64_t)(at + (found - part)) + strlen(banner);
    }
    return 0;
}
#endif

/* What `uname -r` would say: the first word of its version. */
static bool read_release(int kernel, char release[RELEASE_SIZE])
{
    uint64_t at = find_version(kernel);
    if (!at || fd_read_at(kernel, release, RELEASE_SIZE, at))
        return false;
    release[RELEASE_SIZE - 1] = '\0';
    release[strcspn(release, " ")] = '\0';
    return release[0] && release[0] != '.' && !strchr(release, '/');
}

/* Keeps in *found the first of the paths offered that exists. A dangling link counts, so that it is
 * reported. */
static void consider(char **found, char *path)
{
    struct stat status;
    if (!*found && lstat(path, &status) == 0)
        *found = path;
    else
        free(path);
}

/* The folder of a kernel's modules, or NULL if it has none. Free it. */
static char *find_modules(const char *path, int kernel)
{
    char *found = NULL;
    char release[RELEASE_SIZE];
    AUTO_FREE char *real = realpath(path, NULL);
    consider(&found, alloc_format("%s.modules", path));
    if (!real)
        return found;
    consider(&found, alloc_format("%s.modules", real));
    if (found || !read_release(kernel, release))
        return found;
    *strrchr(real, '/') = '\0';
    /* Some distributions keep the kernel among its modules, and the others in boot/. */
    consider(&found, alloc_format("%s/../../modules/%s", real, release));
    consider(&found, alloc_format("%s/../lib/modules/%s", real, release));
    consider(&found, alloc_format("%s/../usr/lib/modules/%s", real, release));
    consider(&found, alloc_format("/lib/modules/%s", release));
    return found;
}

int boot_files_open(struct boot_files *files, const char *path, struct error *err)
{
    AUTO_FREE char *tuned = store_asset_path(TUNED);
    AUTO_FREE char *kernel = path ? alloc_text(path) : tuned_or_stock(tuned);
    AUTO_FREE char *initramfs = install_path(INSTALL_PROGRAMS, "initramfs.cpio");
    if ((files->kernel = open_file("kernel", kernel, path ? "" : kernel_advice(), err)) < 0 ||
        (files->initramfs = open_file("initramfs", initramfs, "", err)) < 0)
        return -1;
    if (strcmp(kernel, tuned) == 0) {
        files->description = VMM_DEVICE_TREE;
        return 0;
    }
    /* A kernel does not say which description it reads. One with modules is taken for a
     * distribution's, which might read both and find each device twice. */
    AUTO_FREE char *modules = find_modules(kernel, files->kernel);
    files->description = modules ? VMM_ACPI : VMM_DEVICE_TREE_AND_ACPI;
    if (!modules)
        return 0;
    AUTO_CLOSE int plain = fd_take(&files->initramfs);
    files->initramfs = modules_add_to_initramfs(plain, modules, err);
    return files->initramfs < 0 ? error_wrap(err, "the kernel's modules in '%s'", modules) : 0;
}

void boot_files_close(struct boot_files *files)
{
    fd_close(&files->kernel);
    fd_close(&files->initramfs);
}
