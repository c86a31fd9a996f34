/* A store's lists of objects, a piece each. Whatever they name, only a plain key below the prefix
 * is removed.
 *
 * Covers: vmm/session/remote/helper/purge.c */
#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "tests/fuzz/fuzz.h"
#include "vmm/session/remote/helper/purge.h"

#define PREFIX "p/t/"

static struct input listings;

/* A key goes into a URL as it is, so none may climb out of the prefix or start a query. */
static void check_key(const char *key)
{
    CHECK(strncmp(key, PREFIX, strlen(PREFIX)) == 0 && strlen(key) > strlen(PREFIX));
    CHECK(!strstr(key, "/..") && !strpbrk(key, "%?#\\"));
    for (; *key; key++)
        CHECK(isgraph((uint8_t)*key));
}

WRAPS(s3_perform);
enum store_outcome WRAP(s3_perform)(struct s3 *s3, struct s3_request *request, struct error *err)
{
    error_set(err, "it failed");
    if (strcmp(request->method, "DELETE") == 0) {
        check_key(request->key);
        return strstr(request->key, "stuck") ? STORE_FAILED : STORE_OK;
    }
    fd_close(&s3->staging);
    s3->staging = input_file(take_piece(&listings));
    return STORE_OK;
}

void fuzz_one(struct input input)
{
    struct error err;
    struct s3 s3 = {.staging = -1};
    listings = input;
    if (purge_objects(&s3, PREFIX, &err) != STORE_OK)
        check_error(&err);
    fd_close(&s3.staging);
}
