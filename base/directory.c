#include "base/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"

int directory_make(int parent, const char *path, struct error *err)
{
    return directory_make_with_mode(parent, path, 0700, err);
}

int directory_make_with_mode(int parent, const char *path, mode_t mode, struct error *err)
{
    int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT) {
        AUTO_FREE char *prefix = alloc_format("%s/", path);
        for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
            *slash = '\0';
            if (mkdirat(parent, prefix, mode) && errno != EEXIST)
                return error_errno(err, "cannot make the directory '%s'", prefix);
            *slash = '/';
        }
        fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    return fd < 0 ? error_errno(err, "cannot open the directory '%s'", path) : fd;
}

static int is_real_entry(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int visit_entries(struct dirent **entries, int count,
                         int (*visit)(void *context, const char *name), void *context)
{
    int result = 0;
    for (int i = 0; i < count; i++) {
        if (result == 0)
            result = visit(context, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return result;
}

int directory_each(int parent, const char *path, int (*visit)(void *context, const char *name),
                   void *context)
{
    struct dirent **entries = NULL;
    int count = scandirat(parent, path, &entries, is_real_entry, versionsort);
    return visit_entries(entries, count, visit, context);
}

int directory_each_or_fail(int parent, const char *path,
                           int (*visit)(void *context, const char *name), void *context,
                           struct error *err)
{
    struct dirent **entries = NULL;
    int count = scandirat(parent, path, &entries, is_real_entry, versionsort);
    if (count < 0)
        return error_errno(err, "cannot list a directory");
    return visit_entries(entries, count, visit, context);
}

struct removal {
    int directory;
    struct error *err;
};

static int remove_entry(void *context, const char *name)
{
    struct removal *removal = context;
    return tree_remove(removal->directory, name, removal->err);
}

int tree_remove(int parent, const char *path, struct error *err)
{
    if (unlinkat(parent, path, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return error_errno(err, "cannot remove '%s'", path);
    AUTO_CLOSE int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && directory_each(fd, ".", remove_entry, &(struct removal){fd, err}))
        return -1;
    if (unlinkat(parent, path, AT_REMOVEDIR) && errno != ENOENT)
        return error_errno(err, "cannot remove '%s'", path);
    return 0;
}
