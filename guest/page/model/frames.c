#include "guest/page/model/frames.h"

#include <string.h>

#include "guest/page/model/reposts.h"
#include "guest/page/model/storage.h"
#include "guest/page/model/tabs.h"
#include "guest/page/model/traffic.h"
#include "guest/page/model/world.h"

static bool belongs_to(struct source from, struct frame *frame)
{
    return strcmp(frame_session((struct place){from.tab, frame}), from.session) == 0;
}

/* Whether the session was made for this very frame. */
static bool is_root_of(const struct browser *browser, struct source from, const struct frame *frame)
{
    const json_t *target = json_object_get(browser->targets, from.session);
    return strcmp(json_text_at(target, "id", from.tab->frames[0].id), frame->id) == 0;
}

static void move_to(struct source from, struct frame *frame)
{
    if (!belongs_to(from, frame))
        frame_empty(from.tab, frame);
    id_copy(frame->session, strcmp(from.session, from.tab->session) == 0 ? "" : from.session);
    frame->crashed = false;
}

/* NULL past the limit, and so for all that lies in such a frame. */
static struct frame *find_or_add(struct source from, const char *id, const char *parent_id)
{
    struct frame *frame = frame_of_id(from.tab, id);
    if (!frame && frame_of_id(from.tab, parent_id) && (frame = frame_add(from.tab, id, parent_id)))
        move_to(from, frame);
    return frame;
}

void on_frame_attached(UNUSED struct browser *browser, struct source from, const json_t *params)
{
    find_or_add(from, json_text_at(params, "frameId", ""),
                json_text_at(params, "parentFrameId", ""));
}

void on_frame_detached(UNUSED struct browser *browser, struct source from, const json_t *params)
{
    struct frame *frame = frame_of_id(from.tab, json_text_at(params, "frameId", ""));
    if (!frame || frame == from.tab->frames)
        return;
    if (strcmp(json_text_at(params, "reason", ""), "swap") != 0)
        frame_remove(from.tab, frame);
    else if (belongs_to(from, frame))
        frame_empty(from.tab, frame);
}

void on_navigated(struct browser *browser, struct source from, const json_t *params)
{
    struct tab *tab = from.tab;
    const json_t *about = json_object_get(params, "frame");
    struct frame *frame =
        find_or_add(from, json_text_at(about, "id", ""), json_text_at(about, "parentId", ""));
    if (frame)
        storage_note_document(browser, tab, about);
    /* Makes sure that the document gets its worlds: see awaken() in gather.c. */
    if (frame && is_root_of(browser, from, frame))
        cdp_send(&browser->pipe, from.session, "Runtime.evaluate",
                 json_pack("{ss}", "expression", "0"));
    if (frame && frame != tab->frames) {
        move_to(from, frame);
        frame_remove_children(tab, frame);
    }
    if (!frame || frame != tab->frames)
        return;
    tab->hung = false;
    reposts_note_commit(browser, tab);
    traffic_note_commit(browser, tab);
    tab_set_url(tab, json_text_at(about, "unreachableUrl", json_text_at(about, "url", "")),
                json_text_at(about, "urlFragment", ""));
}

void on_world_created(struct browser *browser, struct source from, const json_t *params)
{
    const json_t *context = json_object_get(params, "context");
    const json_t *details = json_object_get(context, "auxData");
    struct frame *frame = frame_of_id(from.tab, json_text_at(details, "frameId", ""));
    if (!frame || strcmp(json_text_at(context, "name", ""), WORLD_NAME) != 0 ||
        !(belongs_to(from, frame) || is_root_of(browser, from, frame)))
        return;
    move_to(from, frame);
    frame_forget_world(frame);
    id_copy(frame->world.id, json_text_at(context, "uniqueId", ""));
    frame->world.number = json_integer_at(context, "id", 0);
}

void on_world_ended(UNUSED struct browser *browser, struct source from, const json_t *params)
{
    const char *id = json_text_at(params, "executionContextUniqueId", "");
    for (size_t i = 0; from.tab && i < MAX_FRAMES; i++) {
        if (strcmp(from.tab->frames[i].world.id, id) == 0)
            frame_forget_world(&from.tab->frames[i]);
    }
}

void on_worlds_cleared(struct browser *browser, struct source from, UNUSED const json_t *params)
{
    for (size_t i = 0; from.tab && i < MAX_FRAMES; i++) {
        struct frame *frame = &from.tab->frames[i];
        if (belongs_to(from, frame) && is_root_of(browser, from, frame))
            frame_empty(from.tab, frame);
    }
}
