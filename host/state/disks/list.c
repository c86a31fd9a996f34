#include "host/state/disks/list.h"

#include <string.h>

static bool read_text(const json_t *object, const char *key, char *out, size_t size)
{
    return memccpy(out, json_text_at(object, key, ""), '\0', size) != NULL;
}

static bool is_name_or_empty(const char *text)
{
    return !*text || name_check("disk", text, &(struct error){0}) == 0;
}

static bool read_entry(struct disk_entry *entry, const json_t *object)
{
    return read_text(object, "path", entry->path, sizeof(entry->path)) &&
           read_text(object, "volume", entry->volume, sizeof(entry->volume)) &&
           read_text(object, "layer", entry->layer, sizeof(entry->layer)) &&
           is_name_or_empty(entry->volume) && is_name_or_empty(entry->layer);
}

int disk_list_read(struct disk_list *list, const json_t *owner, struct error *err)
{
    const json_t *items = json_object_get(owner, "disks");
    *list = (struct disk_list){0};
    for (size_t i = 0; i < json_array_size(items); i++) {
        if (i == VMM_MAX_DISKS || !read_entry(&list->items[i], json_array_get(items, i)))
            return error_set(err, "its list of disks is damaged");
    }
    list->count = json_array_size(items);
    return 0;
}

void disk_list_write(const struct disk_list *list, json_t *owner)
{
    if (list->count == 0)
        return;
    json_t *items = json_array();
    for (const struct disk_entry *entry = list->items; entry < list->items + list->count; entry++)
        json_array_append_new(items, json_pack("{ss ss* ss*}", "path", entry->path, "volume",
                                               *entry->volume ? entry->volume : NULL, "layer",
                                               *entry->layer ? entry->layer : NULL));
    json_object_set_new(owner, "disks", items);
}

bool disk_list_has_volumes(const struct disk_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (*list->items[i].volume)
            return true;
    }
    return false;
}

void disk_list_drop_volumes(struct disk_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        *list->items[i].volume = '\0';
}
