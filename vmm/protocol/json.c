#include "vmm/protocol/json.h"

json_t *json_parse(const void *data, size_t length, struct error *err)
{
    json_error_t fault;
    json_t *value =
        json_loadb(length ? data : "", length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
    if (!value)
        error_set(err, "line %d, column %d: %s", fault.line, fault.column, fault.text);
    return value;
}

static int append_piece(const char *piece, size_t length, void *out)
{
    buffer_append(out, piece, length);
    return 0;
}

void json_append(struct buffer *out, const json_t *value)
{
    json_dump_callback(value, append_piece, out, JSON_COMPACT | JSON_ENCODE_ANY);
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
