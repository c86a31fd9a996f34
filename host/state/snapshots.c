#include "host/state/snapshots.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/date.h"
#include "base/file.h"
#include "base/text.h"
#include "host/state/disks/saved.h"
#include "host/state/origin.h"
#include "host/state/quota.h"
#include "host/state/record.h"
#include "host/state/tenant.h"
#include "host/state/verified.h"
#include "snapshot/export.h"
#include "vmm/messages.h"

static json_t *source_session(const json_t *note)
{
    const char *id = json_text_at(note, "session", "");
    return name_check("session", id, &(struct error){0}) ? json_null() : json_string(id);
}

static json_t *disk_paths(const json_t *note)
{
    struct disk_list disks;
    json_t *paths = json_array();
    disk_list_read(&disks, note, &(struct error){0});
    for (size_t i = 0; i < disks.count; i++) {
        if (*disks.items[i].path)
            json_array_append_new(paths, json_string(disks.items[i].path));
    }
    return paths;
}

static json_t *describe(const char *name, const struct snapshot *snapshot, const json_t *note)
{
    const struct snapshot_header *header = &snapshot->header;
    char id[2 * SNAPSHOT_ID_SIZE + 1];
    text_hex(id, header->id, sizeof(header->id));
    AUTO_FREE char *created =
        alloc_format("%sZ", date_show_moment(header->created_ns / NS_PER_SECOND).text);
    struct stat status = {0};
    fstat(snapshot->fd, &status);

    json_t *row = json_pack("{ss ss ss ss}", "name", name, "id", id, "kind",
                            header->kind == SNAPSHOT_TEMPLATE ? "template" : "diff", "image",
                            json_text_at(note, "image", ""));
    json_object_set_new(row, "image_id", json_string(json_text_at(note, "image_id", "")));
    json_object_set_new(row, "template",
                        snapshot_needs_template(snapshot)
                            ? json_string(json_text_at(note, "template", ""))
                            : json_null());
    json_object_set_new(row, "session", source_session(note));
    json_object_set_new(row, "disks", disk_paths(note));
    json_object_set_new(row, "architecture",
                        json_string(snapshot_architecture_name(header->architecture)));
    json_object_set_new(row, "cpus", json_integer(header->cpus));
    json_object_set_new(row, "memory", json_integer((json_int_t)header->memory_size));
    json_object_set_new(row, "disk_bytes", json_integer(status.st_blocks * S_BLKSIZE));
    json_object_set_new(row, "created", json_string(created));
    json_object_set_new(row, "cpu_baseline",
                        json_string(cpu_baseline_names[cpu_baseline_in(note)]));
    return makers_show(row, makers_in(note));
}

/* Takes no pin, so that it never blocks a removal. Returns the descriptor. */
static int peek(struct snapshot *snapshot, const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_errno(err, "cannot open it");
    return snapshot_open(snapshot, fd, err) ? -1 : fd_take(&fd);
}

static json_t *describe_file(const struct store *store, const char *name)
{
    struct error why;
    struct snapshot snapshot = {0};
    AUTO_FREE char *path = store_path(store, STORE_SNAPSHOTS, name);
    AUTO_CLOSE int fd = peek(&snapshot, path, &why);
    AUTO_JSON json_t *note = fd < 0 ? NULL : origin_read_note(&snapshot, &why);
    json_t *row =
        note ? describe(name, &snapshot, note)
             : json_pack("{ss ss ss}", "name", name, "kind", "unusable", "error", why.text);
    json_object_set_new(row, "tenant", json_string(store->tenant));
    return row;
}

static bool has_snapshot(const struct store *store, const char *name)
{
    AUTO_FREE char *path = store_path(store, STORE_SNAPSHOTS, name);
    return access(path, F_OK) == 0;
}

struct listing {
    const struct store *store;
    json_t *rows;
};

static int list_own(void *context, const char *name)
{
    const struct listing *listing = context;
    return json_array_append_new(listing->rows, describe_file(listing->store, name));
}

static int list_pooled(void *context, const char *name)
{
    const struct listing *listing = context;
    struct store pool = store_beside(listing->store, POOL_TENANT);
    AUTO_JSON json_t *row = describe_file(&pool, name);
    if (strcmp(json_text_at(row, "kind", ""), "template") == 0 &&
        !has_snapshot(listing->store, name))
        json_array_append(listing->rows, row);
    return 0;
}

json_t *snapshots_list(const struct store *store)
{
    struct listing listing = {store, json_array()};
    struct store pool = store_beside(store, POOL_TENANT);
    store_each(store, STORE_SNAPSHOTS, list_own, &listing);
    if (tenant_shares_pool(store))
        store_each(&pool, STORE_SNAPSHOTS, list_pooled, &listing);
    return listing.rows;
}

/* Users are found by the template's id, since two tenants may use one name. */
struct user_search {
    const struct snapshot *template;
    const struct store *store;
    struct error *err;
};

static bool lies_over(const char *path, const struct snapshot *template)
{
    struct error ignored;
    struct snapshot diff;
    AUTO_CLOSE int fd = peek(&diff, path, &ignored);
    return fd >= 0 && snapshot_check_template(&diff, template, &ignored) == 0;
}

static int refuse_for_diff(void *context, const char *name)
{
    const struct user_search *search = context;
    AUTO_FREE char *path = store_path(search->store, STORE_SNAPSHOTS, name);
    if (lies_over(path, search->template))
        return error_set(search->err, "it is in use as the template of '%s'", name);
    return 0;
}

static int refuse_for_record(void *context, const char *id, const json_t *record)
{
    const struct user_search *search = context;
    AUTO_FREE char *path =
        store_session_path(search->store, id, json_text_at(record, "memory", ""));
    if (lies_over(path, search->template))
        return error_set(search->err, "it is in use by the suspended session '%s'", id);
    return 0;
}

static int refuse_for_users(void *context, const struct store *store)
{
    struct user_search *search = context;
    search->store = store;
    if (store_each(store, STORE_SNAPSHOTS, refuse_for_diff, search))
        return -1;
    return record_each(store, refuse_for_record, search);
}

/* Only a running session makes a diff or a record, and it does so before it lets go of its pin. So
 * once we hold the template's lock, no new user can appear. */
static int lock_unborrowed(const struct store *store, const struct snapshot *template,
                           struct error *err)
{
    if (fd_try_lock(template->fd))
        return error_set(err, "it is in use by a running session or command");
    struct user_search search = {.template = template, .err = err};
    return tenant_each_borrower(store, refuse_for_users, &search, err);
}

int snapshots_remove(const struct store *store, const char *name, struct error *err)
{
    if (name_check("snapshot", name, err))
        return -1;
    struct snapshot snapshot = {0};
    AUTO_FREE char *path = store_path(store, STORE_SNAPSHOTS, name);
    /* Nothing can be restored from a file that does not open, so nothing needs it. */
    AUTO_CLOSE int fd = peek(&snapshot, path, err);
    struct user_search own = {.template = &snapshot, .err = err};
    if (fd >= 0 && snapshot.header.kind == SNAPSHOT_TEMPLATE &&
        (lock_unborrowed(store, &snapshot, err) || refuse_for_users(&own, store)))
        return error_wrap(err, "cannot remove snapshot '%s'", name);
    if (unlink(path) == 0)
        return 0;
    if (errno == ENOENT)
        return error_set(err, "tenant '%s' has no snapshot '%s'", store->tenant, name);
    return error_errno(err, "cannot remove snapshot '%s'", name);
}

static int stop_lending(void *context, const char *name)
{
    struct lender *lender = context;
    struct snapshot snapshot = {0};
    AUTO_FREE char *path = store_path(lender->store, STORE_SNAPSHOTS, name);
    int fd = peek(&snapshot, path, lender->err);
    buffer_append(&lender->locks, &fd, sizeof(fd));
    if (fd >= 0 && snapshot.header.kind == SNAPSHOT_TEMPLATE &&
        lock_unborrowed(lender->store, &snapshot, lender->err))
        return error_wrap(lender->err, "cannot remove snapshot '%s'", name);
    return 0;
}

int snapshots_stop_lending(struct lender *lender)
{
    return store_each(lender->store, STORE_SNAPSHOTS, stop_lending, lender);
}

bool snapshots_name_taken(const struct store *store, const char *name)
{
    struct store pool = store_beside(store, POOL_TENANT);
    return has_snapshot(store, name) || (has_snapshot(&pool, name) && tenant_shares_pool(store));
}

/* A snapshot with its note and its template, both pinned. */
struct opened {
    struct snapshot snapshot;
    struct snapshot template; /* its fd is -1 if there is none */
    json_t *note;
    struct disk *disks[VMM_MAX_DISKS + 1]; /* they end with NULL */
};

#define OPENED_NONE ((struct opened){.snapshot.fd = -1, .template.fd = -1})
#define AUTO_OPENED __attribute__((cleanup(close_opened)))

static void close_opened(struct opened *opened)
{
    fd_close(&opened->snapshot.fd);
    fd_close(&opened->template.fd);
    json_decref(opened->note);
    for (struct disk **disk = opened->disks; *disk; disk++)
        disk_close(*disk);
}

static const struct snapshot *template_of(const struct opened *opened)
{
    return opened->template.fd < 0 ? NULL : &opened->template;
}

static int open_template(struct opened *opened, const struct store *store, struct error *err)
{
    opened->note = origin_read_note(&opened->snapshot, err);
    if (!opened->note)
        return -1;
    if (snapshot_needs_template(&opened->snapshot) &&
        origin_open_snapshot(&opened->template, store, json_text_at(opened->note, "template", ""),
                             err))
        return error_wrap(err, "its template");
    return snapshot_check_template(&opened->snapshot, template_of(opened), err);
}

static int open_disks(struct opened *opened, const struct store *store, const char *name,
                      struct error *err)
{
    struct disk_list disks;
    struct store owner = origin_snapshot_owner(store, name);
    if (origin_read_disks(&opened->snapshot, &disks, err))
        return -1;
    for (size_t i = 0; i < disks.count; i++) {
        if (!(opened->disks[i] = saved_disk_open(&owner, &disks.items[i], err)))
            return -1;
    }
    return 0;
}

static void count_pages_in(struct opened *opened, struct progress *progress)
{
    opened->snapshot.progress = opened->template.progress = progress;
    progress->total = SNAPSHOT_PAGE_SIZE * ((uint64_t)opened->snapshot.header.stored_pages +
                                            opened->template.header.stored_pages);
}

/* The snapshot itself if it is a template, or else the one that it lies over, if any. */
static int verify_flat(const struct opened *opened, const struct store *store, const char *name,
                       unsigned flags, struct error *err)
{
    if (opened->snapshot.header.kind == SNAPSHOT_TEMPLATE)
        return verify_template(store, opened->snapshot.fd, name, flags, err);
    if (template_of(opened) &&
        verify_template(store, opened->template.fd, json_text_at(opened->note, "template", ""),
                        flags, err))
        return error_wrap(err, "snapshot '%s'", name);
    return 0;
}

static int verify_diff(struct snapshot diff, const char *name, struct error *err)
{
    AUTO_PROGRESS struct progress progress =
        progress_begin(diff.header.stored_pages * SNAPSHOT_PAGE_SIZE, "verifying '%s'", name);
    diff.progress = &progress;
    return diff.header.kind == SNAPSHOT_DIFF ? snapshot_verify(&diff, err) : 0;
}

static int ignore_run(UNUSED void *context, UNUSED uint64_t offset, UNUSED const void *data,
                      UNUSED size_t length, UNUSED struct error *err)
{
    return 0;
}

/* A disk has no checksums, so this finds only files that are missing, cut off or unreadable. */
static int read_disks(const struct opened *opened, struct error *err)
{
    for (struct disk *const *disk = opened->disks; *disk; disk++) {
        if (disk_each_run(*disk, ignore_run, NULL, err))
            return -1;
    }
    return 0;
}

static int verify_its_image(const json_t *note, const struct store *store, struct error *err)
{
    const char *name = json_text_at(note, "image", "");
    AUTO_CLOSE int image = image_open_exactly(store, name, json_text_at(note, "image_id", ""), err);
    if (image < 0 || verify_image(store, image, name, VERIFY_AFRESH, err))
        return error_wrap(err, "it is whole, but cannot run here");
    return 0;
}

int snapshots_verify(const struct store *store, const char *name, struct error *err)
{
    AUTO_OPENED struct opened opened = OPENED_NONE;
    if (origin_open_snapshot(&opened.snapshot, store, name, err))
        return -1;
    if (open_template(&opened, store, err) || verify_diff(opened.snapshot, name, err) ||
        open_disks(&opened, store, name, err) || read_disks(&opened, err))
        return error_wrap(err, "snapshot '%s'", name);
    if (verify_flat(&opened, store, name, VERIFY_AFRESH, err))
        return -1;
    return verify_its_image(opened.note, store, err) ? error_wrap(err, "snapshot '%s'", name) : 0;
}

int snapshots_export(const struct store *store, const char *name, int out, struct error *err)
{
    AUTO_OPENED struct opened opened = OPENED_NONE;
    if (origin_open_snapshot(&opened.snapshot, store, name, err))
        return -1;
    if (open_template(&opened, store, err) || open_disks(&opened, store, name, err))
        return error_wrap(err, "snapshot '%s'", name);
    if (verify_flat(&opened, store, name, 0, err))
        return -1;
    json_object_del(opened.note, "template");
    AUTO_FREE char *note = json_dumps(opened.note, JSON_COMPACT);
    AUTO_PROGRESS struct progress progress = progress_begin(0, "exporting '%s'", name);
    count_pages_in(&opened, &progress);
    if (snapshot_export(&opened.snapshot, template_of(&opened), note, opened.disks, out, err))
        return error_wrap(err, "snapshot '%s'", name);
    return 0;
}

struct arrivals {
    struct disk_set set;
    struct reservation room;
};

static void close_arrivals(struct arrivals *arrivals)
{
    disk_set_close(&arrivals->set);
    reservation_end(&arrivals->room);
}

/* A small stream can fill a large disk, so its room is reserved first. */
static int open_arrival(void *context, uint64_t size, struct error *err)
{
    struct arrivals *arrivals = context;
    reservation_end(&arrivals->room);
    if (quota_reserve_anew(&arrivals->room, arrivals->set.store, size, err))
        return -1;
    const struct open_disk *disk = disk_set_add_base(&arrivals->set, err);
    return disk ? disk->top : -1;
}

int snapshots_import(const struct store *store, int in, const char *name, struct error *err)
{
    if (name_check("snapshot", name, err))
        return -1;
    AUTO_CLOSE int directory = store_directory(store, STORE_SNAPSHOTS, err);
    if (directory < 0)
        return -1;
    if (snapshots_name_taken(store, name))
        return error_set(err, "there is already a snapshot '%s'", name);

    struct snapshot snapshot = {0};
    AUTO_PROGRESS struct progress progress =
        progress_begin(progress_size_of(in), "importing '%s'", name);
    AUTO_CLOSE int draft = file_draft(directory, err);
    __attribute__((cleanup(close_arrivals))) struct arrivals disks = {.set.store = store,
                                                                      .room = RESERVATION_NONE};
    if (draft < 0 ||
        snapshot_import(in, draft, VMM_MAX_MEMORY, (struct disk_sink){open_arrival, &disks},
                        &progress, err) ||
        snapshot_open(&snapshot, draft, err) || saved_disks_adopt(&snapshot, &disks.set, err) ||
        quota_reserve_anew(&disks.room, store, disk_bytes_of(draft), err))
        return -1;
    return file_publish(draft, directory, name, false, err);
}
