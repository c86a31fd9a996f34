#include "vmm/session/remote/helper/purge.h"

#include <expat.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"

#define MAX_LISTING (8 * MIB)
/* A store that ignores removals would otherwise keep us for ever. */
#define MAX_LISTINGS 1000
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/"

struct reading {
    json_t *keys;
    struct buffer text;
};

static void on_start(void *context, UNUSED const char *name, UNUSED const char **attributes)
{
    buffer_free(&((struct reading *)context)->text);
}

static void on_text(void *context, const char *text, int length)
{
    buffer_append(&((struct reading *)context)->text, text, (size_t)length);
}

static void on_end(void *context, const char *name)
{
    struct reading *reading = context;
    if (strcmp(name, "Key") == 0)
        json_array_append_new(reading->keys,
                              json_from_bytes(reading->text.data, reading->text.length));
}

/* The keys in a ListObjectsV2 reply. */
static json_t *listing_keys(int fd, struct error *err)
{
    AUTO_BUFFER struct buffer xml = {0};
    AUTO_JSON json_t *keys = json_array();
    struct reading reading = {.keys = keys};
    XML_Parser parser = XML_ParserCreate(NULL);
    XML_SetUserData(parser, &reading);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    bool ok = parser && lseek(fd, 0, SEEK_SET) == 0 && fd_read_all(fd, MAX_LISTING, &xml) == 0 &&
              XML_Parse(parser, (char *)xml.data, (int)xml.length, true) == XML_STATUS_OK;
    XML_ParserFree(parser);
    buffer_free(&reading.text);
    if (!ok)
        error_set(err, "the list of objects is not XML, or is too long");
    return ok ? json_incref(keys) : NULL;
}

static enum store_outcome remove_listed(struct s3 *s3, const json_t *keys, const char *prefix,
                                        size_t *removed, struct error *err)
{
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *key = json_string_value(json_array_get(keys, i));
        if (strncmp(key, prefix, strlen(prefix)) != 0 || key[strspn(key, NAME_CHARACTERS)] ||
            strstr(key, "/.") || key[strlen(key) - 1] == '/')
            continue; /* not one of ours */
        if (s3_perform(s3, &(struct s3_request){.method = "DELETE", .key = key}, err) ==
            STORE_FAILED)
            return STORE_FAILED;
        ++*removed;
    }
    return STORE_OK;
}

enum store_outcome purge_objects(struct s3 *s3, const char *prefix, struct error *err)
{
    char *encoded = curl_easy_escape(s3->curl, prefix, 0);
    AUTO_FREE char *query = encoded ? alloc_format("list-type=2&prefix=%s", encoded) : NULL;
    curl_free(encoded);
    for (int i = 0; i < MAX_LISTINGS && query; i++) {
        enum store_outcome listed =
            s3_perform(s3, &(struct s3_request){.method = "GET", .key = "", .query = query}, err);
        AUTO_JSON json_t *keys = listed == STORE_OK ? listing_keys(s3->staging, err) : NULL;
        size_t removed = 0;
        if (!keys || remove_listed(s3, keys, prefix, &removed, err) != STORE_OK)
            return STORE_FAILED;
        if (removed == 0)
            return STORE_OK;
    }
    error_set(err, "objects are still listed after being removed");
    return STORE_FAILED;
}
