#include "host/state/kernel_modules.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/guest_drivers.h"

/* A line for each module: its path, a colon, and all that it depends on, the deepest last. */
#define INDEX "modules.dep"
#define MAX_INDEX (16 * MIB)
#define MAX_MODULES 128
#define MAX_ARCHIVE (256 * MIB)

struct packing {
    int folder;
    struct buffer index, archive;
    char *packed[MAX_MODULES]; /* paths */
    size_t count;
};

static void align(struct buffer *archive)
{
    buffer_append(archive, "\0\0\0", -archive->length % 4);
}

/* In cpio's "new ASCII" format. The fields left at zero are the inode, owner, time and devices. */
static void add_member(struct buffer *archive, const char *name, unsigned mode,
                       const struct buffer *content)
{
    align(archive);
    buffer_format(archive, "070701%08x%08x%016x%08x%08x%08zx%032x%08zx%08x", 0, mode, 0, 1, 0,
                  content ? content->length : 0, 0, strlen(name) + 1, 0);
    buffer_append(archive, name, strlen(name) + 1);
    align(archive);
    if (content)
        buffer_append(archive, content->data, content->length);
}

static const char *file_name(const char *path, size_t length)
{
    const char *slash = memrchr(path, '/', length);
    return slash ? slash + 1 : path;
}

static int add_module(struct packing *packing, const char *path, struct error *err)
{
    for (size_t i = 0; i < packing->count; i++) {
        if (strcmp(packing->packed[i], path) == 0)
            return 0;
    }
    if (packing->count == MAX_MODULES)
        return error_set(err, "the guest's drivers take more than %d modules", MAX_MODULES);
    AUTO_BUFFER struct buffer module = {0};
    size_t room = MAX_ARCHIVE - MIN(packing->archive.length, MAX_ARCHIVE);
    if (file_read(packing->folder, path, room, &module, err))
        return -1;
    AUTO_FREE char *name =
        alloc_format("." GUEST_MODULES "/%zu-%s", packing->count, file_name(path, strlen(path)));
    add_member(&packing->archive, name, S_IFREG | 0400, &module);
    packing->packed[packing->count++] = alloc_text(path);
    return 0;
}

/* A file's name may have '-' where its module's has '_'. */
static bool is_line_of(const char *line, const char *module)
{
    const char *name = file_name(line, strcspn(line, ":\n"));
    for (; *module; module++, name++) {
        if (*module != (*name == '-' ? '_' : *name))
            return false;
    }
    return strncmp(name, ".ko", strlen(".ko")) == 0;
}

static int add_driver(struct packing *packing, const char *module, struct error *err)
{
    const char *line = (const char *)packing->index.data;
    while (*line && !is_line_of(line, module)) {
        line = strchrnul(line, '\n');
        line += *line == '\n';
    }
    AUTO_FREE char *paths = alloc_format("%.*s", (int)strcspn(line, "\n"), line);
    for (size_t end = strlen(paths); end > 0; end--) {
        char *last = &paths[end - 1];
        if (strchr(": \t\r", *last))
            *last = '\0';
        else if ((end == 1 || strchr(": \t\r", last[-1])) && add_module(packing, last, err))
            return -1;
    }
    return 0;
}

static int pack(struct packing *packing, int initramfs, struct error *err)
{
    if (faccessat(packing->folder, INDEX, F_OK, 0) && errno == ENOENT)
        return error_set(err, "there is no " INDEX "; run depmod, or `carrel kernel unpack`");
    if (file_read(packing->folder, INDEX, MAX_INDEX, &packing->index, err))
        return -1;
    if (fd_read_all(initramfs, MAX_ARCHIVE, &packing->archive))
        return error_errno(err, "cannot read the initramfs");
    add_member(&packing->archive, "." GUEST_MODULES, S_IFDIR | 0700, NULL);
    for (const struct guest_driver *driver = guest_drivers; driver->module; driver++) {
        if (add_driver(packing, driver->module, err))
            return -1;
    }
    add_member(&packing->archive, "TRAILER!!!", 0, NULL);

    AUTO_CLOSE int file = memfd_create("initramfs", MFD_CLOEXEC);
    if (file < 0 || fd_write_all(file, packing->archive.data, packing->archive.length))
        return error_errno(err, "cannot add them to the initramfs");
    return fd_take(&file);
}

int modules_add_to_initramfs(int initramfs, const char *folder, struct error *err)
{
    AUTO_CLOSE int directory = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return error_errno(err, "cannot open the folder");
    struct packing packing = {.folder = directory};
    int file = pack(&packing, initramfs, err);
    for (size_t i = 0; i < packing.count; i++)
        free(packing.packed[i]);
    buffer_free(&packing.index);
    buffer_free(&packing.archive);
    return file;
}
