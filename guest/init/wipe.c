#include "guest/init/wipe.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/directory.h"
#include "base/file.h"

#define PAGE_BYTES (4 * KIB)
#define PRESENT_OR_SWAPPED (3ULL << 62)
#define BATCH 512

/* Only pages that exist are written, so a large and mostly untouched mapping takes no memory. It
 * stops at an error, which means that the mapping has gone or cannot be written by anyone. */
static void wipe_range(int process, uint64_t start, uint64_t end)
{
    static const uint8_t zeros[PAGE_BYTES];
    AUTO_CLOSE int memory = openat(process, "mem", O_WRONLY | O_CLOEXEC);
    AUTO_CLOSE int pagemap = openat(process, "pagemap", O_RDONLY | O_CLOEXEC);
    for (uint64_t page = start / PAGE_BYTES; page < end / PAGE_BYTES;) {
        uint64_t entries[BATCH];
        size_t count = MIN(BATCH, end / PAGE_BYTES - page);
        /* Some kernels have no pagemap. */
        if (fd_read_at(pagemap, entries, count * sizeof(*entries), page * sizeof(*entries)))
            memset(entries, 0xff, sizeof(entries));
        for (size_t i = 0; i < count; i++, page++) {
            if ((entries[i] & PRESENT_OR_SWAPPED) &&
                fd_write_at(memory, zeros, PAGE_BYTES, page * PAGE_BYTES))
                return;
        }
    }
}

static int wipe_process(pid_t pid, struct error *err)
{
    AUTO_FREE char *path = alloc_format("/proc/%d", pid);
    AUTO_CLOSE int process = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int fd = process < 0 ? -1 : openat(process, "smaps", O_RDONLY | O_CLOEXEC);
    FILE *mappings = fd < 0 ? NULL : fdopen(fd, "r");
    if (!mappings)
        return errno == ENOENT || errno == ESRCH ? 0 : error_errno(err, "cannot read %s", path);

    AUTO_FREE char *line = NULL;
    uint64_t start = 0;
    uint64_t end = 0;
    for (size_t size = 0; getline(&line, &size, mappings) > 0;) {
        char *rest;
        uint64_t address = strtoull(line, &rest, 16);
        if (*rest == '-') {
            start = address;
            end = strtoull(rest + 1, NULL, 16);
        }
        /* The vDSO's getrandom has droppable pages, and notices the kernel's reseed by itself. */
        if (strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0 && strstr(line, " wf") &&
            !strstr(line, " dp"))
            wipe_range(process, start, end);
    }
    fclose(mappings);
    return 0;
}

struct sweep {
    pid_t spared;
    struct error *err;
};

/* carrel-init and the kernel's threads are in no process group. */
static int visit(void *context, const char *name)
{
    const struct sweep *sweep = context;
    pid_t pid = (pid_t)strtol(name, NULL, 10);
    if (pid <= 0 || getpgid(pid) <= 0 || (sweep->spared && getsid(pid) == sweep->spared))
        return 0;
    return wipe_process(pid, sweep->err);
}

int wipe_all(pid_t spared, struct error *err)
{
    return directory_each_or_fail(AT_FDCWD, "/proc", visit, &(struct sweep){spared, err}, err);
}
