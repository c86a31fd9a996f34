#include "host/store/retry.h"

#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "host/store/region.h"
#include "host/store/xml.h"

#define FIRST_PAUSE_MS 100
#define LONGEST_PAUSE_MS 2000
#define MAX_LOST_CONNECTIONS 7
#define MAX_REFUSED_KEYS 5
#define MAX_REGION_CHANGES 3

struct tries {
    uint64_t deadline_ms; /* 0 until the first has failed */
    uint64_t pause_ms;
    unsigned lost_connections, refused_keys, region_changes;
};

/* Hosts that were refused together must not all come back together, so part of it is random. */
static bool pause_before_next(const struct s3 *s3, const struct s3_reply *reply,
                              struct tries *tries)
{
    uint64_t now = clock_monotonic_ns() / NS_PER_MS;
    uint32_t chance = 0;
    random_fill(&chance, sizeof(chance), &(struct error){0});
    if (!tries->deadline_ms)
        tries->deadline_ms = now + s3->timeout_ms;
    if (now >= tries->deadline_ms)
        return false;
    tries->pause_ms = MIN(MAX(2 * tries->pause_ms, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
    uint64_t pause =
        MAX(tries->pause_ms / 2, reply->retry_after_ms) + chance % (tries->pause_ms / 2);
    poll(NULL, 0, (int)MIN(MIN(pause, tries->deadline_ms - now), INT32_MAX));
    return true;
}

static bool keys_have_expired(const char *code)
{
    return strstr(code, "Expired") || strcmp(code, "TokenRefreshRequired") == 0;
}

static bool keys_are_refused(long status, const char *code)
{
    return status == 401 || status == 403 || keys_have_expired(code) ||
           strcmp(code, "InvalidToken") == 0;
}

/* Whoever renews a file of keys may be a little late, so wait a while for new keys. */
static bool try_new_keys(struct s3 *s3, const struct s3_reply *reply, const char *code,
                         struct tries *tries, struct error *err)
{
    bool expired = keys_have_expired(code);
    struct error refusal = *err;
    if (!s3->store.keys.name) {
        error_set(err, "%s; %s", refusal.text,
                  expired ? "keys that expire must come from store.keys"
                          : "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
        return false;
    }
    if ((!expired && ++tries->refused_keys >= MAX_REFUSED_KEYS) ||
        !pause_before_next(s3, reply, tries))
        return false;
    json_t *keys = s3->ask_for_keys(err);
    if (!keys)
        return false;
    bool changed = !json_equal(keys, s3->keys);
    json_decref(s3->keys);
    s3->keys = keys;
    return changed || expired;
}

static bool try_other_region(struct s3 *s3, const struct s3_reply *reply, const json_t *texts,
                             struct tries *tries)
{
    bool moved = reply->status / 100 == 3 ||
                 strcmp(xml_first(texts, "Code"), "IllegalLocationConstraintException") == 0;
    return (moved || reply->status == 400) && tries->region_changes++ < MAX_REGION_CHANGES &&
           region_follow(s3, *reply->region ? reply->region : xml_first(texts, "Region"), moved);
}

static bool is_busy(long status, const char *code)
{
    static const char *const codes[] = {"RequestTimeout", "IncompleteBody", "SlowDown", NULL};
    return status == 408 || status == 409 || status == 429 || (status >= 500 && status != 501) ||
           text_list_has(codes, code);
}

/* Does what the failure calls for, and returns whether to send the request again. */
static bool prepare_next(struct s3 *s3, const struct s3_reply *reply, const json_t *texts,
                         struct tries *tries, struct error *err)
{
    const char *code = xml_first(texts, "Code");
    if (reply->status == 0)
        return ++tries->lost_connections < MAX_LOST_CONNECTIONS &&
               pause_before_next(s3, reply, tries);
    if (keys_are_refused(reply->status, code))
        return try_new_keys(s3, reply, code, tries, err);
    if (is_busy(reply->status, code))
        return pause_before_next(s3, reply, tries);
    return try_other_region(s3, reply, texts, tries);
}

/* Returns the texts of an error's XML, or NULL. */
static json_t *send_once(struct s3 *s3, const struct s3_request *request, struct s3_reply *reply,
                         struct error *err)
{
    s3_send(s3, request, reply, err);
    if (reply->status <= 0 || reply->status / 100 == 2)
        return NULL;
    json_t *texts = xml_texts(&reply->body);
    const char *code = xml_first(texts, "Code");
    const char *message = xml_first(texts, "Message");
    error_set(err, "HTTP %ld%s%.64s%s%.160s%s", reply->status, *code ? " " : "", code,
              *message ? " (" : "", message, *message ? ")" : "");
    return texts;
}

static bool is_missing(const struct s3_reply *reply, const json_t *texts)
{
    return reply->status == 404 && strcmp(xml_first(texts, "Code"), "NoSuchBucket") != 0;
}

static enum store_outcome perform_plainly(struct s3 *s3, const struct s3_request *request,
                                          struct s3_reply *reply, struct error *err)
{
    for (struct tries tries = {0};;) {
        AUTO_JSON json_t *texts = send_once(s3, request, reply, err);
        if (reply->status / 100 == 2)
            return STORE_OK;
        if (is_missing(reply, texts) && strcmp(request->method, "PUT") != 0)
            return STORE_MISSING;
        if (!prepare_next(s3, reply, texts, &tries, err))
            return STORE_FAILED;
    }
}

static bool starts_as(const struct buffer *body, int file)
{
    char start[S3_PEEK_SIZE];
    ssize_t length = pread(file, start, sizeof(start), 0);
    return length > 0 && body->length >= (size_t)length &&
           memcmp(body->data, start, (size_t)length) == 0;
}

/* What became of a conditional PUT, by the object as it is now: STORE_OK if it took effect, and
 * STORE_MISSING if it did not and its condition still holds. */
static enum store_outcome read_again(struct s3 *s3, const struct s3_request *put,
                                     struct s3_reply *now, struct error *err)
{
    struct error why;
    struct s3_request peek = {.method = "GET", .path = put->path, .file = -1};
    enum store_outcome outcome = perform_plainly(s3, &peek, now, &why);
    if (outcome == STORE_FAILED)
        *err = why;
    if (outcome != STORE_OK)
        return outcome == STORE_MISSING && *put->condition ? STORE_CONFLICT : outcome;
    if (starts_as(&now->body, put->file))
        return STORE_OK;
    return *put->condition && strcmp(now->version, put->condition) == 0 ? STORE_MISSING
                                                                        : STORE_CONFLICT;
}

/* Even a 412 may answer a repeat, by a proxy or by libcurl, of a write that took effect. */
static enum store_outcome perform_conditionally(struct s3 *s3, const struct s3_request *request,
                                                struct s3_reply *reply, struct error *err)
{
    for (struct tries tries = {0};;) {
        AUTO_JSON json_t *texts = send_once(s3, request, reply, err);
        if (reply->status / 100 == 2)
            return STORE_OK;
        bool unmet = reply->status == 412 || is_missing(reply, texts);
        bool unsure = reply->status == 0 || is_busy(reply->status, xml_first(texts, "Code"));
        bool again = !unmet && prepare_next(s3, reply, texts, &tries, err);
        enum store_outcome outcome =
            unmet || unsure ? read_again(s3, request, reply, err) : STORE_MISSING;
        if (outcome != STORE_MISSING)
            return outcome;
        if (!again)
            return STORE_FAILED;
    }
}

enum store_outcome s3_perform(struct s3 *s3, const struct s3_request *request,
                              struct s3_reply *reply, struct error *err)
{
    return (request->condition ? perform_conditionally : perform_plainly)(s3, request, reply, err);
}
