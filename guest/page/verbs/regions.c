#include "guest/page/verbs/regions.h"

#include "guest/page/model/documents.h"
#include "guest/page/model/files.h"
#include "guest/page/model/gather.h"
#include "guest/page/model/notes.h"
#include "guest/page/model/privacy.h"
#include "guest/page/model/settle.h"

static json_t *lone_region(int64_t handle, json_t *text)
{
    return json_pack("{s[{sI}{so}]}", "items", "handle", (json_int_t)handle, "text", text);
}

static enum page_status read_download(struct browser *browser, const json_t *download,
                                      json_t **found)
{
    AUTO_CLOSE int file = download_open(browser, download);
    AUTO_BUFFER struct buffer text = {0};
    enum page_status status =
        file < 0 ? PAGE_STALE
                 : document_read(file, browser->home, browser->pipe.deadline_ns, &text);
    if (!status)
        *found = lone_region(json_integer_at(download, "handle", 0),
                             json_from_bytes(text.data, text.length));
    return status;
}

static enum page_status search(struct browser *browser, const json_t *query, bool with_text,
                               json_t **found)
{
    int64_t handle = json_integer_at(query, "handle", 0);
    const char *note = note_text(browser, handle);
    if (note) {
        *found = lone_region(handle, json_string_nocheck(note));
        return PAGE_OK;
    }
    const json_t *download = download_of_handle(browser, handle);
    if (download)
        return read_download(browser, download, found);
    enum page_status status = await_document(browser);
    if (status)
        return status;
    struct place place = main_place(browser->current);
    if (handle && (status = world_find_handle(browser, handle, &place)))
        return status;
    AUTO_JSON json_t *args =
        json_pack("{sO*sO*sO*sbsbsb}", "handle", json_object_get(query, "handle"), "selector",
                  json_object_get(query, "selector"), "label", json_object_get(query, "label"),
                  "withText", with_text, "annotated", json_true_at(query, "annotated"), "exact",
                  json_true_at(query, "exact"));
    status = gather_items(browser, place, "regions", args, false, found);
    if (status)
        return status;

    size_t count = 0;
    const json_t *items = json_object_get(*found, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        count += json_object_get(json_array_get(items, i), "handle") != NULL;
    if (count == 0)
        return PAGE_NO_MATCH;
    if (json_object_get(query, "label"))
        return count > PAGE_MAX_REGIONS ? PAGE_TOO_LONG : PAGE_OK;
    return count > 1 ? PAGE_AMBIGUOUS : PAGE_OK;
}

enum page_status regions_search(struct browser *browser, const json_t *query, bool with_text,
                                json_t **found)
{
    enum page_status status = search(browser, query, with_text, found);
    if (!status)
        privacy_hide_lines(browser, json_object_get(*found, "items"));
    return status;
}

enum page_status regions_take_text(const json_t *items, size_t *index, struct buffer *text)
{
    buffer_format(text, "%s", "");
    const char *piece;
    while ((piece = json_text_at(json_array_get(items, ++*index), "text", NULL)))
        buffer_format(text, "%s%s", text->length ? "\n" : "", piece);
    return text->length > PAGE_MAX_REGION_TEXT ? PAGE_TOO_LONG : PAGE_OK;
}

static enum page_status verb_regions(struct page_request *request)
{
    AUTO_JSON json_t *found = NULL;
    enum page_status status = regions_search(request->browser, request->params, true, &found);
    if (status)
        return status;
    const json_t *items = json_object_get(found, "items");
    json_t *regions = json_array();
    size_t total = 0;
    bool partial = false;
    for (size_t index = 0; index < json_array_size(items);) {
        json_int_t handle = json_integer_at(json_array_get(items, index), "handle", 0);
        partial |= json_true_at(json_array_get(items, index), "partial");
        AUTO_BUFFER struct buffer text = {0};
        status = regions_take_text(items, &index, &text);
        if (total + text.length > PAGE_MAX_REGIONS_TEXT)
            status = PAGE_TOO_LONG;
        size_t length = status ? 0 : text.length;
        total += length;
        request_send(request, PAGE_BLOB, text.data, length);
        json_array_append_new(
            regions, json_pack("{sIss}", "handle", handle, "status", page_status_names[status]));
    }
    json_object_set_new(request->result, "regions", regions);
    json_object_set_new(request->result, "partial", json_boolean(partial));
    return PAGE_OK;
}

const struct verb region_verbs[] = {
    {"regions", verb_regions, READS},
    {0},
};
