#include "base/archive.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/directory.h"
#include "base/file.h"

enum entry_kind {
    ENTRY_FILE = 1,  /* its bytes follow in pieces, each after a u32 length; an empty one ends it */
    ENTRY_LINK,      /* its target follows as one piece */
    ENTRY_DIRECTORY, /* its entries follow, then ENTRY_END */
    ENTRY_END,
};

/* Followed by its name, as one piece. */
struct entry {
    uint32_t kind;
    uint32_t mode;
    int64_t modified;
};

enum {
    PIECE_SIZE = 64 * KIB
};

struct walk {
    int stream;
    int directory;
    int depth;
    struct progress *progress;
    struct error *err;
};

static int put_piece(const struct walk *walk, const void *data, size_t length)
{
    if (fd_write_all(walk->stream, &(uint32_t){(uint32_t)length}, sizeof(uint32_t)) ||
        fd_write_all(walk->stream, data, length))
        return error_errno(walk->err, "cannot send the copy");
    return 0;
}

static int put_entry(const struct walk *walk, enum entry_kind kind, const struct stat *status,
                     const char *name)
{
    struct entry entry = {kind, status->st_mode & 0777, status->st_mtime};
    if (fd_write_all(walk->stream, &entry, sizeof(entry)))
        return error_errno(walk->err, "cannot send the copy");
    return put_piece(walk, name, walk->depth ? strlen(name) : 0);
}

static int pack_contents(const struct walk *walk, int fd, const char *name)
{
    AUTO_FREE char *piece = alloc_zeroed(PIECE_SIZE, 1);
    if (walk->progress && walk->depth == 0)
        walk->progress->total = progress_size_of(fd);
    for (;;) {
        ssize_t got = read(fd, piece, PIECE_SIZE);
        if (got < 0)
            return error_errno(walk->err, "cannot read '%s'", name);
        if (put_piece(walk, piece, (size_t)got))
            return -1;
        if (got == 0)
            return 0;
        progress_add(walk->progress, (uint64_t)got);
    }
}

static int pack_link(const struct walk *walk, const struct stat *status, const char *name)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(walk->directory, name, target, sizeof(target) - 1);
    if (length < 0)
        return error_errno(walk->err, "cannot read '%s'", name);
    return put_entry(walk, ENTRY_LINK, status, name) ? -1 : put_piece(walk, target, (size_t)length);
}

static int pack(void *context, const char *name)
{
    const struct walk *walk = context;
    struct stat status;
    if (fstatat(walk->directory, name, &status, walk->depth ? AT_SYMLINK_NOFOLLOW : 0))
        return error_errno(walk->err, "cannot read '%s'", name);
    if (S_ISLNK(status.st_mode))
        return pack_link(walk, &status, name);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return error_set(walk->err, "'%s' is not a file, directory or link", name);
    AUTO_CLOSE int fd = openat(walk->directory, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(walk->err, "cannot read '%s'", name);
    if (S_ISREG(status.st_mode))
        return put_entry(walk, ENTRY_FILE, &status, name) ? -1 : pack_contents(walk, fd, name);

    struct walk inside = {walk->stream, fd, walk->depth + 1, walk->progress, walk->err};
    if (inside.depth > ARCHIVE_MAX_DEPTH)
        return error_set(walk->err, "'%s' lies more than %d deep", name, ARCHIVE_MAX_DEPTH);
    if (put_entry(walk, ENTRY_DIRECTORY, &status, name) ||
        directory_each_or_fail(fd, ".", pack, &inside, walk->err))
        return -1;
    return put_entry(walk, ENTRY_END, &status, "");
}

int archive_pack(const char *path, int out, struct progress *progress, struct error *err)
{
    return pack(&(struct walk){out, AT_FDCWD, 0, progress, err}, path);
}

static int get(const struct walk *walk, void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = read(walk->stream, (char *)data + done, length - done);
        if (got <= 0)
            return error_set(walk->err, "the copy was cut off");
        done += (size_t)got;
    }
    return 0;
}

static ssize_t get_piece(const struct walk *walk, char *data, size_t room)
{
    uint32_t length = 0;
    if (get(walk, &length, sizeof(length)))
        return -1;
    if (length > room)
        return error_set(walk->err, "the copy is malformed");
    return get(walk, data, length) ? -1 : (ssize_t)length;
}

static int get_text(const struct walk *walk, char *text, size_t size)
{
    ssize_t length = get_piece(walk, text, size - 1);
    if (length < 0)
        return -1;
    text[length] = '\0';
    return strlen(text) == (size_t)length ? 0 : error_set(walk->err, "the copy is malformed");
}

static int get_entry(const struct walk *walk, struct entry *entry, char name[NAME_MAX + 1])
{
    return get(walk, entry, sizeof(*entry)) ? -1 : get_text(walk, name, NAME_MAX + 1);
}

static int unpack_contents(const struct walk *walk, int fd, const char *name)
{
    AUTO_FREE char *piece = alloc_zeroed(PIECE_SIZE, 1);
    ssize_t length;
    while ((length = get_piece(walk, piece, PIECE_SIZE)) > 0) {
        if (fd_write_all(fd, piece, (size_t)length))
            return error_errno(walk->err, "cannot write '%s'", name);
        progress_add(walk->progress, (uint64_t)length);
    }
    return (int)length;
}

static int make_file(const struct walk *walk, const struct entry *entry, const char *draft,
                     const char *name)
{
    AUTO_CLOSE int fd =
        openat(walk->directory, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(walk->err, "cannot write '%s'", name);
    if (unpack_contents(walk, fd, name))
        return -1;
    /* Failures are ignored, since not every file system keeps these attributes. */
    fchmod(fd, entry->mode & 0777);
    futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {.tv_sec = entry->modified}});
    return 0;
}

static int make_link(const struct walk *walk, const char *draft, const char *name)
{
    char target[PATH_MAX];
    if (get_text(walk, target, sizeof(target)))
        return -1;
    if (symlinkat(target, walk->directory, draft))
        return error_errno(walk->err, "cannot write '%s'", name);
    return 0;
}

static int unpack_leaf(const struct walk *walk, const struct entry *entry, const char *name)
{
    char draft[40];
    snprintf(draft, sizeof(draft), ".carrel-cp-%d", getpid());
    int result = entry->kind == ENTRY_FILE ? make_file(walk, entry, draft, name)
                                           : make_link(walk, draft, name);
    if (result == 0 && renameat(walk->directory, draft, walk->directory, name))
        result = error_errno(walk->err, "cannot write '%s'", name);
    if (result)
        unlinkat(walk->directory, draft, 0);
    return result;
}

static int unpack(const struct walk *walk, const struct entry *entry, const char *name)
{
    if (entry->kind == ENTRY_FILE || (entry->kind == ENTRY_LINK && walk->depth > 0))
        return unpack_leaf(walk, entry, name);
    if (entry->kind != ENTRY_DIRECTORY || walk->depth >= ARCHIVE_MAX_DEPTH)
        return error_set(walk->err, "the copy is malformed");

    bool made = mkdirat(walk->directory, name, 0700) == 0;
    if (!made && errno != EEXIST)
        return error_errno(walk->err, "cannot make the directory '%s'", name);
    AUTO_CLOSE int fd =
        openat(walk->directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return error_errno(walk->err, "cannot open the directory '%s'", name);
    struct walk inside = {walk->stream, fd, walk->depth + 1, walk->progress, walk->err};
    for (;;) {
        struct entry child;
        char child_name[NAME_MAX + 1];
        if (get_entry(walk, &child, child_name))
            return -1;
        if (child.kind == ENTRY_END)
            break;
        if (strchr(child_name, '/') || strcmp(child_name, "..") == 0)
            return error_set(walk->err, "the copy holds the unsafe name '%s'", child_name);
        if (unpack(&inside, &child, child_name))
            return -1;
    }
    if (made)
        fchmod(fd, entry->mode & 0777);
    return 0;
}

int archive_unpack(int in, const char *destination, const char *name, struct progress *progress,
                   struct error *err)
{
    struct entry entry;
    char ignored[NAME_MAX + 1];
    if (get_entry(&(struct walk){.stream = in, .err = err}, &entry, ignored))
        return -1;

    struct stat status;
    bool exists = stat(destination, &status) == 0;
    if (exists && S_ISDIR(status.st_mode)) {
        AUTO_CLOSE int into = open(destination, O_PATH | O_DIRECTORY | O_CLOEXEC);
        return unpack(&(struct walk){in, into, 0, progress, err}, &entry, name);
    }
    if (entry.kind == ENTRY_FILE && *destination && destination[strlen(destination) - 1] == '/')
        return error_set(err, "'%s' is not a directory", destination);
    /* A device, or a link such as /dev/stdout, is written through and never replaced. */
    if (exists && entry.kind == ENTRY_FILE && !lstat(destination, &status) &&
        !S_ISREG(status.st_mode)) {
        AUTO_CLOSE int fd = open(destination, O_WRONLY | O_TRUNC | O_CLOEXEC);
        return fd < 0 ? error_errno(err, "cannot write '%s'", destination)
                      : unpack_contents(&(struct walk){in, -1, 0, progress, err}, fd, destination);
    }
    AUTO_FREE char *for_parent = alloc_text(destination);
    AUTO_FREE char *for_name = alloc_text(destination);
    AUTO_CLOSE int parent = open(dirname(for_parent), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0)
        return error_errno(err, "cannot write '%s'", destination);
    return unpack(&(struct walk){in, parent, 0, progress, err}, &entry, basename(for_name));
}
