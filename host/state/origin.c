#include "host/state/origin.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "host/state/tenant.h"

/* The one release that did not write its version. */
#define FIRST_RELEASE "0.1.0"
#define VERSION_CHARACTERS "0123456789.+-~abcdefghijklmnopqrstuvwxyz"

static void read_version(char out[VERSION_SIZE], const json_t *note, const char *key)
{
    const char *text = json_object_get(note, key) ? json_text_at(note, key, "") : FIRST_RELEASE;
    bool plain = *text && strlen(text) < VERSION_SIZE && !text[strspn(text, VERSION_CHARACTERS)];
    snprintf(out, VERSION_SIZE, "%s", plain ? text : "unknown");
}

struct makers makers_in(const json_t *note)
{
    struct makers makers;
    read_version(makers.made_by, note, "made_by");
    read_version(makers.booted_by, note, "booted_by");
    return makers;
}

json_t *makers_show(json_t *object, struct makers makers)
{
    json_object_set_new(object, "made_by", json_string(makers.made_by));
    json_object_set_new(object, "booted_by", json_string(makers.booted_by));
    return object;
}

enum vmm_baseline cpu_baseline_in(const json_t *note)
{
    enum vmm_baseline baseline = VMM_BASELINE_COUNT - 1;
    while (baseline != VMM_BASELINE_HOST &&
           strcmp(cpu_baseline_names[baseline], json_text_at(note, "cpu_baseline", "")) != 0)
        baseline--;
    return baseline;
}

static int adopt_image(struct origin *origin, int image, struct error *err)
{
    origin->image = image;
    origin->image_settings = image < 0 ? NULL : image_settings(image, err);
    return origin->image_settings ? 0 : -1;
}

int origin_of_image(struct origin *origin, const struct store *store, const char *name,
                    struct error *err)
{
    origin->image_name = alloc_text(name);
    origin->makers = (struct makers){CARREL_VERSION, CARREL_VERSION};
    return adopt_image(origin, image_open(store, name, origin->image_id, err), err);
}

static int open_file(const struct store *store, const char *name)
{
    AUTO_FREE char *path = store_path(store, STORE_SNAPSHOTS, name);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int origin_open_snapshot(struct snapshot *snapshot, const struct store *store, const char *name,
                         struct error *err)
{
    if (name_check("snapshot", name, err))
        return -1;
    struct stat status;
    AUTO_CLOSE int fd = open_file(store, name);
    bool pooled = fd < 0 && errno == ENOENT && tenant_shares_pool(store);
    if (pooled) {
        struct store pool = store_beside(store, POOL_TENANT);
        fd = open_file(&pool, name);
    }
    if (fd < 0 ? errno != ENOENT : flock(fd, LOCK_SH) || fstat(fd, &status))
        return error_errno(err, "cannot open snapshot '%s'", name);
    /* It may have been removed while we waited for the pin. */
    if (fd < 0 || status.st_nlink == 0)
        return error_set(err, "there is no snapshot '%s'; see `carrel snapshot ls`", name);
    if (snapshot_open(snapshot, fd, err))
        return error_wrap(err, "snapshot '%s'", name);
    if (pooled && snapshot->header.kind != SNAPSHOT_TEMPLATE)
        return error_set(err, "the pool shares only templates, and '%s' is a diff", name);
    fd_take(&fd);
    return 0;
}

struct store origin_snapshot_owner(const struct store *store, const char *name)
{
    AUTO_FREE char *path = store_path(store, STORE_SNAPSHOTS, name);
    return access(path, F_OK) && tenant_shares_pool(store) ? store_beside(store, POOL_TENANT)
                                                           : *store;
}

json_t *origin_read_note(const struct snapshot *snapshot, struct error *err)
{
    AUTO_JSON json_t *note = json_parse(snapshot->note, snapshot->header.note_length, err);
    if (note && name_check("image", json_text_at(note, "image", ""), err) == 0)
        return json_incref(note);
    error_set(err, "its note does not name an image");
    return NULL;
}

/* A VMM wrote the note, and must not be able to name a volume. */
int origin_read_disks(const struct snapshot *snapshot, struct disk_list *disks, struct error *err)
{
    AUTO_JSON json_t *note = origin_read_note(snapshot, err);
    if (!note || disk_list_read(disks, note, err))
        return -1;
    disk_list_drop_volumes(disks);
    return 0;
}

/* Opens what `note` says that `snapshot` needs. */
static int follow_note(struct origin *origin, const struct store *store,
                       const struct snapshot *snapshot, const json_t *note, struct error *err)
{
    if (snapshot_check_architecture(snapshot, err))
        return -1;
    origin->makers = makers_in(note);
    const char *login = json_text_at(note, "login", "");
    text_escape(origin->login, sizeof(origin->login), login, strlen(login));
    origin->cpu_baseline = cpu_baseline_in(note);
    origin->cpus = snapshot->header.cpus;
    origin->memory_size = snapshot->header.memory_size;
    if (snapshot_needs_template(snapshot)) {
        struct snapshot template = {0};
        const char *name = json_text_at(note, "template", "");
        if (origin_open_snapshot(&template, store, name, err))
            return error_wrap(err, "its template");
        origin->template = template.fd;
        snprintf(origin->template_name, sizeof(origin->template_name), "%s", name);
        if (snapshot_check_template(snapshot, &template, err))
            return -1;
    }
    origin->image_name = alloc_text(json_text_at(note, "image", ""));
    snprintf(origin->image_id, sizeof(origin->image_id), "%s", json_text_at(note, "image_id", ""));
    return adopt_image(origin, image_open_exactly(store, origin->image_name, origin->image_id, err),
                       err);
}

int origin_of_snapshot(struct origin *origin, const struct store *store, const char *name,
                       struct error *err)
{
    struct snapshot snapshot = {0};
    if (origin_open_snapshot(&snapshot, store, name, err))
        return -1;
    if (snapshot.header.kind == SNAPSHOT_TEMPLATE) {
        origin->template = snapshot.fd;
        snprintf(origin->template_name, sizeof(origin->template_name), "%s", name);
    } else {
        origin->diff = snapshot.fd;
    }
    AUTO_JSON json_t *note = origin_read_note(&snapshot, err);
    if (!note || follow_note(origin, store, &snapshot, note, err) ||
        origin_read_disks(&snapshot, &origin->disks, err))
        return error_wrap(err, "snapshot '%s'", name);
    origin->is_pooled = origin->disks.count > 0 &&
                        strcmp(origin_snapshot_owner(store, name).tenant, store->tenant) != 0;
    return 0;
}

int origin_of_record(struct origin *origin, const struct store *store, int directory,
                     const json_t *record, struct error *err)
{
    struct snapshot snapshot;
    origin->diff = openat(directory, json_text_at(record, "memory", ""), O_RDONLY | O_CLOEXEC);
    if (origin->diff < 0)
        return error_errno(err, "cannot open its memory");
    if (snapshot_open(&snapshot, origin->diff, err))
        return -1;
    return follow_note(origin, store, &snapshot, json_object_get(record, "origin"), err);
}

int origin_copy(struct origin *copy, const struct origin *origin, struct error *err)
{
    *copy = *origin;
    copy->image_name = alloc_text(origin->image_name);
    json_incref(copy->image_settings);
    copy->diff = -1;
    copy->image = fcntl(origin->image, F_DUPFD_CLOEXEC, 0);
    copy->template = origin->template <0 ? -1 : fcntl(origin->template, F_DUPFD_CLOEXEC, 0);
    if (copy->image < 0 || (copy->template <0 && origin->template >= 0))
        return error_errno(err, "cannot share the image and template");
    return 0;
}

void origin_mark_login(struct origin *origin, const struct store *store, const char *name)
{
    snprintf(origin->login, sizeof(origin->login), "%s/%s", store->tenant, name);
}

int origin_check_login(const struct origin *origin, const struct store *store, const char *name,
                       struct error *err)
{
    struct origin allowed = ORIGIN_NONE;
    if (name)
        origin_mark_login(&allowed, store, name);
    if (!origin->login[0] || strcmp(origin->login, allowed.login) == 0)
        return 0;
    return error_set(err,
                     "the snapshot holds the saved login '%s', so it needs a spec of that tenant "
                     "with that 'login'",
                     origin->login);
}

int origin_check_baseline(const struct origin *origin, enum vmm_baseline bound, struct error *err)
{
    if (cpu_baseline_is_within(origin->cpu_baseline, bound))
        return 0;
    return error_set(err, "the snapshot has the cpu_baseline %s; make it again from a boot with %s",
                     cpu_baseline_names[origin->cpu_baseline], cpu_baseline_names[bound]);
}

void origin_close(struct origin *origin)
{
    free(origin->image_name);
    json_decref(origin->image_settings);
    fd_close(&origin->image);
    fd_close(&origin->template);
    fd_close(&origin->diff);
    *origin = ORIGIN_NONE;
}

json_t *origin_note(const struct origin *origin, bool flat)
{
    return json_pack("{ss ss* ss ss ss ss* ss*}", "image", origin->image_name, "login",
                     origin->login[0] ? origin->login : NULL, "image_id", origin->image_id,
                     "made_by", CARREL_VERSION, "booted_by", origin->makers.booted_by,
                     "cpu_baseline",
                     origin->cpu_baseline ? cpu_baseline_names[origin->cpu_baseline] : NULL,
                     "template", flat || origin->template <0 ? NULL : origin->template_name);
}
