#include "base/json.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

static void *allocate(size_t size)
{
    return alloc_resize(NULL, size, 1);
}

/* If its allocator fails, jansson leaves a member out of what it builds, and that could be a rule.
 * A constructor installs one that exits instead, so that no program can forget to. */
__attribute__((constructor)) static void install_allocator(void)
{
    json_set_alloc_funcs(allocate, free);
}

json_t *json_parse(const void *data, size_t length, struct error *err)
{
    json_error_t fault;
    json_t *value =
        json_loadb(length ? data : "", length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
    if (!value)
        error_set(err, "line %d, column %d: %s", fault.line, fault.column, fault.text);
    return value;
}

/* Whether every real in `value` reads back the same from this many significant digits. */
// NOLINTNEXTLINE(misc-no-recursion): jansson bounds the depth of what it parses
static bool reals_fit(json_t *value, int digits)
{
    if (json_is_real(value)) {
        struct real_text real;
        snprintf(real.text, sizeof(real.text), "%.*g", digits, json_real_value(value));
        return strtod(real.text, NULL) == json_real_value(value);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (!reals_fit(json_array_get(value, i), digits))
            return false;
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        if (!reals_fit(json_object_iter_value(at), digits))
            return false;
    }
    return true;
}

static int append_to_buffer(const char *piece, size_t length, void *out)
{
    buffer_append(out, piece, length);
    return 0;
}

void json_append(struct buffer *out, const json_t *value)
{
    /* jansson's default of 17 digits turns 19.99 into 19.989999999999998. */
    int digits = DBL_DIG;
    while (digits < DBL_DECIMAL_DIG && !reals_fit((json_t *)value, digits))
        digits++;
    json_dump_callback(value, append_to_buffer, out,
                       JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
}

static bool is_nul(uint32_t code)
{
    return code == 0;
}

json_t *json_from_bytes(const void *bytes, size_t length)
{
    AUTO_BUFFER struct buffer text = {0};
    for (size_t at = 0; at < length; at++) {
        size_t valid = text_span((const char *)bytes + at, length - at, is_nul);
        buffer_append(&text, (const char *)bytes + at, valid);
        at += valid;
        if (at < length)
            buffer_append(&text, "\ufffd", strlen("\ufffd"));
    }
    return json_stringn_nocheck(text.length ? (char *)text.data : "", text.length);
}

void channel_send_json(struct channel *channel, uint16_t type, uint32_t id, json_t *value)
{
    AUTO_BUFFER struct buffer text = {0};
    json_append(&text, value);
    json_decref(value);
    channel_send_data(channel, type, id, text.data, text.length);
}

const char *json_text_at(const json_t *object, const char *key, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : otherwise;
}

int64_t json_integer_at(const json_t *object, const char *key, int64_t otherwise)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : otherwise;
}

bool json_true_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

bool json_same_at(const json_t *one, const json_t *other, const char *key)
{
    const json_t *mine = json_object_get(one, key);
    return mine ? json_equal(mine, json_object_get(other, key)) : !json_object_get(other, key);
}

bool json_list_has(const json_t *list, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_equal(value, json_array_get(list, i)))
            return true;
    }
    return false;
}

void json_group_add(json_t *groups, const char *key, json_t *value)
{
    if (!json_object_get(groups, key))
        json_object_set_new(groups, key, json_array());
    json_array_append(json_object_get(groups, key), value);
}
