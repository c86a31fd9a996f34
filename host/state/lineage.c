#include "host/state/lineage.h"

#include "base/names.h"

json_t *lineage_of_fork(const char *parent_id, const json_t *parents_ancestors)
{
    json_t *ancestors = json_pack("[s]", parent_id);
    size_t count = MIN(json_array_size(parents_ancestors), LINEAGE_MAX_ANCESTORS - 1);
    for (size_t i = 0; i < count; i++)
        json_array_append(ancestors, json_array_get(parents_ancestors, i));
    return ancestors;
}

static bool is_name(const json_t *value)
{
    return json_is_string(value) &&
           name_check("session", json_string_value(value), &(struct error){0}) == 0;
}

json_t *lineage_in_record(const json_t *record)
{
    const json_t *saved = json_object_get(record, "ancestors");
    json_t *ancestors = json_array();
    json_t *id = json_object_get(record, "parent");
    for (size_t next = 1; is_name(id) && next <= LINEAGE_MAX_ANCESTORS; next++) {
        json_array_append(ancestors, id);
        id = json_array_get(saved, next);
    }
    return ancestors;
}
