/* The verb `view`.
 *
 * A view is taken whole for its first part and kept for the others, so all the parts show one
 * moment and together cost no more than the page's size. Any action, or new rules, discards it. */
#include "guest/page/model/gather.h"
#include "guest/page/model/notes.h"
#include "guest/page/model/privacy.h"
#include "guest/page/model/settle.h"
#include "guest/page/model/tabs.h"
#include "guest/page/verbs/verb.h"
#include "guest/page/verbs/view_filters.h"

#define PART_NODES 2000
/* As it is printed. MCP hosts cut a result short at about 25,000 tokens, and do not say so. */
#define PART_SIZE (40 * KIB)
#define LINE_SIZE 16 /* its handle, quotes and signs */
#define STATE_SIZE 12
#define BOX_SIZE 24
_Static_assert(PART_NODES + PAGE_MAX_VIEW_DEPTH <= PAGE_MAX_VIEW_NODES, "room for the ancestors");

static size_t printed_size(const json_t *node)
{
    static const char *const keys[] = {"role", "text", "value", "masked"};
    size_t size = LINE_SIZE + 2 * (size_t)json_integer_at(node, "depth", 0) +
                  STATE_SIZE * json_array_size(json_object_get(node, "states")) +
                  (json_object_get(node, "box") ? BOX_SIZE : 0);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        size += json_string_length(json_object_get(node, keys[i]));
    return size;
}

/* A part begins with the elements that are still open, so that a row stays inside its table. */
static json_t *begin_part(json_t *parts, const json_t *const *ancestors, int64_t depth)
{
    json_t *part = json_array();
    json_array_append_new(parts, part);
    for (int64_t i = 0; i < depth && ancestors[i]; i++) {
        json_array_append_new(part, json_pack("{sIsOsO*s[s]}", "depth", (json_int_t)i, "role",
                                              json_object_get(ancestors[i], "role"), "handle",
                                              json_object_get(ancestors[i], "handle"), "states",
                                              "continued"));
    }
    return part;
}

static json_t *split(const json_t *nodes)
{
    const json_t *ancestors[PAGE_MAX_VIEW_DEPTH + 1] = {0};
    json_t *parts = json_array();
    json_t *part = begin_part(parts, ancestors, 0);
    size_t count = 0;
    size_t size = 0;
    size_t index;
    json_t *node;
    json_array_foreach(nodes, index, node) {
        int64_t depth = MIN(MAX(json_integer_at(node, "depth", 0), 0), PAGE_MAX_VIEW_DEPTH);
        if (count == PART_NODES || size + printed_size(node) > PART_SIZE) {
            part = begin_part(parts, ancestors, depth);
            count = size = 0;
        }
        json_array_append(part, node);
        ancestors[depth] = node;
        count++;
        size += printed_size(node);
    }
    return parts;
}

static json_t *heading_of(struct browser *browser, const struct tab *tab, const json_t *title)
{
    json_t *heading = json_pack("{sI}", "tab", tab_number(browser, tab));
    note_location(browser, tab->url, json_text_at(title, "text", ""), heading);
    if (privacy_is_in(browser, json_text_at(title, "text", "")))
        return heading;
    if (json_true_at(title, "trusted"))
        json_object_set_new(heading, "title",
                            json_pack("{ss}", "text", json_text_at(title, "text", "")));
    note_show_phrase(json_object_get(heading, "title"), json_object_get(title, "phrase"));
    return heading;
}

static void replace(json_t **value, json_t *with)
{
    json_decref(*value);
    *value = with;
}

static void keep_changes(const json_t *before, const json_t *now, json_t *heading, json_t **nodes)
{
    static const char *const keys[] = {"url", "title"};
    const json_t *known = json_object_get(before, "nodes");
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (json_same_at(json_object_get(before, "heading"), heading, keys[i]))
            json_object_del(heading, keys[i]);
    }
    json_object_set_new(heading, "gone", nodes_gone(known, json_object_get(now, "nodes")));
    replace(nodes, nodes_changed(*nodes, known, json_object_get(now, "nodes")));
}

static enum page_status take_view(struct browser *browser, json_t *params)
{
    json_object_clear(browser->view);
    enum page_status status = await_document(browser);
    struct tab *tab = browser->current;
    AUTO_JSON json_t *outline = NULL;
    if (status ||
        (status = gather_items(browser, main_place(tab), "view", params, false, &outline)))
        return status;
    if (!tab_is_open(tab))
        return PAGE_FAILED;
    AUTO_JSON json_t *nodes = json_incref(json_object_get(outline, "items"));
    privacy_hide_nodes(browser, nodes);
    AUTO_JSON json_t *heading = heading_of(browser, tab, json_object_get(outline, "title"));
    AUTO_JSON json_t *now =
        json_pack("{soso}", "heading", json_copy(heading), "nodes", nodes_remember(nodes));
    int64_t within = json_integer_at(params, "within", 0);
    if (within)
        replace(&nodes, nodes_within(nodes, within));
    if (!nodes)
        return PAGE_STALE;
    if (json_true_at(params, "controls"))
        replace(&nodes, nodes_of_controls(nodes));
    if (json_true_at(params, "changed"))
        keep_changes(browser->last_view, now, heading, &nodes);
    if (!tab->surveyed)
        replace(&browser->last_view, json_incref(now));
    json_object_set(browser->view, "heading", heading);
    json_object_set_new(browser->view, "parts", split(nodes));
    return PAGE_OK;
}

static enum page_status verb_view(struct page_request *request)
{
    struct browser *browser = request->browser;
    int64_t number = json_integer_at(request->params, "part", 1);
    enum page_status status = number == 1 || json_object_size(browser->view) == 0
                                  ? take_view(browser, request->params)
                                  : PAGE_OK;
    if (status)
        return status;
    const json_t *parts = json_object_get(browser->view, "parts");
    json_t *nodes = json_array_get(parts, (size_t)(number - 1));
    if (!nodes)
        return PAGE_NO_MATCH;
    json_object_update(request->result, json_object_get(browser->view, "heading"));
    json_object_set_new(request->result, "parts", json_integer((json_int_t)json_array_size(parts)));
    json_object_set(request->result, "nodes", nodes);
    return PAGE_OK;
}

const struct verb view_verbs[] = {
    {"view", verb_view, READS},
    {0},
};
