#include "host/audit/record.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/date.h"
#include "base/digest.h"
#include "base/text.h"

#define COUNT_ATTRIBUTE "user.carrel.records"
#define HASH_OPENING ",\"hash\":\""
#define HASH_CLOSING "\"}"
#define HASH_MEMBER_LENGTH (sizeof(HASH_OPENING HASH_CLOSING) - 1 + RECORD_HASH_DIGITS)
#define MAX_DETAILS (RECORD_MAX_LINE - 4 * KIB)
#define DUMP_FLAGS (JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15))

void record_hash(const void *data, size_t length, char hash[RECORD_HASH_DIGITS + 1])
{
    memcpy(hash, digest_of(data, length).hex, RECORD_HASH_DIGITS + 1);
}

void record_count_write(int log, int64_t count)
{
    char text[24];
    int length = snprintf(text, sizeof(text), "%" PRId64, count);
    /* Remove a count that cannot be updated: a stale one would pass a log that was cut short. */
    if (fsetxattr(log, COUNT_ATTRIBUTE, text, (size_t)length, 0))
        fremovexattr(log, COUNT_ATTRIBUTE);
}

int64_t record_count_read(int log)
{
    char text[24] = {0};
    int64_t count =
        fgetxattr(log, COUNT_ATTRIBUTE, text, sizeof(text) - 1) < 0 ? 0 : strtoll(text, NULL, 10);
    return MAX(count, 0);
}

struct record_link record_origin(void)
{
    struct record_link origin = {0};
    memset(origin.hash, '0', RECORD_HASH_DIGITS);
    return origin;
}

bool record_owns_key(const char *key)
{
    static const char *const own[] = {"seq",   "time", "tenant", "session",
                                      "event", "prev", "hash",   NULL};
    return text_list_has(own, key);
}

/* Of one width, so that times sort as text. */
static json_t *time_text(uint64_t ns)
{
    return json_sprintf("%s.%06uZ", date_show_moment(ns / NS_PER_SECOND).text,
                        (unsigned)(ns % NS_PER_SECOND / 1000));
}

static json_t *shorten_text(const char *text)
{
    size_t length = text_fit(text, RECORD_MAX_TEXT);
    return json_sprintf("%.*s%s", (int)length, text, text[length] ? "..." : "");
}

static json_t *shorten(json_t *value) // NOLINT(misc-no-recursion): as deep as our own details
{
    if (json_is_string(value))
        return shorten_text(json_string_value(value));
    if (!json_is_array(value))
        return json_incref(value);
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(json_array_size(value), RECORD_MAX_ITEMS); i++)
        json_array_append_new(list, shorten(json_array_get(value, i)));
    if (json_array_size(value) > RECORD_MAX_ITEMS)
        json_array_append_new(list, json_string("..."));
    return list;
}

/* jansson leaves DEL as it is. */
static int append_printable(const char *text, size_t length, void *line)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\x7f')
            buffer_format(line, "\\u007F");
        else
            buffer_append(line, &text[i], 1);
    }
    return 0;
}

static size_t printed_size(const json_t *value)
{
    AUTO_BUFFER struct buffer text = {0};
    json_dump_callback(value, append_printable, &text, DUMP_FLAGS);
    return text.length;
}

/* A detail that would not fit is left out, so that its size cannot keep an action off the record.
 */
static void add_details(json_t *record, json_t *details)
{
    const char *key;
    json_t *value;
    size_t room = MAX_DETAILS;
    json_object_foreach(details, key, value) {
        AUTO_FREE char *name = alloc_format("%s%s", record_owns_key(key) ? "detail_" : "", key);
        AUTO_JSON json_t *member = json_pack("{s:o}", name, shorten(value));
        size_t size = printed_size(member);
        if (size == 0 || size > room) {
            json_object_set_new(record, "cut", json_true());
            continue;
        }
        room -= size;
        json_object_update(record, member);
    }
}

void record_encode(struct buffer *line, const struct record_heading *heading, json_t *details,
                   struct record_link *link)
{
    AUTO_JSON json_t *record = json_object();
    json_object_set_new(record, "seq", json_integer(++link->seq));
    json_object_set_new(record, "time", time_text(heading->time_ns));
    json_object_set_new(record, "tenant", json_string(heading->tenant));
    json_object_set_new(record, "session", json_string(heading->session));
    json_object_set_new(record, "event", json_string(heading->event));
    add_details(record, details);
    json_object_set_new(record, "prev", json_string(link->hash));

    size_t start = line->length;
    json_dump_callback(record, append_printable, line, DUMP_FLAGS);
    line->length--; /* the closing brace */
    record_hash(line->data + start, line->length - start, link->hash);
    buffer_format(line, HASH_OPENING "%s" HASH_CLOSING "\n", link->hash);
}

json_t *record_decode(const char *line, size_t length, struct record_link *link)
{
    if (length <= HASH_MEMBER_LENGTH)
        return NULL;
    struct record_link found;
    char hash_member[HASH_MEMBER_LENGTH + 1];
    record_hash(line, length - HASH_MEMBER_LENGTH, found.hash);
    snprintf(hash_member, sizeof(hash_member), HASH_OPENING "%s" HASH_CLOSING, found.hash);
    if (memcmp(hash_member, line + length - HASH_MEMBER_LENGTH, HASH_MEMBER_LENGTH) != 0)
        return NULL;

    struct error ignored;
    AUTO_JSON json_t *record = json_parse(line, length, &ignored);
    found.seq = json_integer_at(record, "seq", 0);
    if (found.seq < 1 || found.seq == INT64_MAX)
        return NULL;
    *link = found;
    return json_incref(record);
}
