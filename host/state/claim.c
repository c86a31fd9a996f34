#include "host/state/claim.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/directory.h"

static bool is_still_there(int sessions, const char *id, int directory)
{
    struct stat named;
    struct stat held;
    return !fstatat(sessions, id, &named, 0) && !fstat(directory, &held) &&
           named.st_ino == held.st_ino;
}

static void unmake(int sessions, const char *id)
{
    int saved = errno;
    unlinkat(sessions, id, AT_REMOVEDIR);
    errno = saved;
}

/* The last holder may remove the directory between our opening it and our locking it. */
static int lock_directory(int sessions, const char *id, bool *made)
{
    for (;;) {
        *made = mkdirat(sessions, id, 0700) == 0;
        if (!*made && errno != EEXIST)
            return -1;
        AUTO_CLOSE int fd = openat(sessions, id, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0 && *made)
            unmake(sessions, id);
        if (fd < 0 ? errno != ENOENT : flock(fd, LOCK_EX | LOCK_NB) != 0)
            return -1;
        if (fd >= 0 && is_still_there(sessions, id, fd))
            return fd_take(&fd);
    }
}

int claim_take(const struct store *store, const char *id, struct error *err)
{
    AUTO_CLOSE int sessions = store_directory(store, STORE_SESSIONS, err);
    if (sessions < 0)
        return -1;
    /* Waits for any garbage collection to end. It locks names briefly, as a session would. */
    flock(sessions, LOCK_SH);
    bool made;
    int directory = lock_directory(sessions, id, &made);
    if (directory < 0 && errno == EWOULDBLOCK)
        return error_set(err, "the name '%s' is in use by a running session", id);
    if (directory < 0)
        return error_errno(err, "cannot make the directory of session '%s'", id);
    if (!made)
        record_sweep(directory, false);
    return directory;
}

int claim_join_tree(int directory, const char *tree_id, struct error *err)
{
    char now[NAME_SIZE] = {0};
    if (readlinkat(directory, TREE_LINK, now, sizeof(now) - 1) > 0 && strcmp(now, tree_id) != 0)
        unlinkat(directory, TREE_LINK, 0);
    if (symlinkat(tree_id, directory, TREE_LINK) && errno != EEXIST)
        return error_errno(err, "cannot write to the session's directory");
    return 0;
}

void claim_release(const struct store *store, const char *id, int directory)
{
    AUTO_FREE char *path = store_path(store, STORE_SESSIONS, id);
    /* By name first, since listing the directory takes a descriptor, and there may be none. */
    unlinkat(directory, CONTROL_SOCKET, 0);
    unlinkat(directory, AGENT_SOCKET, 0);
    if (!record_exists(directory))
        unlinkat(directory, TREE_LINK, 0);
    record_sweep(directory, false);
    rmdir(path);
    /* A helper that is being started holds a copy of the descriptor for a moment. */
    flock(directory, LOCK_UN);
    close(directory);
}

int claims_exclude(const struct store *store)
{
    AUTO_FREE char *path = store_path(store, STORE_SESSIONS, NULL);
    AUTO_CLOSE int sessions = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return sessions < 0 || flock(sessions, LOCK_EX) ? -1 : fd_take(&sessions);
}

static bool is_held(int sessions, const char *id)
{
    AUTO_CLOSE int directory = openat(sessions, id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return directory >= 0 && flock(directory, LOCK_EX | LOCK_NB);
}

struct tally {
    int sessions;
    size_t held;
};

static int count_if_held(void *context, const char *id)
{
    struct tally *tally = context;
    tally->held += is_held(tally->sessions, id);
    return 0;
}

bool claim_is_held(const struct store *store, const char *id)
{
    AUTO_CLOSE int sessions = claims_exclude(store);
    return is_held(sessions, id);
}

size_t claims_count(int excluded)
{
    struct tally tally = {excluded, 0};
    if (excluded >= 0 &&
        directory_each_or_fail(excluded, ".", count_if_held, &tally, &(struct error){0}))
        return SIZE_MAX;
    return tally.held;
}
