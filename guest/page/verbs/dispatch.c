#include "guest/page/verbs/dispatch.h"

#include <string.h>

#include "guest/page/model/notes.h"
#include "guest/page/model/reposts.h"
#include "guest/page/model/settle.h"
#include "guest/page/model/survey_tab.h"
#include "guest/page/model/tabs.h"
#include "guest/page/model/targets.h"
#include "guest/page/model/traffic.h"
#include "guest/page/verbs/person.h"

#define READ_ATTEMPTS 3

static const struct verb *find_verb(const char *name)
{
    static const struct verb *const tables[] = {
        action_verbs,   copying_verbs, devtools_verbs, login_verbs,      navigation_verbs,
        person_verbs,   pointer_verbs, region_verbs,   screenshot_verbs, survey_verbs,
        transfer_verbs, view_verbs,    warm_verbs};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct verb *verb = tables[i]; verb->name; verb++) {
            if (strcmp(verb->name, name) == 0)
                return verb;
        }
    }
    return NULL;
}

static enum page_status act(struct page_request *request, const struct verb *verb)
{
    struct browser *browser = request->browser;
    struct tab *tab = browser->current;
    json_object_clear(browser->view);
    browser->acting = true;
    browser->download_began = false;
    tab->load = PAGE_OK;
    traffic_begin_action(browser, verb->kind == LOADS);
    if (browser->has_service_workers)
        targets_attach_to_running(browser, "service_worker");
    enum page_status status = browser->current ? verb->run(request) : PAGE_CRASHED;
    /* A tab that closes itself under the pointer answers nothing more. */
    if (status == PAGE_FAILED && !tab_is_open(tab))
        status = PAGE_OK;
    if (!status && !request->settled)
        status = await_settled(browser);
    browser->acting = false;
    if (status != PAGE_DIALOG)
        reposts_end_revisit(browser, tab);
    traffic_end_action(browser, request->result);
    targets_release_workers(browser);
    if (status == PAGE_HTTP_ERROR)
        json_object_set_new(request->result, "http_status",
                            json_integer(browser->current->http_status));
    if (browser->current && browser->current != tab)
        json_object_set_new(request->result, "tab",
                            json_integer(tab_number(browser, browser->current)));
    return (!status || status == PAGE_NO_EFFECT) && browser->download_began ? PAGE_DOWNLOAD
                                                                            : status;
}

/* A page can navigate by itself in the middle of a read, which then fails and is tried again. */
static enum page_status read_page(struct page_request *request, const struct verb *verb)
{
    enum page_status status = PAGE_FAILED;
    for (int i = 0; status == PAGE_FAILED && i < READ_ATTEMPTS; i++)
        status = verb->run(request);
    const struct tab *tab = request->browser->current;
    if (tab && tab->blocked)
        json_object_set_new(request->result, "blocked", json_true());
    return status;
}

static enum page_status run(struct page_request *request, const struct verb *verb)
{
    if (verb->kind == OTHER)
        return verb->run(request);
    return verb->kind == READS ? read_page(request, verb) : act(request, verb);
}

static enum page_status carry_out(struct page_request *request)
{
    const struct verb *verb = find_verb(json_text_at(request->params, "verb", ""));
    if (!verb)
        return PAGE_FAILED;
    if (verb->kind == STARTS)
        return verb->run(request);
    enum page_status status = request_begin(request);
    if (status || (status = person_prepare_verb(request, verb)))
        return status;
    struct browser *browser = request->browser;
    bool surveying = json_true_at(request->params, "surveying");
    if (surveying != browser->survey.has_view)
        json_object_clear(browser->view);
    browser->survey.has_view = surveying;
    if (!surveying)
        return run(request, verb);
    status = survey_enter(browser, json_object_get(request->params, "avoid"));
    if (!status)
        status = run(request, verb);
    survey_leave(browser);
    return status;
}

void request_serve(struct page_request *request)
{
    struct browser *browser = request->browser;
    AUTO_JSON json_t *result = request->result = json_object();
    browser->judge = request_judge;
    browser->judge_context = request;
    enum page_status status = carry_out(request);
    if (status == PAGE_DIALOG && browser->dialog.tab)
        json_object_set_new(result, "dialog", note_dialog(browser));
    browser->judge = NULL;
    frames_restore(browser);
    json_object_set_new(result, "status", json_string(page_status_names[status]));
    json_object_set_new(result, "version", json_integer(PAGE_PROTOCOL_VERSION));
    json_object_set_new(result, "next_handle", json_integer(browser->next_handle));
    AUTO_BUFFER struct buffer text = {0};
    json_append(&text, result);
    request_send(request, PAGE_RESULT, text.data, text.length);
}
