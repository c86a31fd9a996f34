/* Verbs that put something into a field. */
#include <string.h>

#include "guest/page/model/gather.h"
#include "guest/page/model/settle.h"
#include "guest/page/verbs/copying.h"
#include "guest/page/verbs/input.h"
#include "guest/page/verbs/steps.h"

static enum page_status verb_press(struct page_request *request)
{
    struct browser *browser = request->browser;
    enum page_status status = await_document(browser);
    return status
               ? status
               : input_press(browser, browser->current, json_text_at(request->params, "key", ""));
}

static enum page_status verb_select(struct page_request *request)
{
    struct target target;
    enum page_status status = find_target(request, &target);
    if (status || (status = gather_prepare(request->browser, target.place)))
        return status;
    AUTO_JSON json_t *answer = NULL;
    bool began;
    status =
        steps_run(request->browser, &target, "select", args_for(request, &target), &answer, &began);
    request->settled = json_true_at(answer, "settled");
    return status;
}

/* A document that was open when an older carrel-page was replaced still has that one's script,
 * which reads nothing back. */
static enum page_status enter_by_older_script(struct page_request *request,
                                              const struct target *target)
{
    struct browser *browser = request->browser;
    const char *at = json_text_at(request->params, "at", "");
    if (json_true_at(request->params, "isCode"))
        return PAGE_FAILED;
    if (strcmp(at, "all") == 0)
        return world_call(browser, target->place, "fill", args_for(request, target), NULL);
    if (strcmp(at, "end") != 0 || json_true_at(request->params, "secret"))
        return PAGE_FAILED;
    enum page_status status =
        world_call(browser, target->place, "beginTyping", args_for(request, target), NULL);
    return status ? status
                  : input_insert(browser, target->place.tab,
                                 json_text_at(request->params, "text", ""));
}

static enum page_status take_copied_text(struct page_request *request)
{
    AUTO_JSON json_t *query = json_pack("{sO}", "handle", json_object_get(request->params, "from"));
    AUTO_BUFFER struct buffer text = {0};
    enum page_status status = region_copy(request->browser, query, &text);
    if (status)
        return status;
    json_object_set_new(request->params, "text", json_from_bytes(text.data, text.length));
    json_object_set_new(request->params, "secret", json_true());
    return PAGE_OK;
}

/* An origin that gets a masked number may repeat it in any field: see script/values.js. */
static void announce_copy(struct page_request *request, const struct target *target)
{
    struct browser *browser = request->browser;
    AUTO_JSON json_t *answer = NULL;
    world_call(browser, target->place, "beginCopy", args_for(request, target), &answer);
    const char *origin = json_text_at(answer, "origin", NULL);
    if (origin && !browser->copied_into)
        browser->copied_into = json_object();
    if (origin)
        json_object_set_new(browser->copied_into, origin, json_true());
}

static enum page_status enter_text(struct page_request *request, const char *at)
{
    struct browser *browser = request->browser;
    bool copies = json_object_get(request->params, "from");
    struct target target;
    enum page_status status = copies ? take_copied_text(request) : PAGE_OK;
    if (status || (status = find_target(request, &target)))
        return status;
    json_object_set_new(request->params, "at", json_string(at));
    if (copies)
        announce_copy(request, &target);
    AUTO_JSON json_t *answer = NULL;
    bool began;
    status = steps_run(browser, &target, "enterText", args_for(request, &target), &answer, &began);
    request->settled = json_true_at(answer, "settled");
    return began ? status : enter_by_older_script(request, &target);
}

static enum page_status verb_type(struct page_request *request)
{
    return enter_text(request, json_text_at(request->params, "at", "end"));
}

static enum page_status verb_fill(struct page_request *request)
{
    return enter_text(request, "all");
}

/* Only gives the "target", so that a one-time code is made for no other origin. */
static enum page_status verb_find(struct page_request *request)
{
    return find_target(request, &(struct target){0});
}

const struct verb action_verbs[] = {
    {"find", verb_find, READS}, {"press", verb_press, ACTS}, {"select", verb_select, ACTS},
    {"type", verb_type, ACTS},  {"fill", verb_fill, ACTS},   {0},
};
