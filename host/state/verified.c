/* A verdict is a file named for the boot and the version. Whoever verifies holds its lock, and
 * gives it a size if all was well, which takes no block and so works on a full disk. Homes share
 * images, so the verdicts are the user's if it has a runtime folder, and else the home's. */
#include "host/state/verified.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "host/state/boot_id.h"
#include "host/state/image_checksum.h"
#include "snapshot/snapshot.h"

#define FOLDER "carrel-verified"
#define MAX_VERDICTS 16384
#define MAX_COMPILED 32
#define COMPILED ".vocabulary"
#define TICK_MS 10 /* of the clock that files get their times from, at its slowest */

typedef int verifier(int fd, struct progress *progress, struct error *err);

struct file_version file_version_of(int fd)
{
    struct stat status = {0};
    struct file_version version;
    fstat(fd, &status);
    snprintf(version.text, sizeof(version.text), "%jx-%jx-%jx-%jx.%lx", (uintmax_t)status.st_dev,
             (uintmax_t)status.st_ino, (uintmax_t)status.st_size, (uintmax_t)status.st_ctim.tv_sec,
             status.st_ctim.tv_nsec);
    return version;
}

static int open_folder_in(const char *parent)
{
    struct stat status;
    AUTO_FREE char *path = alloc_format("%s/" FOLDER, parent);
    mkdir(path, 0700);
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder >= 0 && fstat(folder, &status) == 0 && status.st_uid == geteuid()
               ? fd_take(&folder)
               : -1;
}

static int open_folder(const struct store *store)
{
    const char *runtime = geteuid() == 0 ? "/run" : getenv("XDG_RUNTIME_DIR");
    int folder = runtime && runtime[0] == '/' ? open_folder_in(runtime) : -1;
    return folder >= 0 ? folder : open_folder_in(store->home);
}

/* NULL if this boot cannot be told from another. */
static char *verdict_name(int fd)
{
    struct boot_id boot;
    if (!boot_id_read(&boot))
        return NULL;
    return alloc_format("%s-%s", boot.text, file_version_of(fd).text);
}

bool verified_already(const struct store *store, int fd)
{
    struct stat status;
    AUTO_FREE char *name = verdict_name(fd);
    AUTO_CLOSE int folder = name ? open_folder(store) : -1;
    return folder >= 0 && fstatat(folder, name, &status, 0) == 0 && status.st_size > 0;
}

struct sweep {
    int folder;
    const char *newest;
    size_t count, compiled;
};

static int drop_if_stale(void *context, const char *name)
{
    struct sweep *sweep = context;
    if (strcmp(name, sweep->newest) != 0 &&
        (strncmp(name, sweep->newest, BOOT_ID_LENGTH) != 0 || ++sweep->count >= MAX_VERDICTS ||
         (strstr(name, COMPILED) && ++sweep->compiled >= MAX_COMPILED)))
        unlinkat(sweep->folder, name, 0);
    return 0;
}

/* Returns -1 if there is nowhere to keep one, which only means that the work is done again. */
static int lock_verdict(const struct store *store, int fd)
{
    AUTO_FREE char *name = verdict_name(fd);
    AUTO_CLOSE int folder = name ? open_folder(store) : -1;
    if (folder < 0)
        return -1;
    directory_each(folder, ".", drop_if_stale, &(struct sweep){.folder = folder, .newest = name});
    AUTO_CLOSE int verdict = openat(folder, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return verdict < 0 || flock(verdict, LOCK_EX) ? -1 : fd_take(&verdict);
}

/* A write in the same clock tick as the last one would not change the file's version, so that tick
 * has to be over before the reading starts. Some file systems keep whole seconds. */
static void wait_out_tick(int fd)
{
    struct stat status;
    if (fstat(fd, &status))
        return;
    uint64_t tick_ms = TICK_MS + (status.st_ctim.tv_nsec ? 0 : 1000);
    uint64_t changed = (uint64_t)status.st_ctim.tv_sec * NS_PER_SECOND + status.st_ctim.tv_nsec;
    uint64_t age_ms = (clock_real_ns() - changed) / NS_PER_MS;
    if (age_ms < tick_ms)
        usleep((useconds_t)(tick_ms - age_ms) * 1000);
}

static int verify_once(const struct store *store, int fd, verifier *verify, const char *name,
                       unsigned flags, struct error *err)
{
    AUTO_CLOSE int verdict = lock_verdict(store, fd);
    if (progress_size_of(verdict) > 0 && !(flags & VERIFY_AFRESH))
        return 0;
    wait_out_tick(fd);
    AUTO_PROGRESS struct progress progress =
        progress_begin(progress_size_of(fd), "verifying '%s'", name);
    int result = verify(fd, flags & VERIFY_QUIETLY ? NULL : &progress, err);
    UNUSED int unrecorded = ftruncate(verdict, result == 0);
    return result;
}

int verify_image(const struct store *store, int image, const char *name, unsigned flags,
                 struct error *err)
{
    /* A file that is given by its path is not Carrel's to put an attribute on. */
    if (strchr(name, '/') && !image_has_checksum(image))
        return 0;
    if (verify_once(store, image, image_verify, name, flags, err))
        return error_wrap(err, "the image '%s'", name);
    return 0;
}

static int read_template(int fd, struct progress *progress, struct error *err)
{
    struct snapshot template;
    if (snapshot_open(&template, fd, err))
        return -1;
    template.progress = progress;
    if (progress)
        progress->total = template.header.stored_pages * SNAPSHOT_PAGE_SIZE;
    return snapshot_verify(&template, err);
}

int verify_template(const struct store *store, int template, const char *name, unsigned flags,
                    struct error *err)
{
    if (verify_once(store, template, read_template, name, flags, err))
        return error_wrap(err, "the template '%s'", name);
    return 0;
}

/* Its verdict is the compiled form. If that cannot be kept, the next start only reads it again. */
struct vocabulary *verified_vocabulary(const struct store *store, int fd, const char *path,
                                       struct error *err)
{
    AUTO_FREE char *version = verdict_name(fd);
    AUTO_FREE char *name = version ? alloc_format("%s" COMPILED, version) : NULL;
    AUTO_CLOSE int folder = name ? open_folder(store) : -1;
    AUTO_CLOSE int kept = folder < 0 ? -1 : openat(folder, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    struct vocabulary *vocabulary = kept < 0 ? NULL : vocabulary_map(kept);
    if (vocabulary)
        return vocabulary;
    wait_out_tick(fd);
    if (!(vocabulary = vocabulary_read(fd, path, err)) || folder < 0)
        return vocabulary;
    struct error ignored;
    directory_each(folder, ".", drop_if_stale, &(struct sweep){.folder = folder, .newest = name});
    AUTO_CLOSE int draft = file_draft(folder, &ignored);
    if (draft >= 0 && vocabulary_save(vocabulary, draft) == 0)
        file_publish(draft, folder, name, true, &ignored);
    return vocabulary;
}
