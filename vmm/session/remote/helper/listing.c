#include "vmm/session/remote/helper/listing.h"

#include <expat.h>
#include <string.h>

#include "base/file.h"

#define MAX_LISTING (8 * MIB)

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

json_t *listing_keys(int fd, struct error *err)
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
