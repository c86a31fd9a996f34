#include "host/audit/prune.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/date.h"
#include "base/file.h"

/* This file's modification time says up to when logs have been pruned. It is empty, so a full disk
 * has room for it. */
#define MARK ".pruned"

static uint64_t modified_ns(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status->st_mtim.tv_nsec;
}

int audit_note_pruning(int directory, uint64_t until_ns, struct error *err)
{
    struct stat status;
    if (fstatat(directory, MARK, &status, 0) == 0 && modified_ns(&status) >= until_ns)
        return 0;
    struct timespec until = {(time_t)(until_ns / NS_PER_SECOND), (long)(until_ns % NS_PER_SECOND)};
    AUTO_CLOSE int mark = openat(directory, MARK, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (mark < 0 || futimens(mark, (struct timespec[]){until, until}))
        return error_errno(err, "cannot write to the folder of audit logs");
    return 0;
}

bool audit_prune(int directory, const char *session, uint64_t until_ns)
{
    struct stat status;
    AUTO_FREE char *name = alloc_format("%s.jsonl", session);
    AUTO_CLOSE int log = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return log >= 0 && fd_try_lock(log) == 0 && fstat(log, &status) == 0 &&
           modified_ns(&status) <= until_ns && unlinkat(directory, name, 0) == 0;
}

bool audit_may_be_pruned(int directory, const char *time)
{
    struct stat status;
    if (fstatat(directory, MARK, &status, 0))
        return false;
    /* A file's time can lag a tick behind that of its last record. */
    struct date_text until = date_show_moment((uint64_t)status.st_mtim.tv_sec + 1);
    return strncmp(time, until.text, strlen(until.text)) <= 0;
}
