#include "base/file.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/random.h"

#define OWN_PATH_SIZE 32
#define DRAFT_NAME_SIZE 32

int fd_write_all(int fd, const void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t put = write(fd, (const char *)data + done, length - done);
        if (put >= 0)
            done += (size_t)put;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

int fd_write_at(int fd, const void *data, size_t length, uint64_t offset)
{
    for (size_t done = 0; done < length;) {
        ssize_t put = TEMP_FAILURE_RETRY(
            pwrite(fd, (const char *)data + done, length - done, (off_t)(offset + done)));
        if (put < 0)
            return -1;
        done += (size_t)put;
    }
    return 0;
}

int fd_read_at(int fd, void *data, size_t length, uint64_t offset)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(fd, (char *)data + done, length - done, (off_t)(offset + done)));
        if (got == 0)
            errno = ENODATA;
        if (got <= 0)
            return -1;
        done += (size_t)got;
    }
    return 0;
}

int fd_copy_range(int from, int to, uint64_t offset, uint64_t length)
{
    for (off_t at = (off_t)offset, end = (off_t)(offset + length); at < end;) {
        ssize_t put = copy_file_range(from, &at, to, &(off_t){at}, (size_t)(end - at), 0);
        if (put == 0)
            errno = ENODATA;
        if (put <= 0 && errno != EINTR)
            return -1;
    }
    return 0;
}

int fd_read_all(int fd, size_t limit, struct buffer *out)
{
    for (size_t total = 0; total <= limit;) {
        ssize_t got = buffer_read(out, fd, 16 * KIB);
        if (got <= 0)
            return (int)got;
        total += (size_t)got;
    }
    errno = EFBIG;
    return -1;
}

int fd_set_nonblocking(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    return flags < 0 ? -1 : fcntl(fd, F_SETFL, flags | O_NONBLOCK);
}

void fd_raise_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int file_read(int directory, const char *path, size_t limit, struct buffer *out, struct error *err)
{
    AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fd_read_all(fd, limit, out)) {
        return errno == EFBIG ? error_set(err, "'%s' is larger than %zu bytes", path, limit)
                              : error_errno(err, "cannot read '%s'", path);
    }
    buffer_text(out);
    return 0;
}

static const char *own_path(int fd, char path[OWN_PATH_SIZE])
{
    snprintf(path, OWN_PATH_SIZE, "/proc/self/fd/%d", fd);
    return path;
}

int fd_try_lock(int fd)
{
    char path[OWN_PATH_SIZE];
    int result = flock(fd, LOCK_EX | LOCK_NB);
    if (result == 0 || errno != EBADF)
        return result;
    AUTO_CLOSE int writable = open(own_path(fd, path), O_RDWR | O_CLOEXEC);
    return writable < 0 || dup3(writable, fd, O_CLOEXEC) < 0 ? -1 : flock(fd, LOCK_EX | LOCK_NB);
}

static int name_draft(char name[DRAFT_NAME_SIZE])
{
    uint64_t number = 0;
    if (random_fill(&number, sizeof(number), &(struct error){0}))
        return -1;
    snprintf(name, DRAFT_NAME_SIZE, FILE_DRAFT_PREFIX "%016jx", (uintmax_t)number);
    return 0;
}

static int create_named_draft(int directory, char name[DRAFT_NAME_SIZE])
{
    return name_draft(name) ? -1
                            : openat(directory, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static void discard(int directory, const char *name)
{
    int saved = errno;
    unlinkat(directory, name, 0);
    errno = saved;
}

int file_draft(int directory, struct error *err)
{
    char name[DRAFT_NAME_SIZE];
    int fd = openat(directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EOPNOTSUPP && (fd = create_named_draft(directory, name)) >= 0)
        discard(directory, name);
    return fd < 0 ? error_errno(err, "cannot make a file") : fd;
}

/* Holes stay holes. */
static int copy_stored_parts(int from, int to, off_t size)
{
    off_t at = 0;
    while ((at = lseek(from, at, SEEK_DATA)) >= 0) {
        off_t end = lseek(from, at, SEEK_HOLE);
        if (end < 0 || fd_copy_range(from, to, (uint64_t)at, (uint64_t)(end - at)))
            return -1;
        at = end;
    }
    return errno == ENXIO ? ftruncate(to, size) : -1;
}

/* Gives the file `staged` its real name, and takes the other from it even after a failure. */
static int move_into_place(int directory, const char *staged, const char *name, bool replace)
{
    int result = replace ? renameat(directory, staged, directory, name)
                         : linkat(directory, staged, directory, name, 0);
    if (result || !replace)
        discard(directory, staged);
    return result;
}

/* A file that has lost its last name can never get another. The lock tells a collector that the
 * copy is in use. It is shared, like the pin of a reader that finds the finished file. */
static int publish_copy(int draft, int directory, const char *name, bool replace)
{
    char staged[DRAFT_NAME_SIZE];
    struct stat status;
    AUTO_CLOSE int copy = fstat(draft, &status) ? -1 : create_named_draft(directory, staged);
    if (copy < 0)
        return -1;
    if (flock(copy, LOCK_SH) || fchmod(copy, status.st_mode & ALLPERMS) ||
        copy_stored_parts(draft, copy, status.st_size) || fsync(copy)) {
        discard(directory, staged);
        return -1;
    }
    return move_into_place(directory, staged, name, replace);
}

static int give_name(int draft, int directory, const char *name, bool replace)
{
    char path[OWN_PATH_SIZE];
    char staged[DRAFT_NAME_SIZE];
    if (replace && name_draft(staged))
        return -1;
    if (linkat(AT_FDCWD, own_path(draft, path), directory, replace ? staged : name,
               AT_SYMLINK_FOLLOW))
        return errno == ENOENT ? publish_copy(draft, directory, name, replace) : -1;
    return replace ? move_into_place(directory, staged, name, true) : 0;
}

int file_publish(int draft, int directory, const char *name, bool replace, struct error *err)
{
    if (fsync(draft))
        return error_errno(err, "cannot write '%s'", name);
    if (give_name(draft, directory, name, replace))
        return error_errno(err, "cannot make '%s'", name);
    return fsync(directory) ? error_errno(err, "cannot write '%s'", name) : 0;
}

static int write_whole(int directory, const char *name, const void *data, size_t length,
                       bool replace, struct error *err)
{
    AUTO_CLOSE int draft = file_draft(directory, err);
    if (draft < 0)
        return error_wrap(err, "cannot write '%s'", name);
    if (fd_write_all(draft, data, length))
        return error_errno(err, "cannot write '%s'", name);
    return file_publish(draft, directory, name, replace, err);
}

int file_write(int directory, const char *name, const void *data, size_t length, struct error *err)
{
    return write_whole(directory, name, data, length, true, err);
}

int file_create(int directory, const char *name, const void *data, size_t length, struct error *err)
{
    return write_whole(directory, name, data, length, false, err);
}
