#include "host/store/probe.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/random.h"
#include "host/store/listing.h"
#include "host/store/retry.h"

struct probe {
    struct s3 *s3;
    const char *path;
    int staging;
    struct s3_reply reply;
};

/* Each write has new bytes, and so a new ETag. */
static enum store_outcome write_once(struct probe *probe, const char *condition, struct error *err)
{
    char bytes[S3_PEEK_SIZE];
    struct s3_request request = {
        .method = "PUT", .path = probe->path, .condition = condition, .file = probe->staging};
    if (random_fill(bytes, sizeof(bytes), err))
        return STORE_FAILED;
    if (ftruncate(probe->staging, 0) || fd_write_at(probe->staging, bytes, sizeof(bytes), 0)) {
        error_errno(err, "cannot stage it");
        return STORE_FAILED;
    }
    return s3_perform(probe->s3, &request, &probe->reply, err);
}

static int expect(struct probe *probe, const char *condition, enum store_outcome wanted,
                  struct error *err)
{
    enum store_outcome outcome = write_once(probe, condition, err);
    if (outcome == wanted)
        return 0;
    if (outcome == STORE_OK)
        return error_set(
            err,
            "the server ignores the condition of a write (%s), so it cannot keep two hosts apart",
            probe->s3->google ? "x-goog-if-generation-match"
            : *condition      ? "If-Match"
                              : "If-None-Match");
    return error_wrap(err, "a conditional write failed");
}

static int check_conditions(struct probe *probe, struct error *err)
{
    struct s3_request peek = {.method = "GET", .path = probe->path, .file = -1};
    probe->s3->google = probe->reply.from_google;
    if (s3_perform(probe->s3, &peek, &probe->reply, err) != STORE_OK)
        return error_wrap(err, "cannot read what was just written");
    AUTO_FREE char *first = alloc_text(probe->reply.version);
    if (!*first)
        return error_set(err, "the server gives no ETag, so it cannot keep two hosts apart");
    return expect(probe, first, STORE_OK, err) || expect(probe, first, STORE_CONFLICT, err) ||
                   expect(probe, "", STORE_CONFLICT, err)
               ? -1
               : 0;
}

static int check_listing(struct s3 *s3, const char *name, struct error *err)
{
    AUTO_JSON json_t *names = list_objects(s3, name, NULL, err);
    if (json_array_size(names) > 0)
        return 0;
    if (names)
        error_set(err, "it leaves out what was just written");
    return error_wrap(err, "cannot list the bucket, which removing a session needs");
}

int probe_server(struct s3 *s3, const char *name, int staging, struct error *err)
{
    AUTO_FREE char *path = s3_path(s3, name);
    struct probe probe = {.s3 = s3, .path = path, .staging = staging};
    bool written = write_once(&probe, NULL, err) == STORE_OK;
    bool sound = written && check_conditions(&probe, err) == 0 && check_listing(s3, name, err) == 0;
    s3_reply_free(&probe.reply);
    struct error why;
    if (written && remove_object(s3, name, &why) != STORE_OK && sound)
        return error_set(err, "cannot remove an object: %s", why.text);
    return sound ? 0 : -1;
}
