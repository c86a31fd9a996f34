#include "host/state/images.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/directory.h"
#include "base/file.h"
#include "base/progress.h"
#include "host/state/image_checksum.h"
#include "host/state/quota.h"
#include "host/state/record.h"
#include "host/state/snapshots.h"
#include "host/state/tenant.h"
#include "host/state/verified.h"

struct image_folder {
    const char *directory;
    bool shared;
    json_t *images; /* by name */
};

static size_t length_of_name(const char *file)
{
    return strlen(file) - MIN(strlen(IMAGE_SUFFIX), strlen(file));
}

static int describe(void *context, const char *file)
{
    const struct image_folder *image_folder = context;
    size_t length = length_of_name(file);
    AUTO_FREE char *name = alloc_format("%.*s", (int)length, file);
    AUTO_FREE char *path = alloc_format("%s/%s", image_folder->directory, file);
    struct stat status;
    struct error why;
    if (strcmp(file + length, IMAGE_SUFFIX) != 0 || name_check("image", name, &why) ||
        stat(path, &status))
        return 0;
    char id[IMAGE_ID_SIZE];
    AUTO_CLOSE int fd = image_peek(path, id, &why);
    AUTO_JSON json_t *settings = fd < 0 ? NULL : image_settings(fd, &why);
    json_t *row = json_pack("{ss sb sI sI ss}", "name", name, "shared", image_folder->shared,
                            "size", (json_int_t)status.st_size, "disk_bytes",
                            (json_int_t)status.st_blocks * S_BLKSIZE, settings ? "id" : "error",
                            settings ? id : why.text);
    json_object_update(row, settings);
    return json_object_set_new(image_folder->images, name, row);
}

json_t *images_list(const struct store *store)
{
    AUTO_JSON json_t *images = json_object();
    AUTO_FREE char *shared = store_asset_path(STORE_IMAGES);
    AUTO_FREE char *own = store_path(store, STORE_IMAGES, NULL);
    directory_each(AT_FDCWD, shared, describe, &(struct image_folder){shared, true, images});
    directory_each(AT_FDCWD, own, describe, &(struct image_folder){own, false, images});
    json_t *list = json_array();
    const char *name;
    json_t *row;
    json_object_foreach(images, name, row)
        json_array_append(list, row);
    return list;
}

/* The same build may be here under two names, and then each is pinned by its own users. */
struct user_search {
    const char *name, *id;
    struct error *err;
};

static bool is_made_on(const json_t *note, const struct user_search *search)
{
    return strcmp(json_text_at(note, "image_id", ""), search->id) == 0 &&
           strcmp(json_text_at(note, "image", ""), search->name) == 0;
}

static int refuse_for_record(void *context, const char *id, const json_t *record)
{
    const struct user_search *search = context;
    if (is_made_on(json_object_get(record, "origin"), search))
        return error_set(search->err, "it is in use by the suspended session '%s'", id);
    return 0;
}

static int refuse_for_users(void *context, const struct store *store)
{
    const struct user_search *search = context;
    AUTO_JSON json_t *snapshots = snapshots_list(store);
    for (size_t i = 0; i < json_array_size(snapshots); i++) {
        const json_t *snapshot = json_array_get(snapshots, i);
        if (is_made_on(snapshot, search) &&
            strcmp(json_text_at(snapshot, "tenant", ""), store->tenant) == 0)
            return error_set(search->err, "it is in use by the snapshot '%s'",
                             json_text_at(snapshot, "name", ""));
    }
    return record_each(store, refuse_for_record, context);
}

/* A session makes its snapshots and its record before it lets go of its pin, so none can appear
 * once we hold the lock. */
static int lock_unborrowed(const struct store *store, int image, struct user_search *search)
{
    if (fd_try_lock(image))
        return error_set(search->err, "it is in use by a running session");
    return tenant_each_borrower(store, refuse_for_users, search, search->err);
}

/* Nothing can run on a file that does not open, so nothing needs that. */
static int remove_unused(const struct store *store, const char *name, const char *file,
                         struct error *err)
{
    char id[IMAGE_ID_SIZE];
    struct user_search search = {name, id, err};
    AUTO_FREE char *path = store_path(store, STORE_IMAGES, file);
    AUTO_CLOSE int fd = image_peek(path, id, err);
    if (fd >= 0 && (lock_unborrowed(store, fd, &search) || refuse_for_users(&search, store)))
        return -1;
    return unlink(path) ? error_errno(err, "cannot remove '%s'", path) : 0;
}

static int stop_lending(void *context, const char *file)
{
    struct lender *lender = context;
    size_t length = strchr(file, '@') ? strcspn(file, "@") : length_of_name(file);
    char id[IMAGE_ID_SIZE];
    AUTO_FREE char *name = alloc_format("%.*s", (int)length, file);
    AUTO_FREE char *path = store_path(lender->store, STORE_IMAGES, file);
    int fd = image_peek(path, id, lender->err);
    buffer_append(&lender->locks, &fd, sizeof(fd));
    if (fd >= 0 && lock_unborrowed(lender->store, fd, &(struct user_search){name, id, lender->err}))
        return error_wrap(lender->err, "cannot remove the image '%s'", name);
    return 0;
}

int images_stop_lending(struct lender *lender)
{
    AUTO_FREE char *folder = store_path(lender->store, STORE_IMAGES, NULL);
    return directory_each(AT_FDCWD, folder, stop_lending, lender);
}

struct collection {
    const struct store *store;
    int directory;
    struct buffer *report;
};

static int collect_file(void *context, const char *file)
{
    const struct collection *collection = context;
    struct error ignored;
    if (strstr(file, IMAGES_SCRATCH) == file || strstr(file, FILE_DRAFT_PREFIX) == file) {
        AUTO_CLOSE int fd = openat(collection->directory, file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd >= 0 && !fd_try_lock(fd) && !tree_remove(collection->directory, file, &ignored))
            buffer_format(collection->report, "an unfinished image\n");
    } else if (strchr(file, '@')) {
        AUTO_FREE char *name = alloc_format("%.*s", (int)strcspn(file, "@"), file);
        if (!remove_unused(collection->store, name, file, &ignored))
            buffer_format(collection->report, "an old build of the image %s\n", name);
    }
    return 0;
}

static void collect_locked(const struct store *store, int directory, struct buffer *report)
{
    AUTO_BUFFER struct buffer unread = {0};
    directory_each(directory, ".", collect_file,
                   &(struct collection){store, directory, report ? report : &unread});
}

/* One change to the folder at a time. If it fails it sets errno. */
static int lock_folder(const struct store *store)
{
    AUTO_FREE char *path = store_path(store, STORE_IMAGES, NULL);
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return directory < 0 || flock(directory, LOCK_EX) ? -1 : fd_take(&directory);
}

void images_collect(const struct store *store, struct buffer *report)
{
    AUTO_CLOSE int directory = lock_folder(store);
    if (directory >= 0)
        collect_locked(store, directory, report);
}

int images_remove(const struct store *store, const char *name, struct error *err)
{
    if (name_check("image", name, err))
        return -1;
    char id[IMAGE_ID_SIZE];
    AUTO_FREE char *file = alloc_format("%s" IMAGE_SUFFIX, name);
    AUTO_CLOSE int directory = lock_folder(store);
    if (directory < 0 || faccessat(directory, file, F_OK, AT_SYMLINK_NOFOLLOW)) {
        AUTO_CLOSE int shared = image_open(store, name, id, err);
        AUTO_FREE char *folder = store_asset_path(STORE_IMAGES);
        if (shared < 0)
            return error_set(err, "tenant '%s' has no image '%s'", store->tenant, name);
        return error_set(err, "the image '%s' serves every tenant; its file is in '%s'", name,
                         folder);
    }
    if (remove_unused(store, name, file, err))
        return error_wrap(err, "cannot remove the image '%s'", name);
    collect_locked(store, directory, NULL);
    return 0;
}

/* Returns a draft. One made in a scratch folder is ours already, and is not copied. */
static int draft_from(const struct store *store, int source, const char *path, struct error *err)
{
    AUTO_FREE char *scratch = store_path(store, STORE_IMAGES, IMAGES_SCRATCH);
    if (strncmp(path, scratch, strlen(scratch)) == 0) {
        int made = open(path, O_RDWR | O_CLOEXEC);
        return made < 0 ? error_errno(err, "cannot open '%s'", path) : made;
    }
    if (image_has_checksum(source) && verify_image(store, source, path, VERIFY_AFRESH, err))
        return -1;
    AUTO_PROGRESS struct progress progress =
        progress_begin(progress_size_of(source), "copying '%s'", path);
    AUTO_CLOSE int directory = store_directory(store, STORE_IMAGES, err);
    AUTO_CLOSE int draft = directory < 0 ? -1 : file_draft(directory, err);
    for (ssize_t put; draft >= 0 && (put = sendfile(draft, source, NULL, 16 * MIB)) != 0;) {
        if (put < 0)
            return error_errno(err, "cannot copy '%s'", path);
        progress_add(&progress, (uint64_t)put);
    }
    return fd_take(&draft);
}

static int stamp(int draft, const char *path, struct error *err)
{
    AUTO_PROGRESS struct progress progress =
        progress_begin(progress_size_of(draft), "reading '%s'", path);
    return image_stamp(draft, &progress, err) ? error_wrap(err, "the image '%s'", path) : 0;
}

/* A build that is added again keeps its file unless that is damaged, since sessions pin that
 * file. */
static int publish(const struct store *store, const char *name, int draft, const char *id,
                   struct error *err)
{
    char old_id[IMAGE_ID_SIZE] = "";
    AUTO_CLOSE int directory = lock_folder(store);
    AUTO_FREE char *file = alloc_format("%s" IMAGE_SUFFIX, name);
    AUTO_FREE char *path = store_path(store, STORE_IMAGES, file);
    AUTO_CLOSE int old = image_peek(path, old_id, err);
    AUTO_FREE char *retired = alloc_format("%s@%s", name, old_id);
    AUTO_FREE char *earlier = alloc_format("%s@%s", name, id);
    bool is_new = strcmp(old_id, id) != 0;
    AUTO_CLOSE int same = openat(directory, is_new ? earlier : file, O_RDONLY | O_CLOEXEC);
    bool is_here = same >= 0 && verify_image(store, same, name, VERIFY_AFRESH, err) == 0;
    if (is_here && image_stamps_differ(same, draft))
        return error_set(err, "another build of '%s' has the same UUID; give each its own", name);
    if (is_new && old >= 0 && linkat(directory, file, directory, retired, 0) && errno != EEXIST)
        return error_errno(err, "cannot keep the image that it replaces");
    if (is_here && is_new && renameat(directory, earlier, directory, file))
        return error_errno(err, "cannot replace '%s'", path);
    if (!is_here && file_publish(draft, directory, file, true, err))
        return -1;
    unlinkat(directory, earlier, 0);
    collect_locked(store, directory, NULL);
    return 0;
}

int images_add(const struct store *store, const char *name, const char *path, struct error *err)
{
    char id[IMAGE_ID_SIZE];
    AUTO_RESERVATION struct reservation room = RESERVATION_NONE;
    AUTO_CLOSE int source = name_check("image", name, err) ? -1 : image_peek(path, id, err);
    AUTO_JSON json_t *settings = source < 0 ? NULL : image_settings(source, err);
    if (!settings || quota_reserve_anew(&room, store, progress_size_of(source), err))
        return -1;
    AUTO_CLOSE int draft = draft_from(store, source, path, err);
    return draft < 0 || stamp(draft, path, err) ? -1 : publish(store, name, draft, id, err);
}

int images_verify(const struct store *store, const char *name, bool *had_checksum,
                  struct error *err)
{
    char id[IMAGE_ID_SIZE];
    if (!strchr(name, '/') && name_check("image", name, err))
        return -1;
    AUTO_CLOSE int image = image_open(store, name, id, err);
    *had_checksum = image >= 0 && image_has_checksum(image);
    return image < 0 ? -1 : verify_image(store, image, name, VERIFY_AFRESH, err);
}
