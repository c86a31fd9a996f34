#include "host/supervisor/children/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/directory.h"
#include "base/file.h"
#include "host/supervisor/children/proc_file.h"

#define MOUNT_POINT "/sys/fs/cgroup"
#define PREFIX "carrel-"
#define CPU_PERIOD_US 100000

static int put(const char *directory, const char *file, const char *text, struct error *err)
{
    AUTO_FREE char *path = alloc_format("%s/%s", directory, file);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, text, strlen(text)))
        return error_errno(err, "cannot write '%s' to %s", text, path);
    return 0;
}

static char *find_own(struct error *err)
{
    AUTO_BUFFER struct buffer own = {0};
    if (file_read(AT_FDCWD, "/proc/self/cgroup", 64 * KIB, &own, err))
        return NULL;
    const char *line = strstr((char *)own.data, "0::/");
    if (!line || access(MOUNT_POINT "/cgroup.controllers", F_OK)) {
        error_set(err, "cgroup v2 is not mounted at " MOUNT_POINT);
        return NULL;
    }
    return alloc_format(MOUNT_POINT "%.*s", (int)strcspn(line + 3, "\n"), line + 3);
}

static char *find_parent(struct error *err)
{
    const char *given = getenv("CARREL_CGROUP");
    return given && *given ? alloc_text(given) : find_own(err);
}

/* A cgroup that has processes cannot hand a controller down, so the supervisor moves itself into a
 * child cgroup. */
static int enable(const char *parent, const char *controller, struct error *err)
{
    AUTO_FREE char *change = alloc_format("+%s", controller);
    if (put(parent, "cgroup.subtree_control", change, err) == 0)
        return 0;
    if (errno == ENOENT)
        return error_set(err, "the %s controller is not delegated to %s", controller, parent);
    if (errno != EBUSY)
        return -1;
    AUTO_FREE char *aside = alloc_format("%s/supervisor", parent);
    struct error ignored;
    mkdir(aside, 0755);
    if (put(aside, "cgroup.procs", "0", &ignored) == 0 &&
        put(parent, "cgroup.subtree_control", change, err) == 0)
        return 0;
    put(parent, "cgroup.procs", "0", &ignored);
    rmdir(aside);
    return error_set(err, "other processes are in %s; set CARREL_CGROUP to a delegated one",
                     parent);
}

/* The kernel throttles whole disks, not partitions. */
static char *disk_setting(const char *path, uint64_t rate)
{
    struct stat status = {0};
    struct error ignored;
    stat(path, &status);
    AUTO_FREE char *device = alloc_format("%u:%u", major(status.st_dev), minor(status.st_dev));
    AUTO_FREE char *above = alloc_format("/sys/dev/block/%s/../dev", device);
    AUTO_BUFFER struct buffer whole = {0};
    const char *disk =
        file_read(AT_FDCWD, above, 64, &whole, &ignored) ? device : (char *)whole.data;
    return alloc_format("%.*s rbps=%" PRIu64 " wbps=%" PRIu64, (int)strcspn(disk, "\n"), disk, rate,
                        rate);
}

static int apply(const struct cgroup *cgroup, const char *parent, const char *controller,
                 const char *value, struct error *err)
{
    AUTO_FREE char *file = alloc_format("%s.max", controller);
    return enable(parent, controller, err) ? -1 : put(cgroup->path, file, value, err);
}

/* Only an empty cgroup can be removed, and one whose supervisor lives may be between helpers. */
static int remove_if_orphaned(void *parent, const char *name)
{
    long pid =
        strncmp(name, PREFIX, strlen(PREFIX)) == 0 ? strtol(name + strlen(PREFIX), NULL, 10) : 0;
    AUTO_FREE char *path = alloc_format("%s/%s", (char *)parent, name);
    if (pid > 0 && (pid == getpid() || (kill((pid_t)pid, 0) && errno == ESRCH)))
        rmdir(path);
    return 0;
}

static int make(struct cgroup *cgroup, char *parent, struct error *err)
{
    AUTO_FREE char *path = alloc_format("%s/" PREFIX "%d", parent, getpid());
    directory_each(AT_FDCWD, parent, remove_if_orphaned, parent);
    if (mkdir(path, 0755))
        return error_errno(err, "cannot make a cgroup in %s", parent);
    cgroup->path = alloc_text(path);
    return 0;
}

void cgroup_make(struct cgroup *cgroup, const struct spec_limits *limits, const char *disk)
{
    const struct {
        const char *key, *controller;
        char *value; /* NULL if the spec has no such limit */
    } settings[] = {
        {"cpu", "cpu",
         limits->cpu > 0 ? alloc_format("%.0f %d", limits->cpu * CPU_PERIOD_US, CPU_PERIOD_US)
                         : NULL},
        {"memory", "memory", limits->memory ? alloc_format("%" PRIu64, limits->memory) : NULL},
        {"processes", "pids", limits->processes ? alloc_format("%u", limits->processes) : NULL},
        {"disk_rate", "io", limits->disk_rate ? disk_setting(disk, limits->disk_rate) : NULL},
    };
    *cgroup = (struct cgroup){.unenforced = json_object()};
    AUTO_FREE char *parent = NULL;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        AUTO_FREE char *value = settings[i].value;
        if (!value)
            continue;
        if ((!parent && !(parent = find_parent(&err))) ||
            (!cgroup->path && make(cgroup, parent, &err)) ||
            apply(cgroup, parent, settings[i].controller, value, &err))
            json_object_set_new(cgroup->unenforced, settings[i].key, json_string(err.text));
        else
            cgroup->has_limit = true;
    }
}

char *cgroup_around(const struct cgroup *cgroup)
{
    if (!cgroup->has_limit)
        return find_own(&(struct error){0});
    return alloc_format("%.*s", (int)(strrchr(cgroup->path, '/') - cgroup->path), cgroup->path);
}

/* Its `oom_kill` would also count a kill for the host's own lack of memory. */
bool cgroup_ran_out_of_memory(const struct cgroup *cgroup)
{
    AUTO_BUFFER struct buffer text = {0};
    return cgroup->path &&
           proc_file_number(proc_file_read(&text, "%s/memory.events", cgroup->path), "oom ") > 0;
}

void cgroup_remove(struct cgroup *cgroup)
{
    if (cgroup->path)
        rmdir(cgroup->path);
    free(cgroup->path);
    json_decref(cgroup->unenforced);
    *cgroup = (struct cgroup){0};
}
