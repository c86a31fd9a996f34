/* Cover, capture, check that the cover held, uncover. See script/cover.js. */
#include "base/clock.h"
#include "guest/page/model/gather.h"
#include "guest/page/model/privacy.h"
#include "guest/page/model/settle.h"
#include "guest/page/model/tabs.h"
#include "guest/page/verbs/verb.h"

#define ATTEMPTS_WITH_SCRIPTS 2
#define PROBE_MS 8

/* `covered` names each document that was covered. All must still be there, and still covered. */
static enum page_status check_cover(struct browser *browser, struct tab *tab, const json_t *covered)
{
    size_t held = 0;
    for (struct frame *frame = tab->frames; frame < tab->frames + MAX_FRAMES; frame++) {
        if (!frame->world.id[0] || !frame->world.trusted || frame->withheld)
            continue;
        AUTO_JSON json_t *verdict = NULL;
        struct place place = {tab, frame};
        enum page_status status = gather_prepare(browser, place);
        if (status || (status = world_call(browser, place, "checkCover", NULL, &verdict)))
            return status;
        held += json_true_at(verdict, "held");
    }
    return held == json_array_size(covered) ? PAGE_OK : PAGE_FAILED;
}

static void tell_every_frame(struct browser *browser, struct tab *tab, const char *call)
{
    for (size_t i = 0; i < MAX_FRAMES; i++)
        world_send(browser, (struct place){tab, &tab->frames[i]}, call);
}

/* One of the facts that the script's `aboutFrame` gives; `otherwise` if the parent does not answer.
 */
static bool parent_says(struct browser *browser, struct place place, const char *fact,
                        bool otherwise)
{
    struct place parent = {place.tab, frame_of_id(place.tab, place.frame->parent_id)};
    AUTO_JSON json_t *about = NULL;
    if (!parent.frame || world_call(browser, parent, "aboutFrame",
                                    json_pack("{ss}", "frame", place.frame->id), &about))
        return otherwise;
    return json_true_at(about, fact);
}

/* A picker is drawn above any mask. The tab's own process closes it before it is photographed, and
 * any other is waited for. One that is stuck can have a picker open only if it has the focus. */
static enum page_status close_pickers(struct browser *browser, struct tab *tab)
{
    for (struct frame *frame = tab->frames; frame < tab->frames + MAX_FRAMES; frame++) {
        struct place place = {tab, frame};
        enum page_status status = PAGE_OK;
        if (frame->silent && frame_is_apart(tab, frame) &&
            parent_says(browser, place, "focused", true))
            return PAGE_FAILED;
        if (frame->session[0] && frame->world.id[0])
            status = world_call(browser, place, "closePickers", NULL, NULL);
        else
            world_send(browser, place, "closePickers");
        if (status && status != PAGE_FAILED)
            return status;
    }
    return PAGE_OK;
}

/* Waits until the browser has the picture of a frame that is apart, as it is when covered. The
 * frame is withheld if that does not come, as it never does from one that is out of sight. */
static enum page_status await_drawn(struct browser *browser, struct place place,
                                    uint64_t give_up_ns)
{
    for (bool first = true;; first = false) {
        AUTO_JSON json_t *probe = NULL;
        enum page_status status = world_call(browser, place, "probeDrawing", NULL, &probe);
        if (status || !json_true_at(probe, "covered") || json_true_at(probe, "drawn"))
            return status;
        if (first ? !parent_says(browser, place, "inSight", false)
                  : clock_monotonic_ns() > give_up_ns) {
            place.frame->withheld = true;
            return PAGE_OK;
        }
        if ((status = pause_for(browser, PROBE_MS)))
            return status;
    }
}

/* Covers again for as long as frames come to be withheld. */
static enum page_status cover_all(struct browser *browser, struct tab *tab, bool full,
                                  json_t **cover)
{
    AUTO_JSON json_t *args = json_pack("{sb}", "full", full);
    for (size_t round = 0; round < MAX_FRAMES; round++) {
        AUTO_JSON json_t *made = NULL;
        enum page_status status =
            gather_items(browser, main_place(tab), "cover", args, true, &made);
        /* By now every frame is surveyed, so one that is focused and unknown is out of reach. */
        if (!status && !json_object_get(made, "drawing"))
            status = close_pickers(browser, tab);
        uint64_t give_up_ns = clock_monotonic_ns() + browser->busy_ms * NS_PER_MS;
        bool again = false;
        for (struct frame *frame = tab->frames; !status && frame < tab->frames + MAX_FRAMES;
             frame++) {
            if (!frame_is_apart(tab, frame) || frame->withheld)
                continue;
            status = await_drawn(browser, (struct place){tab, frame}, give_up_ns);
            again |= frame->withheld;
        }
        if (status || !again) {
            *cover = json_incref(made);
            return status;
        }
        tell_every_frame(browser, tab, "uncover");
    }
    return PAGE_FAILED;
}

static enum page_status photograph(struct browser *browser, struct tab *tab, bool full,
                                   json_t **capture)
{
    AUTO_JSON json_t *area = NULL;
    enum page_status status =
        full ? world_call(browser, main_place(tab), "pageArea", NULL, &area) : PAGE_OK;
    if (status)
        return status;
    return browser_call(browser, tab, "Page.captureScreenshot",
                        json_pack("{sssbsbsO*}", "format", "png", "optimizeForSpeed", !full,
                                  "captureBeyondViewport", full, "clip",
                                  json_object_get(area, "clip")),
                        capture);
}

static enum page_status attempt(struct page_request *request, struct tab *tab)
{
    struct browser *browser = request->browser;
    bool masking = (browser->masking || browser->privacy.has_typed) &&
                   !json_true_at(request->params, "unmasked");
    bool full = json_true_at(request->params, "full");
    AUTO_JSON json_t *cover = NULL;
    AUTO_JSON json_t *capture = NULL;
    enum page_status status = masking ? cover_all(browser, tab, full, &cover) : PAGE_OK;
    if (json_object_get(cover, "drawing"))
        return request_send_picture(request, json_object_get(cover, "drawing"));
    if (!status)
        status = photograph(browser, tab, full, &capture);
    if (!status && masking && !(status = privacy_mark(browser)))
        status = check_cover(browser, tab, json_object_get(cover, "items"));
    if (masking)
        tell_every_frame(browser, tab, "uncover");
    return status ? status : request_send_picture(request, json_object_get(capture, "data"));
}

/* At a breakpoint the timers of its process wait, while our calls still run. */
static void pause_scripts(struct browser *browser, struct tab *tab)
{
    for (struct frame *frame = tab->frames; frame < tab->frames + MAX_FRAMES; frame++) {
        struct place place = {tab, frame};
        if (frame != tab->frames &&
            (!frame_is_apart(tab, frame) || !frame->world.trusted || frame->withheld))
            continue;
        frame_send(browser, place, "Debugger.enable", NULL);
        frame_send(
            browser, place, "Runtime.evaluate",
            json_pack("{ssss}", "expression", "debugger", "uniqueContextId", frame->world.id));
    }
}

static enum page_status verb_screenshot(struct page_request *request)
{
    struct browser *browser = request->browser;
    enum page_status status = await_document(browser);
    if (status)
        return status;
    struct tab *tab = browser->current;
    for (int i = 0; i < ATTEMPTS_WITH_SCRIPTS; i++) {
        status = attempt(request, tab);
        if (status != PAGE_FAILED)
            return status;
    }
    /* This comes last because the debugger makes V8 throw away optimised code. */
    pause_scripts(browser, tab);
    status = attempt(request, tab);
    tab_send_to_frames(browser, tab, "Debugger.disable", NULL);
    return status;
}

const struct verb screenshot_verbs[] = {
    {"screenshot", verb_screenshot, READS},
    {0},
};
