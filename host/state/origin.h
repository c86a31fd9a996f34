/* What a VM is made from: an image, and the template and diff that its memory starts as.
 *
 * A snapshot's note is JSON that names its image and template. It is hostile like the rest of the
 * file, so it is only ever looked up among the tenant's own. An open template holds a shared flock,
 * which is a running session's pin on it. */
#pragma once

#include "base/json.h"
#include "host/spec/cpu_baseline.h"
#include "host/state/disks/list.h"
#include "host/state/image.h"
#include "snapshot/snapshot.h"

#define VERSION_SIZE 33

/* Versions of Carrel. */
struct makers {
    char made_by[VERSION_SIZE];   /* the version that wrote the file */
    char booted_by[VERSION_SIZE]; /* the version that booted the guest */
};

struct origin {
    char *image_name;
    char image_id[IMAGE_ID_SIZE];
    json_t *image_settings;        /* see image_settings() */
    char template_name[NAME_SIZE]; /* empty if there is none */
    int image, template, diff;     /* -1 if there is none */
    struct makers makers;          /* of what it was restored from; of an image, this Carrel */
    uint32_t cpus;
    uint64_t memory_size;
    enum vmm_baseline cpu_baseline; /* that it was booted with */
    struct disk_list disks;         /* of a named snapshot */
    bool is_pooled;                 /* that snapshot and its disks belong to the pool */
    char login[2 *
               NAME_SIZE]; /* "TENANT/NAME" of the saved login that its guest was given, or empty */
};

#define ORIGIN_NONE ((struct origin){.image = -1, .template = -1, .diff = -1})

/* Each fills an ORIGIN_NONE; close it even after a failure. */
int origin_of_image(struct origin *origin, const struct store *store, const char *name,
                    struct error *err);
int origin_of_snapshot(struct origin *origin, const struct store *store, const char *name,
                       struct error *err);
/* `directory` is the suspended session's, and `record` its record. */
int origin_of_record(struct origin *origin, const struct store *store, int directory,
                     const json_t *record, struct error *err);
/* For a fork: all but the diff, which is already in its memory. */
int origin_copy(struct origin *copy, const struct origin *origin, struct error *err);
void origin_close(struct origin *origin);

/* Notes that the guest has been given this saved login of the tenant's. */
void origin_mark_login(struct origin *origin, const struct store *store, const char *name);
/* Fails if a snapshot's guest has a saved login other than `name`, which may be NULL. It would pass
 * on that login's local storage and its cookies that are not held. */
int origin_check_login(const struct origin *origin, const struct store *store, const char *name,
                       struct error *err);

/* Fails if a snapshot's guest may use CPU features beyond `bound`. */
int origin_check_baseline(const struct origin *origin, enum vmm_baseline bound, struct error *err);

/* The note for a snapshot of this VM: "image", "image_id", "made_by", "booted_by", perhaps
 * "cpu_baseline" and "login", and unless `flat` perhaps "template". */
json_t *origin_note(const struct origin *origin, bool flat);

/* What a snapshot's note, or a record's "origin", says of them. */
struct makers makers_in(const json_t *note);
/* Adds "made_by" and "booted_by" to `object`, and returns it. */
json_t *makers_show(json_t *object, struct makers makers);

/* What a snapshot's note, or a record's "origin", says that its guest was booted with. */
enum vmm_baseline cpu_baseline_in(const json_t *note);

/* A snapshot's own note, as a new object. It names an image. */
json_t *origin_read_note(const struct snapshot *snapshot, struct error *err);

/* Whose a snapshot is that origin_open_snapshot() has opened. It borrows from `store`. */
struct store origin_snapshot_owner(const struct store *store, const char *name);

/* The disks in that note. */
int origin_read_disks(const struct snapshot *snapshot, struct disk_list *disks, struct error *err);

/* Opens a named snapshot (the tenant's own, or else a template of its pool), pinned. The caller
 * closes snapshot->fd, unless this fails. */
int origin_open_snapshot(struct snapshot *snapshot, const struct store *store, const char *name,
                         struct error *err);
