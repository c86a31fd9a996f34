#include "host/store/listing.h"

#include <string.h>

#include "base/alloc.h"
#include "host/store/retry.h"
#include "host/store/xml.h"

#define MAX_LISTING (8 * MIB)
/* A store that ignores removals would otherwise be listed for ever. */
#define MAX_LISTINGS 1000
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/"

static bool is_ours(const char *key, const char *prefix)
{
    return strncmp(key, prefix, strlen(prefix)) == 0 && !key[strspn(key, NAME_CHARACTERS)] &&
           !strstr(key, "/.") && key[strlen(key) - 1] != '/';
}

static json_t *names_in(const json_t *texts, const char *prefix)
{
    json_t *names = json_array();
    const json_t *keys = json_object_get(texts, "Key");
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *key = json_string_value(json_array_get(keys, i));
        if (is_ours(key, prefix))
            json_array_append_new(names, json_string(key + strlen(prefix)));
    }
    return names;
}

/* `bucket` is empty if the host name selects the bucket. Otherwise `path` starts with it. */
static json_t *list_in(struct s3 *s3, const char *bucket, const char *path, const char *after,
                       struct s3_reply *reply, struct error *err)
{
    AUTO_FREE char *root = alloc_format("/%s%s", bucket, *bucket ? "/" : "");
    const char *prefix = path + strlen(root);
    char *encoded = curl_easy_escape(s3->curl, prefix, 0);
    char *last = after ? curl_easy_escape(s3->curl, after, 0) : NULL;
    AUTO_FREE char *query =
        last ? alloc_format("list-type=2&prefix=%s&start-after=%s%s", encoded, encoded, last)
             : alloc_format("list-type=2&prefix=%s", encoded);
    curl_free(last);
    curl_free(encoded);
    struct s3_request request = {
        .method = "GET", .path = root, .query = query, .file = -1, .body_limit = MAX_LISTING};
    if (s3_perform(s3, &request, reply, err) != STORE_OK)
        return NULL;
    AUTO_JSON json_t *texts = reply->body.length > MAX_LISTING ? NULL : xml_texts(&reply->body);
    const char *name = xml_first(texts, "Name");
    /* If the host name selects no bucket, a listing of its root gives buckets, not objects. */
    bool of_another = *bucket ? *name && strcmp(name, bucket) != 0
                              : strcmp(xml_first(texts, XML_ROOT), "ListBucketResult") != 0;
    if (texts && !of_another)
        return names_in(texts, prefix);
    error_set(err, "the answer is not a list of the bucket's objects, or is too long");
    return NULL;
}

/* A listing's URL depends on whether the path or the host names the bucket. The store's URL does
 * not show which, so the server's answer decides. */
json_t *list_objects(struct s3 *s3, const char *prefix, const char *after, struct error *err)
{
    AUTO_REPLY struct s3_reply reply = {0};
    AUTO_FREE char *path = s3_path(s3, prefix);
    AUTO_FREE char *bucket =
        *s3->path ? alloc_format("%.*s", (int)strcspn(path + 1, "/"), path + 1) : alloc_text("");
    json_t *names = list_in(s3, bucket, path, after, &reply, err);
    bool answered = reply.status > 0 && reply.status < 500 && reply.status != 429 &&
                    reply.body.length <= MAX_LISTING;
    if (names || !*bucket || !answered)
        return names;
    struct error second;
    return list_in(s3, "", path, after, &reply, reply.status == 404 ? err : &second);
}

enum store_outcome remove_object(struct s3 *s3, const char *name, struct error *err)
{
    AUTO_REPLY struct s3_reply reply = {0};
    AUTO_FREE char *path = s3_path(s3, name);
    struct s3_request request = {.method = "DELETE", .path = path, .file = -1};
    return s3_perform(s3, &request, &reply, err) == STORE_FAILED ? STORE_FAILED : STORE_OK;
}

enum store_outcome purge_objects(struct s3 *s3, const char *prefix, struct error *err)
{
    for (int listings = 0; listings < MAX_LISTINGS; listings++) {
        AUTO_JSON json_t *names = list_objects(s3, prefix, NULL, err);
        if (json_array_size(names) == 0)
            return names ? STORE_OK : STORE_FAILED;
        for (size_t i = 0; i < json_array_size(names); i++) {
            AUTO_FREE char *name =
                alloc_format("%s%s", prefix, json_string_value(json_array_get(names, i)));
            if (remove_object(s3, name, err) != STORE_OK)
                return STORE_FAILED;
        }
    }
    error_set(err, "objects are still listed after being removed");
    return STORE_FAILED;
}
