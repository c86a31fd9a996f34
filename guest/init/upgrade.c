#include "guest/init/upgrade.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/directory.h"
#include "guest/init/messages.h"

#define PAGE_PROGRAM GUEST_PROGRAMS "/carrel-page"

static int replace_program(void *err, const char *name)
{
    AUTO_FREE char *ours = alloc_format(GUEST_UPGRADE "/%s", name);
    AUTO_FREE char *usual = alloc_format(GUEST_PROGRAMS "/%s", name);
    if (link(ours, GUEST_PROGRAMS "/.draft") || rename(GUEST_PROGRAMS "/.draft", usual))
        return error_errno(err, "cannot replace '%s'", usual);
    return 0;
}

/* Its pid, or 0. A process that it has forked runs the same file, but leads no process group. */
static int match_old_page(UNUSED void *context, const char *name)
{
    char program[PATH_MAX] = "";
    pid_t pid = (pid_t)strtol(name, NULL, 10);
    AUTO_FREE char *path = alloc_format("/proc/%d/exe", pid);
    bool matches = pid > 0 && getpgid(pid) == pid &&
                   readlink(path, program, sizeof(program) - 1) > 0 &&
                   strcmp(program, PAGE_PROGRAM " (deleted)") == 0;
    return matches ? pid : 0;
}

int upgrade_programs(struct error *err)
{
    if (directory_each(AT_FDCWD, GUEST_UPGRADE, replace_program, err))
        return -1;
    pid_t old = directory_each(AT_FDCWD, "/proc", match_old_page, NULL);
    if (old <= 0)
        return 0;
    AUTO_FREE char *pid = alloc_format("%d", old);
    execl(PAGE_PROGRAM, PAGE_PROGRAM, "--upgrade", pid, NULL);
    return error_errno(err, "cannot start " PAGE_PROGRAM);
}
