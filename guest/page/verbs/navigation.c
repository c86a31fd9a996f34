/* Verbs that move between documents and tabs. */
#include <poll.h>
#include <string.h>

#include "base/alloc.h"
#include "guest/page/model/notes.h"
#include "guest/page/model/reposts.h"
#include "guest/page/model/settle.h"
#include "guest/page/model/tabs.h"
#include "guest/page/transport/cdp.h"
#include "guest/page/verbs/target.h"

#define MAX_OPENED_URLS 1024

static void note_opened(struct browser *browser, const char *url)
{
    json_object_del(browser->opened_urls, url);
    if (json_object_size(browser->opened_urls) == MAX_OPENED_URLS)
        json_object_clear(browser->opened_urls);
    json_object_set_new(browser->opened_urls, url, json_true());
}

/* With no script running, terminateExecution would end the next one, which may be ours. So this
 * first checks that the page still does not answer. */
static void end_endless_script(struct browser *browser, struct tab *tab)
{
    uint64_t deadline_ns = browser->pipe.deadline_ns;
    cdp_set_deadline(&browser->pipe, browser->busy_ms / 4);
    if (world_call(browser, main_place(tab), "stillness", NULL, NULL) == PAGE_TIMEOUT)
        browser_send(browser, tab, "Runtime.terminateExecution", NULL);
    browser->pipe.deadline_ns = deadline_ns;
}

/* Navigation must also work on a page that has crashed or whose script never returns. */
static enum page_status leave_by(struct browser *browser, const char *method, json_t *params,
                                 json_t **result)
{
    struct tab *tab = browser->current;
    if (tab->hung && !tab->navigating)
        end_endless_script(browser, tab);
    tab->crashed = tab->hung = false;
    return browser_call(browser, tab, method, params, result);
}

static enum page_status verb_open(struct page_request *request)
{
    struct browser *browser = request->browser;
    const char *url = json_text_at(request->params, "url", "");
    if (!page_url_is_web(url))
        return PAGE_BAD_VALUE;
    if (!browser->current->surveyed && !json_true_at(request->params, "by_person"))
        note_opened(browser, url);

    AUTO_JSON json_t *result = NULL;
    enum page_status status =
        leave_by(browser, "Page.navigate", json_pack("{ss}", "url", url), &result);
    if (json_true_at(result, "isDownload"))
        browser->download_began = true;
    else if (browser->current && !browser->current->load &&
             strcmp(json_text_at(result, "errorText", "net::ERR_ABORTED"), "net::ERR_ABORTED") != 0)
        browser->current->load = PAGE_UNREACHABLE;
    return status == PAGE_FAILED ? PAGE_BAD_VALUE : status;
}

static enum page_status travel(struct browser *browser, int step)
{
    AUTO_JSON json_t *history = NULL;
    enum page_status status =
        browser_call(browser, browser->current, "Page.getNavigationHistory", NULL, &history);
    if (status || !browser->current)
        return status;
    size_t index = (size_t)(json_integer_at(history, "currentIndex", 0) + step);
    const json_t *entry = json_array_get(json_object_get(history, "entries"), index);
    if (!entry)
        return PAGE_NO_MATCH;
    reposts_begin_revisit(browser, browser->current, entry);
    return leave_by(browser, "Page.navigateToHistoryEntry",
                    json_pack("{sO}", "entryId", json_object_get(entry, "id")), NULL);
}

static enum page_status verb_back(struct page_request *request)
{
    return travel(request->browser, -1);
}

static enum page_status verb_forward(struct page_request *request)
{
    return travel(request->browser, 1);
}

static enum page_status verb_reload(struct page_request *request)
{
    reposts_begin_revisit(request->browser, request->browser->current, NULL);
    return leave_by(request->browser, "Page.reload", NULL, NULL);
}

/* A fork made during a long wait has a request that nobody is waiting for. */
static bool is_abandoned(const struct page_request *request)
{
    return poll(&(struct pollfd){.fd = request->connection, .events = POLLRDHUP}, 1, 0) > 0;
}

static enum page_status verb_wait(struct page_request *request)
{
    struct browser *browser = request->browser;
    if (!json_object_get(request->params, "selector"))
        return PAGE_OK;
    for (;;) {
        struct target target;
        enum page_status status = find_target(request, &target);
        if (status != PAGE_NO_MATCH && status != PAGE_FAILED)
            return status == PAGE_AMBIGUOUS ? PAGE_OK : status;
        status = is_abandoned(request) ? PAGE_TIMEOUT : pause_for(browser, browser->quiet_ms);
        if (status)
            return status;
    }
}

static const char *title_of(const json_t *targets, const struct tab *tab)
{
    size_t index;
    const json_t *target;
    json_array_foreach(json_object_get(targets, "targetInfos"), index, target) {
        if (strcmp(json_text_at(target, "targetId", ""), tab->frames[0].id) == 0)
            return json_text_at(target, "title", "");
    }
    return "";
}

static enum page_status verb_tabs(struct page_request *request)
{
    struct browser *browser = request->browser;
    AUTO_JSON json_t *targets = NULL;
    enum page_status status = browser_call(browser, NULL, "Target.getTargets", NULL, &targets);
    json_t *list = json_array();
    for (struct tab *tab = browser->tabs; tab < browser->tabs + PAGE_MAX_TABS; tab++) {
        if (!tab_is_open(tab) || tab->surveyed)
            continue;
        json_t *item = json_pack("{sIsb}", "tab", tab_number(browser, tab), "current",
                                 tab == browser->current);
        note_location(browser, tab->url, title_of(targets, tab), item);
        json_array_append_new(list, item);
    }
    json_object_set_new(request->result, "tabs", list);
    return status;
}

static enum page_status verb_tab(struct page_request *request)
{
    struct browser *browser = request->browser;
    int64_t number = json_integer_at(request->params, "tab", 0);
    if (number < 1 || number > PAGE_MAX_TABS || !tab_is_open(&browser->tabs[number - 1]) ||
        browser->tabs[number - 1].surveyed)
        return PAGE_NO_MATCH;
    struct tab *tab = &browser->tabs[number - 1];
    json_object_clear(browser->view);
    if (json_true_at(request->params, "close"))
        return tab_close(browser, tab);
    browser->current = tab;
    return browser_call(browser, NULL, "Target.activateTarget",
                        json_pack("{ss}", "targetId", tab->frames[0].id), NULL);
}

static enum page_status verb_dialog(struct page_request *request)
{
    struct browser *browser = request->browser;
    struct tab *tab = browser->dialog.tab;
    if (!tab)
        return PAGE_NO_MATCH;
    bool accept = strcmp(json_text_at(request->params, "action", ""), "accept") == 0;
    json_t *answer = json_pack("{sbss}", "accept", accept, "promptText",
                               json_text_at(request->params, "text", browser->dialog.suggestion));
    dialog_forget(browser);
    return browser_call(browser, tab, "Page.handleJavaScriptDialog", answer, NULL);
}

const struct verb navigation_verbs[] = {
    {"open", verb_open, LOADS},     {"back", verb_back, LOADS},    {"forward", verb_forward, LOADS},
    {"reload", verb_reload, LOADS}, {"wait", verb_wait, ACTS},     {"tabs", verb_tabs, OTHER},
    {"tab", verb_tab, OTHER},       {"dialog", verb_dialog, ACTS}, {0},
};
