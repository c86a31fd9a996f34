#include "guest/page/model/gather.h"

#include <string.h>

#include "base/clock.h"
#include "guest/page/model/inspect.h"
#include "guest/page/model/tabs.h"

/* Tells the world which of its elements holds the frame. */
static enum page_status send_frame_owner(struct browser *browser, struct place place,
                                         const char *id)
{
    AUTO_JSON json_t *owner = NULL;
    AUTO_JSON json_t *resolved = NULL;
    enum page_status status =
        frame_call(browser, place, "DOM.getFrameOwner", json_pack("{ss}", "frameId", id), &owner);
    if (!status)
        status = frame_call(browser, place, "DOM.resolveNode",
                            json_pack("{sIsI}", "backendNodeId",
                                      (json_int_t)json_integer_at(owner, "backendNodeId", 0),
                                      "executionContextId", (json_int_t)place.frame->world.number),
                            &resolved);
    AUTO_JSON json_t *objects =
        json_pack("[O]", json_object_get(json_object_get(resolved, "object"), "objectId"));
    if (status || !objects)
        return status;
    return world_call_with_nodes(browser, place, "adoptFrame", json_pack("{ss}", "frame", id),
                                 objects);
}

/* A frame whose own process is stuck must not hold up the page around it. */
static enum page_status check_answering(struct browser *browser, struct place place)
{
    uint64_t deadline_ns = browser->pipe.deadline_ns;
    uint64_t busy_until_ns = clock_monotonic_ns() + browser->busy_ms * NS_PER_MS;
    browser->pipe.deadline_ns = MIN(deadline_ns, busy_until_ns);
    enum page_status status = world_call(browser, place, "stillness", NULL, NULL);
    browser->pipe.deadline_ns = deadline_ns;
    if (status != PAGE_TIMEOUT || deadline_ns <= busy_until_ns)
        return status;
    for (struct frame *frame = place.tab->frames + 1; frame < place.tab->frames + MAX_FRAMES;
         frame++) {
        if (frame->id[0] && strcmp(frame->session, place.frame->session) == 0)
            frame->withheld = frame->silent = true;
    }
    return PAGE_OK;
}

enum page_status gather_flush(struct browser *browser, struct tab *tab)
{
    enum page_status status = PAGE_OK;
    for (struct frame *frame = tab->frames; frame < tab->frames + MAX_FRAMES; frame++) {
        if ((!status || status == PAGE_FAILED) && frame_is_apart(tab, frame))
            status = check_answering(browser, (struct place){tab, frame});
    }
    return status == PAGE_FAILED ? PAGE_OK : status;
}

/* Once any session with a process has ended, a document there gets its worlds only when a script
 * runs in it. This runs an empty one in each. */
static enum page_status awaken(struct browser *browser, struct place place)
{
    AUTO_JSON json_t *added = NULL;
    enum page_status status =
        frame_call(browser, place, "Page.addScriptToEvaluateOnNewDocument",
                   json_pack("{sssb}", "source", "0", "runImmediately", true), &added);
    return status ? status
                  : frame_call(browser, place, "Page.removeScriptToEvaluateOnNewDocument",
                               json_incref(added), NULL);
}

static enum page_status adopt_frame(struct browser *browser, struct place place,
                                    struct frame *child)
{
    enum page_status status = PAGE_OK;
    if (!child->known_to_parent) {
        /* Meanwhile the frame can go, and another take its place in the table. */
        char id[ID_SIZE];
        id_copy(id, child->id);
        status = send_frame_owner(browser, place, id);
        child->known_to_parent = !status && strcmp(child->id, id) == 0;
    }
    struct place inner = {place.tab, child};
    bool is_apart = strcmp(child->session, place.frame->session) != 0;
    if (!status && !child->world.id[0] && !is_apart)
        status = awaken(browser, inner);
    /* Every answer says whether its document is trusted. */
    if (!status && child->world.id[0] && is_apart)
        status = check_answering(browser, inner);
    else if (!status && child->world.id[0] &&
             child->world.policy_serial != json_integer_at(browser->policy, "serial", 0))
        status = world_call(browser, inner, "stillness", NULL, NULL);
    /* A frame that went away meanwhile simply stays masked. */
    return status == PAGE_FAILED ? PAGE_OK : status;
}

enum page_status gather_prepare(struct browser *browser, struct place place)
{
    char *document = place.frame->world.document;
    enum page_status status =
        *document ? PAGE_OK : world_call_for_node(browser, place, "ownDocument", NULL, document);
    if (status || (status = inspect_closed_roots(browser, place)))
        return status;
    status = inspect_listeners(browser, place);
    for (size_t i = 1; !status && i < MAX_FRAMES; i++) {
        if (frame_is_child(&place.tab->frames[i], place.frame))
            status = adopt_frame(browser, place, &place.tab->frames[i]);
    }
    return status;
}

static enum page_status gather_child(struct browser *browser, struct place place, const char *call,
                                     json_t *args, bool strict, const json_t *item, json_t *items)
{
    struct frame *child = frame_of_id(place.tab, json_text_at(item, "frame", ""));
    AUTO_JSON json_t *child_args = args ? json_copy(args) : json_object();
    json_object_update(child_args, json_object_get(item, "with"));
    AUTO_JSON json_t *result = NULL;
    enum page_status status = PAGE_FAILED;
    if (child && frame_is_child(child, place.frame) && child->world.id[0])
        status = gather_items(browser, (struct place){place.tab, child},
                              json_text_at(item, "call", call), child_args, strict, &result);
    if (!status)
        json_array_extend(items, json_object_get(result, "items"));
    return status == PAGE_FAILED && !strict ? PAGE_OK : status;
}

enum page_status gather_items(struct browser *browser, struct place place, const char *call,
                              json_t *args, bool strict, json_t **result)
{
    AUTO_JSON json_t *answer = NULL;
    enum page_status status = gather_prepare(browser, place);
    if (!status)
        status = world_call(browser, place, call, json_incref(args), &answer);
    AUTO_JSON json_t *items = json_array();
    const json_t *own = json_object_get(answer, "items");
    for (size_t i = 0; !status && i < json_array_size(own); i++) {
        json_t *item = json_array_get(own, i);
        if (json_object_get(item, "frame"))
            status = gather_child(browser, place, call, args, strict, item, items);
        else
            json_array_append(items, item);
    }
    if (status)
        return status;
    json_object_set(answer, "items", items);
    *result = json_incref(answer);
    return PAGE_OK;
}
