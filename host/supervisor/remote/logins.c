#include "host/supervisor/remote/logins.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "base/alloc.h"
#include "base/file.h"
#include "host/state/quota.h"
#include "host/supervisor/remote/bucket.h"

#define FILE_FORMAT 1
#define HEADING_ROOM (64 * KIB)
#define FILE_ROOM (LOGIN_MAX_SIZE + MIB)
#define MAX_LISTED 1000000
/* Each login has a folder, since the store removes and lists by those. */
#define FOLDERS STORE_LOGINS "/"
#define OBJECT "/login"

static char *object_of(const char *name)
{
    return alloc_format(FOLDERS "%s" OBJECT, name);
}

static int memory_file(const struct buffer *bytes, struct error *err)
{
    AUTO_CLOSE int fd = memfd_create("login", MFD_CLOEXEC);
    if (fd < 0 || (bytes && fd_write_at(fd, bytes->data, bytes->length, 0)))
        return error_errno(err, "cannot stage the login");
    return fd_take(&fd);
}

/* Returns the first line of the login's file, or an empty object if there is no file. `rest`,
 * unless NULL, gets what follows. */
static json_t *read_file(const struct store *store, const char *name, struct buffer *rest,
                         struct error *err)
{
    AUTO_FREE char *path = store_path(store, STORE_LOGINS, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer start = {0};
    struct buffer *bytes = rest ? rest : &start;
    if (fd < 0 && errno == ENOENT)
        return json_object();
    if (fd < 0 ||
        (rest ? fd_read_all(fd, FILE_ROOM, rest) : buffer_read(bytes, fd, HEADING_ROOM)) < 0) {
        error_errno(err, "cannot read '%s'", path);
        return NULL;
    }
    size_t length = strcspn(buffer_text(bytes), "\n");
    AUTO_JSON json_t *heading = json_parse(bytes->data, length, err);
    if (length == bytes->length || json_integer_at(heading, "format", 0) != FILE_FORMAT) {
        error_set(err, "'%s' is damaged, or a newer Carrel wrote it", path);
        return NULL;
    }
    buffer_consume(bytes, length + 1);
    return json_incref(heading);
}

/* NULL unless it is a stub. */
static const char *stub_url(const json_t *heading)
{
    return json_text_at(json_object_get(heading, "store"), "url", NULL);
}

static bool is_local(const json_t *heading)
{
    return json_object_size(heading) > 0 && !stub_url(heading);
}

static bool is_stub_of(const json_t *heading, const struct store_settings *settings)
{
    return stub_url(heading) && settings->document && strcmp(stub_url(heading), settings->url) == 0;
}

static int check_same_store(const struct login_place *place, const json_t *heading,
                            struct error *err)
{
    if (!stub_url(heading) || is_stub_of(heading, place->settings))
        return 0;
    return error_set(err, "it is kept in %s, which is not the spec's 'store'", stub_url(heading));
}

static int refuse_name(struct error *err)
{
    return error_set(err, "the name is in use; choose another, or --replace");
}

/* Releases `heading`. `encrypted` is -1 for a stub. */
static int write_file(const struct login_place *place, json_t *heading, int encrypted, bool replace,
                      struct error *err)
{
    AUTO_BUFFER struct buffer bytes = {0};
    json_object_set_new(heading, "format", json_integer(FILE_FORMAT));
    json_append(&bytes, heading);
    json_decref(heading);
    buffer_append(&bytes, "\n", 1);
    if (encrypted >= 0 && fd_read_all(encrypted, FILE_ROOM, &bytes))
        return error_errno(err, "cannot stage the login");
    AUTO_RESERVATION struct reservation room = RESERVATION_NONE;
    AUTO_CLOSE int directory = store_directory(place->store, STORE_LOGINS, err);
    if (directory < 0 ||
        (encrypted >= 0 && quota_reserve_anew(&room, place->store, bytes.length, err)))
        return -1;
    if ((replace ? file_write : file_create)(directory, place->name, bytes.data, bytes.length, err))
        return errno == EEXIST ? refuse_name(err) : -1;
    return 0;
}

static json_t *local_heading(const char *session)
{
    char now[sizeof("2030-01-31T12:00:00Z")];
    strftime(now, sizeof(now), "%FT%TZ", gmtime(&(time_t){time(NULL)}));
    return json_pack("{ssss}", "saved", now, "session", session);
}

int login_write(const struct login_place *place, const struct buffer *contents, const char *session,
                bool replace, struct error *err)
{
    AUTO_JSON json_t *before = read_file(place->store, place->name, NULL, err);
    if ((!before && !replace) || check_same_store(place, before, err))
        return -1;
    if (is_local(before) && !replace)
        return refuse_name(err);
    AUTO_FREE char *object = object_of(place->name);
    AUTO_BUCKET struct bucket bucket = BUCKET_NONE;
    AUTO_CLOSE int plain = memory_file(contents, err);
    if (plain < 0 || bucket_open(&bucket, place->store, place->settings, err))
        return -1;
    if (!place->settings->document) {
        AUTO_CLOSE int encrypted = memory_file(NULL, err);
        if (encrypted < 0 || bucket_encrypt(&bucket, object, plain, encrypted, err))
            return -1;
        return write_file(place, local_heading(session), encrypted, replace, err);
    }
    enum store_outcome outcome = bucket_probe(&bucket, err)
                                     ? STORE_FAILED
                                     : bucket_put(&bucket, object, plain, replace ? NULL : "", err);
    if (outcome != STORE_OK)
        return outcome == STORE_CONFLICT ? refuse_name(err) : -1;
    return write_file(place, json_pack("{sO}", "store", place->settings->document), -1, true, err);
}

static int refuse_missing(struct error *err)
{
    return error_set(err, "there is none of that name; see `carrel login ls`");
}

/* No host keeps a copy of what the store has, so a login that is replaced or removed is so for all.
 */
int login_read(const struct login_place *place, int fd, struct error *err)
{
    AUTO_FREE char *object = object_of(place->name);
    AUTO_BUCKET struct bucket bucket = BUCKET_NONE;
    if (bucket_open(&bucket, place->store, place->settings, err))
        return -1;
    enum store_outcome outcome = place->settings->document
                                     ? bucket_get(&bucket, object, fd, LOGIN_MAX_SIZE, err)
                                     : STORE_MISSING;
    if (outcome != STORE_MISSING)
        return outcome == STORE_OK ? 0 : -1;
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_JSON json_t *heading = read_file(place->store, place->name, &bytes, err);
    if (!heading || check_same_store(place, heading, err))
        return -1;
    AUTO_CLOSE int encrypted = is_local(heading) ? memory_file(&bytes, err) : refuse_missing(err);
    return encrypted < 0 ? -1 : bucket_decrypt(&bucket, object, encrypted, fd, LOGIN_MAX_SIZE, err);
}

static int remove_from(const struct store_settings *settings, const struct login_place *place,
                       bool *found, struct error *err)
{
    AUTO_FREE char *object = object_of(place->name);
    AUTO_FREE char *folder = alloc_format(FOLDERS "%s/", place->name);
    AUTO_BUCKET struct bucket bucket = BUCKET_NONE;
    if (!settings->document)
        return 0;
    enum store_outcome outcome = bucket_open(&bucket, place->store, settings, err)
                                     ? STORE_FAILED
                                     : bucket_has(&bucket, object, err);
    *found |= outcome == STORE_OK;
    if (outcome == STORE_OK)
        outcome = bucket_purge(&bucket, folder, err);
    return outcome == STORE_FAILED ? -1 : 0;
}

int login_remove(const struct login_place *place, struct error *err)
{
    AUTO_JSON json_t *heading = read_file(place->store, place->name, NULL, err);
    AUTO_STORE_SETTINGS struct store_settings of_stub = store_settings_from(
        stub_url(heading) && !is_stub_of(heading, place->settings) ? heading : NULL);
    bool found = false;
    if (remove_from(place->settings, place, &found, err) ||
        remove_from(&of_stub, place, &found, err))
        return -1;
    AUTO_FREE char *path = store_path(place->store, STORE_LOGINS, place->name);
    if (unlink(path) == 0)
        return 0;
    if (errno != ENOENT)
        return error_errno(err, "cannot remove '%s'", path);
    return found ? 0 : refuse_missing(err);
}

struct headings {
    const struct store *store;
    json_t *by_name;
};

static int add_heading(void *context, const char *name)
{
    const struct headings *headings = context;
    json_t *heading = read_file(headings->store, name, NULL, &(struct error){0});
    return json_object_set_new(headings->by_name, name, heading ? heading : json_object());
}

static json_t *headings_in(const struct store *store)
{
    struct headings headings = {store, json_object()};
    store_each(store, STORE_LOGINS, add_heading, &headings);
    return headings.by_name;
}

json_t *login_stubs(const struct store *store)
{
    AUTO_JSON json_t *headings = headings_in(store);
    json_t *stubs = json_array();
    const char *name;
    json_t *heading;
    json_object_foreach(headings, name, heading) {
        if (stub_url(heading))
            json_array_append(stubs, heading);
    }
    return stubs;
}

/* Adds a stub's heading for each login in the store. */
static int add_stored(json_t *headings, const struct store *store,
                      const struct store_settings *settings, struct error *err)
{
    AUTO_BUCKET struct bucket bucket = BUCKET_NONE;
    AUTO_JSON json_t *stub = json_pack("{sO}", "store", settings->document);
    AUTO_FREE char *after = NULL;
    if (bucket_open(&bucket, store, settings, err))
        return -1;
    for (bool more = true; more;) {
        AUTO_JSON json_t *folders = bucket_folders_after(&bucket, FOLDERS, after, err);
        const char *name;
        const json_t *unused;
        if (!folders || json_object_size(headings) > MAX_LISTED)
            return folders ? error_set(err, "the store has more than %d logins", MAX_LISTED) : -1;
        more = false;
        json_object_foreach(folders, name, unused) {
            if (json_object_get(headings, name) == stub)
                continue;
            json_object_set(headings, name, stub);
            free(after);
            after = alloc_format("%s" OBJECT, name);
            more = true;
        }
    }
    return 0;
}

static int by_text(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

json_t *logins_list(const struct store *store, const struct store_settings *settings,
                    struct error *err)
{
    AUTO_JSON json_t *headings = headings_in(store);
    const char *name;
    json_t *heading;
    void *next;
    /* Another host may have removed what these stand for. */
    json_object_foreach_safe(headings, next, name, heading) {
        if (is_stub_of(heading, settings))
            json_object_del(headings, name);
    }
    if (settings->document && add_stored(headings, store, settings, err))
        return NULL;
    AUTO_FREE const char **names = alloc_zeroed(json_object_size(headings) + 1, sizeof(*names));
    size_t count = 0;
    json_object_foreach(headings, name, heading)
        names[count++] = name;
    qsort(names, count, sizeof(*names), by_text);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        heading = json_object_get(headings, names[i]);
        json_array_append_new(list, json_pack("{ss ss? ss? ss?}", "name", names[i], "saved",
                                              json_text_at(heading, "saved", NULL), "session",
                                              json_text_at(heading, "session", NULL), "store",
                                              stub_url(heading)));
    }
    return list;
}
