#include "host/supervisor/children/proc_file.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/file.h"

/* A change of the ids for files also clears the death signal and forbids core files, so both are
 * put back. The death of the parent in between is not missed. */
static int open_as_owner(const char *path, const struct stat *file)
{
    int death_signal = 0;
    int dumpable = prctl(PR_GET_DUMPABLE);
    pid_t parent = getppid();
    prctl(PR_GET_PDEATHSIG, &death_signal);
    gid_t group = (gid_t)setfsgid(file->st_gid);
    uid_t user = (uid_t)setfsuid(file->st_uid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    int failure = errno;
    setfsuid(user);
    setfsgid(group);
    prctl(PR_SET_DUMPABLE, dumpable == 1);
    prctl(PR_SET_PDEATHSIG, death_signal);
    if (death_signal && getppid() != parent)
        raise(death_signal);
    errno = failure;
    return fd;
}

int proc_file_open(const char *path)
{
    struct stat file;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 || errno != EACCES || geteuid() != 0 || stat(path, &file))
        return fd;
    return open_as_owner(path, &file);
}

const char *proc_file_read(struct buffer *text, const char *format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(path, sizeof(path), format, args);
    va_end(args);
    buffer_consume(text, text->length);
    AUTO_CLOSE int fd = proc_file_open(path);
    return fd < 0 || fd_read_all(fd, 16 * MIB, text) ? "" : buffer_text(text);
}

void proc_file_write(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        fd_write_at(fd, text, strlen(text), 0);
}

uint64_t proc_file_number(const char *text, const char *key)
{
    const char *at = text;
    while ((at = strstr(at, key)) && at != text && at[-1] != '\n')
        at++;
    if (!at)
        return 0;
    char *end = NULL;
    uint64_t number = strtoull(at + strlen(key), &end, 10);
    return strncmp(end, " kB", 3) == 0 ? number * KIB : number;
}

uint64_t proc_file_anonymous_bytes(const char *status)
{
    return proc_file_number(status, "RssAnon:") + proc_file_number(status, "VmSwap:");
}
