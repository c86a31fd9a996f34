#include "host/state/shared_builds.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "host/state/image.h"
#include "host/state/record.h"
#include "host/state/snapshots.h"

#define COPIES ".%s.copies"
#define COPIES_LOCK ".%s.lock"
#define HOMES ".homes"

static char *link_to_home(const struct store *store)
{
    AUTO_FREE char *homes = store_asset_path(STORE_IMAGES "/" HOMES);
    return alloc_format("%s/%08lx", homes, crc32_z(0, (uint8_t *)store->home, strlen(store->home)));
}

void shared_builds_note_user(const struct store *store, const char *name)
{
    AUTO_FREE char *images = store_asset_path(STORE_IMAGES);
    AUTO_FREE char *copies = alloc_format("%s/.%s" IMAGE_SUFFIX ".copies", images, name);
    if (access(copies, F_OK))
        return;
    AUTO_FREE char *homes = alloc_format("%s/" HOMES, images);
    AUTO_FREE char *link = link_to_home(store);
    mkdir(homes, 0755);
    UNUSED int unnoted = symlink(store->home, link);
}

void shared_builds_forget_user(const struct store *store)
{
    AUTO_FREE char *link = link_to_home(store);
    if (access(link, F_OK) && errno == ENOENT)
        unlink(link);
}

/* Each of these returns whether the build with that id is needed, or may be. */

static bool is_unreadable(const char *path)
{
    return access(path, R_OK | X_OK) && errno != ENOENT;
}

static int record_needs(void *id, UNUSED const char *session, const json_t *record)
{
    return strcmp(json_text_at(json_object_get(record, "origin"), "image_id", ""), id) == 0;
}

static int tenant_needs(void *id, const struct store *store)
{
    AUTO_FREE char *of_snapshots = store_path(store, STORE_SNAPSHOTS, NULL);
    AUTO_FREE char *of_sessions = store_path(store, STORE_SESSIONS, NULL);
    AUTO_JSON json_t *snapshots = snapshots_list(store);
    for (size_t i = 0; i < json_array_size(snapshots); i++) {
        if (strcmp(json_text_at(json_array_get(snapshots, i), "image_id", ""), id) == 0)
            return true;
    }
    return is_unreadable(of_snapshots) || is_unreadable(of_sessions) ||
           record_each(store, record_needs, id);
}

static bool home_needs(char *home, char *id)
{
    AUTO_FREE char *tenants = alloc_format("%s/tenants", home);
    return is_unreadable(tenants) || tenant_each(&(struct store){.home = home}, tenant_needs, id);
}

struct collection {
    const struct store *store;
    const char *images;
    struct buffer *report;
    const char *file; /* the image's link */
    const char *copies, *newest;
    char id[IMAGE_ID_SIZE];
};

static int noted_home_needs(void *context, const char *name)
{
    struct collection *collection = context;
    AUTO_FREE char *link = alloc_format("%s/" HOMES "/%s", collection->images, name);
    return home_needs(link, collection->id);
}

/* The usual home counts even if it has not used a build since links were first left. */
static bool any_home_needs(struct collection *collection)
{
    AUTO_FREE char *homes = alloc_format("%s/" HOMES, collection->images);
    AUTO_FREE char *usual = store_usual_home();
    return home_needs(collection->store->home, collection->id) ||
           (usual && home_needs(usual, collection->id)) || is_unreadable(homes) ||
           directory_each(AT_FDCWD, homes, noted_home_needs, collection);
}

/* A file lease (F_SETLEASE) is refused while anyone else has the file open, which finds a session
 * that holds no pin too. The signal for an open in the meantime is one that is ignored. */
static bool is_open_elsewhere(int fd)
{
    fcntl(fd, F_SETSIG, SIGURG);
    bool is_open = fcntl(fd, F_SETLEASE, F_WRLCK) && errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return is_open;
}

/* A session makes its snapshots and its record before it lets go of its pin. */
static int collect_build(void *context, const char *file)
{
    struct collection *collection = context;
    AUTO_FREE char *path = alloc_format("%s/%s", collection->copies, file);
    if (strcmp(path, collection->newest) == 0)
        return 0;
    AUTO_CLOSE int fd = image_peek(path, collection->id, &(struct error){0});
    if (fd >= 0 && fd_try_lock(fd) == 0 && !is_open_elsewhere(fd) && !any_home_needs(collection) &&
        unlink(path) == 0)
        buffer_format(collection->report, "an old build of the shared image %.*s\n",
                      (int)(strlen(collection->file) - strlen(IMAGE_SUFFIX)), collection->file);
    return 0;
}

/* `image build` holds the lock from making a copy until the name points to it. */
static int collect_image(void *context, const char *file)
{
    struct collection *collection = context;
    AUTO_FREE char *link = alloc_format("%s/%s", collection->images, file);
    AUTO_FREE char *folder = alloc_format("%s/" COPIES, collection->images, file);
    AUTO_FREE char *lock_path = alloc_format("%s/" COPIES_LOCK, collection->images, file);
    AUTO_FREE char *copies = realpath(folder, NULL);
    AUTO_CLOSE int lock = copies ? open(lock_path, O_RDONLY | O_CREAT | O_CLOEXEC, 0644) : -1;
    if (lock < 0 || fd_try_lock(lock))
        return 0;
    AUTO_FREE char *newest = realpath(link, NULL);
    collection->file = file;
    collection->copies = copies;
    collection->newest = newest;
    return newest ? directory_each(AT_FDCWD, copies, collect_build, collection) : 0;
}

void shared_builds_collect(const struct store *store, struct buffer *report)
{
    AUTO_FREE char *images = store_asset_path(STORE_IMAGES);
    directory_each(AT_FDCWD, images, collect_image,
                   &(struct collection){.store = store, .images = images, .report = report});
}
