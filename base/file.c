#include "base/file.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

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

int file_draft(int directory, struct error *err)
{
    int fd = openat(directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EOPNOTSUPP)
        return error_set(err, "the file system lacks O_TMPFILE; put CARREL_HOME on a local disk");
    return fd < 0 ? error_errno(err, "cannot make a file") : fd;
}

int file_publish(int draft, int directory, const char *name, bool replace, struct error *err)
{
    char source[32];
    char staged[48];
    struct stat status;
    if (fsync(draft) || fstat(draft, &status))
        return error_errno(err, "cannot write '%s'", name);
    snprintf(source, sizeof(source), "/proc/self/fd/%d", draft);
    snprintf(staged, sizeof(staged), ".draft-%ju", (uintmax_t)status.st_ino);
    if (linkat(AT_FDCWD, source, directory, replace ? staged : name, AT_SYMLINK_FOLLOW))
        return error_errno(err, "cannot make '%s'", name);
    if (replace && renameat(directory, staged, directory, name)) {
        error_errno(err, "cannot replace '%s'", name);
        unlinkat(directory, staged, 0);
        return -1;
    }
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
