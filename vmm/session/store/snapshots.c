#include "vmm/session/store/snapshots.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "snapshot/export.h"
#include "vmm/protocol/vmm_messages.h"
#include "vmm/session/store/claim.h"
#include "vmm/session/store/origin.h"

static json_t *parse_note(const struct snapshot *snapshot, struct error *err)
{
    AUTO_JSON json_t *note = json_parse(snapshot->note, snapshot->header.note_length, err);
    if (note && name_check("image", json_text_at(note, "image", ""), err) == 0)
        return json_incref(note);
    error_set(err, "its note does not name an image");
    return NULL;
}

static json_t *describe(const char *name, const struct snapshot *snapshot, const json_t *note)
{
    const struct snapshot_header *header = &snapshot->header;
    char id[2 * SNAPSHOT_ID_SIZE + 1];
    text_hex(id, header->id, sizeof(header->id));
    char created[32];
    time_t seconds = (time_t)(header->created_ns / NS_PER_SECOND);
    strftime(created, sizeof(created), "%FT%TZ", gmtime_r(&seconds, &(struct tm){0}));
    struct stat status = {0};
    fstat(snapshot->fd, &status);

    json_t *row = json_pack("{ss ss ss ss}", "name", name, "id", id, "kind",
                            header->kind == SNAPSHOT_TEMPLATE ? "template" : "diff", "image",
                            json_text_at(note, "image", ""));
    json_object_set_new(row, "template",
                        snapshot_needs_template(snapshot)
                            ? json_string(json_text_at(note, "template", ""))
                            : json_null());
    json_object_set_new(row, "cpus", json_integer(header->cpus));
    json_object_set_new(row, "memory", json_integer((json_int_t)header->memory_size));
    json_object_set_new(row, "disk_bytes", json_integer(status.st_blocks * S_BLKSIZE));
    json_object_set_new(row, "created", json_string(created));
    return row;
}

struct listing {
    const struct store *store;
    json_t *rows;
};

/* Takes no pin, so that listing never stands in the way of a removal. */
static int list_one(void *context, const char *name)
{
    const struct listing *listing = context;
    AUTO_FREE char *path = store_path(listing->store, STORE_SNAPSHOTS, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT)
        return 0;
    struct error why;
    struct snapshot snapshot;
    int failed = fd < 0 ? error_errno(&why, "cannot open it") : snapshot_open(&snapshot, fd, &why);
    AUTO_JSON json_t *note = failed ? NULL : parse_note(&snapshot, &why);
    json_array_append_new(listing->rows, note ? describe(name, &snapshot, note)
                                              : json_pack("{ss ss ss}", "name", name, "kind",
                                                          "unusable", "error", why.text));
    return 0;
}

json_t *snapshots_list(const struct store *store)
{
    struct listing listing = {store, json_array()};
    store_each(store, STORE_SNAPSHOTS, list_one, &listing);
    return listing.rows;
}

struct user_search {
    const char *template;
    struct error *err;
};

static int refuse_if_over_it(void *context, const char *id, const json_t *record)
{
    const struct user_search *search = context;
    const char *template = json_text_at(json_object_get(record, "origin"), "template", "");
    if (strcmp(template, search->template) != 0)
        return 0;
    return error_set(search->err, "snapshot '%s' is in use by the suspended session '%s'", template,
                     id);
}

/* Only a running session makes a diff or a record, and it does so before it lets go of its pin. So
 * once we hold the template's lock, no new user can appear. */
static int lock_unused(const struct store *store, const char *name, int fd, struct error *err)
{
    if (flock(fd, LOCK_EX | LOCK_NB))
        return error_set(err, "snapshot '%s' is in use by a running session or command", name);
    AUTO_JSON json_t *rows = snapshots_list(store);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (strcmp(json_text_at(row, "template", ""), name) == 0)
            return error_set(err, "snapshot '%s' is in use as the template of '%s'", name,
                             json_text_at(row, "name", ""));
    }
    return record_each(store, refuse_if_over_it, &(struct user_search){name, err});
}

static bool is_diff(int fd)
{
    struct error ignored;
    struct snapshot snapshot;
    return snapshot_open(&snapshot, fd, &ignored) == 0 && snapshot.header.kind == SNAPSHOT_DIFF;
}

int snapshots_remove(const struct store *store, const char *name, struct error *err)
{
    if (name_check("snapshot", name, err))
        return -1;
    AUTO_FREE char *path = store_path(store, STORE_SNAPSHOTS, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT)
        return error_set(err, "there is no snapshot '%s'; see `carrel snapshot ls`", name);
    if (fd >= 0 && !is_diff(fd) && lock_unused(store, name, fd, err))
        return -1;
    return fd < 0 || unlink(path) ? error_errno(err, "cannot remove snapshot '%s'", name) : 0;
}

/* A snapshot with its note and its template, both pinned. */
struct opened {
    struct snapshot snapshot;
    struct snapshot template; /* its fd is -1 if there is none */
    json_t *note;
};

#define OPENED_NONE ((struct opened){.snapshot.fd = -1, .template.fd = -1})
#define AUTO_OPENED __attribute__((cleanup(close_opened)))

static void close_opened(struct opened *opened)
{
    fd_close(&opened->snapshot.fd);
    fd_close(&opened->template.fd);
    json_decref(opened->note);
}

static const struct snapshot *template_of(const struct opened *opened)
{
    return opened->template.fd < 0 ? NULL : &opened->template;
}

static int open_template(struct opened *opened, const struct store *store, struct error *err)
{
    opened->note = parse_note(&opened->snapshot, err);
    if (!opened->note)
        return -1;
    if (snapshot_needs_template(&opened->snapshot) &&
        origin_open_snapshot(&opened->template, store, json_text_at(opened->note, "template", ""),
                             err))
        return error_wrap(err, "its template");
    return snapshot_check_template(&opened->snapshot, template_of(opened), err);
}

static int verify_opened(const struct opened *opened, const struct store *store, struct error *err)
{
    if (snapshot_verify(&opened->snapshot, err))
        return -1;
    if (template_of(opened) && snapshot_verify(&opened->template, err))
        return error_wrap(err, "its template '%s'", json_text_at(opened->note, "template", ""));
    AUTO_CLOSE int image = image_open_exactly(store, json_text_at(opened->note, "image", ""),
                                              json_text_at(opened->note, "image_id", ""), err);
    return image < 0 ? error_wrap(err, "it is whole, but cannot run here") : 0;
}

int snapshots_verify(const struct store *store, const char *name, struct error *err)
{
    AUTO_OPENED struct opened opened = OPENED_NONE;
    if (origin_open_snapshot(&opened.snapshot, store, name, err))
        return -1;
    if (open_template(&opened, store, err) || verify_opened(&opened, store, err))
        return error_wrap(err, "snapshot '%s'", name);
    return 0;
}

int snapshots_export(const struct store *store, const char *name, int out, struct error *err)
{
    AUTO_OPENED struct opened opened = OPENED_NONE;
    if (origin_open_snapshot(&opened.snapshot, store, name, err))
        return -1;
    if (open_template(&opened, store, err))
        return error_wrap(err, "snapshot '%s'", name);
    json_object_del(opened.note, "template");
    AUTO_FREE char *note = json_dumps(opened.note, JSON_COMPACT);
    if (snapshot_export(&opened.snapshot, template_of(&opened), note, out, err))
        return error_wrap(err, "snapshot '%s'", name);
    return 0;
}

int snapshots_import(const struct store *store, int in, const char *name, struct error *err)
{
    if (name_check("snapshot", name, err))
        return -1;
    AUTO_CLOSE int directory = store_directory(store, STORE_SNAPSHOTS, err);
    if (directory < 0)
        return -1;
    if (faccessat(directory, name, F_OK, 0) == 0)
        return error_set(err, "there is already a snapshot '%s'", name);

    struct snapshot snapshot;
    AUTO_CLOSE int draft = file_draft(directory, err);
    if (draft < 0 || snapshot_import(in, draft, VMM_MAX_MEMORY, err) ||
        snapshot_open(&snapshot, draft, err))
        return -1;
    AUTO_JSON json_t *note = parse_note(&snapshot, err);
    return note ? file_publish(draft, directory, name, false, err) : -1;
}
