/* A folder of its own for each test, as its working directory. */
#pragma once

#include <criterion/criterion.h>
#include <fcntl.h>
#include <string.h>

#include "base/directory.h"
#include "base/file.h"

static inline void scratch_enter(void)
{
    char path[] = "/tmp/carrel-unit-XXXXXX";
    cr_assert(mkdtemp(path) && chdir(path) == 0);
}

static inline void scratch_leave(void)
{
    struct error err;
    AUTO_FREE char *path = getcwd(NULL, 0);
    if (path && strstr(path, "/carrel-unit-"))
        tree_remove(AT_FDCWD, path, &err);
}

static inline void scratch_write(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    cr_assert(fd >= 0 && fd_write_all(fd, text, strlen(text)) == 0, "%s", path);
}

static inline bool scratch_holds(const char *path, const char *text)
{
    struct error err;
    AUTO_BUFFER struct buffer bytes = {0};
    return file_read(AT_FDCWD, path, MIB, &bytes, &err) == 0 &&
           strcmp((char *)bytes.data, text) == 0;
}
