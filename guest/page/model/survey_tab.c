#include "guest/page/model/survey_tab.h"

#include <string.h>

#include "guest/page/model/tabs.h"
#include "guest/page/transport/cdp.h"

#define MAX_DIALOGS 16

/* These would write where the browser does not ask us first. That includes whatever a frame
 * sends as it goes, since its session ends with it, and the requests that we hold are let go. */
static const char quiet_channels[] =
    "WebSocket.prototype.send = () => {};"
    "Navigator.prototype.sendBeacon = () => true;"
    "for (const name of ['SharedWorker', 'WebSocketStream', 'WebTransport', 'fetchLater'])"
    "  delete self[name];"
    "{"
    "  const reads = (method) => /^(GET|HEAD|OPTIONS)$/i.test(method);"
    "  const {fetch} = self, {open, send} = XMLHttpRequest.prototype, writing = new WeakSet();"
    "  self.fetch = (what, how) => reads(how?.method ?? what?.method ?? 'GET')"
    "    ? fetch(what, how) : Promise.reject(new TypeError('Failed to fetch'));"
    "  XMLHttpRequest.prototype.open = function (method, ...rest) {"
    "    writing[reads(method) ? 'delete' : 'add'](this);"
    "    open.call(this, method, ...rest);"
    "  };"
    "  XMLHttpRequest.prototype.send = function (body) {"
    "    if (writing.has(this)) open.call(this, 'GET', 'about:invalid');"
    "    send.call(this, body);"
    "  };"
    "}"
    "if (self.ServiceWorkerContainer) {"
    "  ServiceWorkerContainer.prototype.register = () => new Promise(() => {});"
    "  ServiceWorker.prototype.postMessage = () => {};"
    "}";

static struct tab *survey_tab(struct browser *browser)
{
    struct tab *tab = tab_of_session(browser, browser->survey.session);
    return tab && tab->surveyed ? tab : NULL;
}

void survey_adopt(struct browser *browser, struct tab *tab, const char *opener)
{
    tab->surveyed = browser->survey.opening && !*opener;
    if (tab->surveyed) {
        id_copy(browser->survey.session, tab->session);
        browser->survey.opening = false;
    }
    for (size_t i = 0; *opener && i < PAGE_MAX_TABS; i++)
        tab->surveyed |=
            browser->tabs[i].surveyed && !strcmp(browser->tabs[i].frames[0].id, opener);
}

void survey_guard(struct browser *browser, const struct tab *tab, const char *session)
{
    if (!tab->surveyed)
        return;
    cdp_send(&browser->pipe, session, "Fetch.enable", NULL);
    cdp_send(&browser->pipe, session, "Network.setBypassServiceWorker",
             json_pack("{sb}", "bypass", true));
    cdp_send(&browser->pipe, session, "Page.addScriptToEvaluateOnNewDocument",
             json_pack("{ss}", "source", quiet_channels));
}

static enum page_status open_tab(struct browser *browser)
{
    size_t open = 0;
    for (size_t i = 0; i < PAGE_MAX_TABS; i++)
        open += tab_is_open(&browser->tabs[i]);
    if (open == PAGE_MAX_TABS)
        return PAGE_TOO_LONG;
    browser->survey.opening = true;
    enum page_status status = browser_call(browser, NULL, "Target.createTarget",
                                           json_pack("{ss}", "url", "about:blank"), NULL);
    while (!status && !(survey_tab(browser) && survey_tab(browser)->frames[0].world.id[0]))
        status = cdp_wait(&browser->pipe, browser->pipe.deadline_ns);
    browser->survey.opening = false;
    return status;
}

enum page_status survey_enter(struct browser *browser, json_t *avoided)
{
    struct survey *survey = &browser->survey;
    id_copy(survey->planners_session, browser->current ? browser->current->session : "");
    if (avoided) {
        json_decref(survey->avoided);
        survey->avoided = json_incref(avoided);
    }
    if (!survey->dialogs)
        survey->dialogs = json_array();
    enum page_status status = survey_tab(browser) ? PAGE_OK : open_tab(browser);
    if (!status)
        browser->current = survey_tab(browser);
    return status;
}

static void close_tabs(struct browser *browser, const struct tab *kept)
{
    for (struct tab *tab = browser->tabs; tab < browser->tabs + PAGE_MAX_TABS; tab++) {
        if (tab->surveyed && tab != kept)
            tab_close(browser, tab);
    }
}

void survey_leave(struct browser *browser)
{
    close_tabs(browser, survey_tab(browser));
    browser->current = tab_of_session(browser, browser->survey.planners_session);
}

/* A page may send a beacon as it goes, and nobody would be asked once the tab has closed. */
void survey_end(struct browser *browser)
{
    struct tab *tab = survey_tab(browser);
    enum page_status status = tab ? browser_call(browser, tab, "Page.navigate",
                                                 json_pack("{ss}", "url", "about:blank"), NULL)
                                  : PAGE_FAILED;
    while (!status && tab->surveyed && (tab->loading || strcmp(tab->url, "about:blank") != 0))
        status = cdp_wait(&browser->pipe, browser->pipe.deadline_ns);
    close_tabs(browser, NULL);
}

static bool is_avoided(const struct survey *survey, const char *url)
{
    const char *authority = strstr(url, "://");
    const char *path = authority ? strchr(authority + strlen("://"), '/') : NULL;
    for (size_t i = 0; path && i < json_array_size(survey->avoided); i++) {
        const char *word = json_string_value(json_array_get(survey->avoided, i));
        if (word && strcasestr(path, word))
            return true;
    }
    return false;
}

static void answer_with_nothing(struct browser *browser, struct source from, const json_t *params)
{
    cdp_send(&browser->pipe, from.session, "Fetch.fulfillRequest",
             json_pack("{ss si s[{ssss}] ss}", "requestId", json_text_at(params, "requestId", ""),
                       "responseCode", 200, "responseHeaders", "name", "Content-Type", "value",
                       "text/html", "body", ""));
}

void survey_on_request(struct browser *browser, struct source from, const json_t *params)
{
    static const char *const reads[] = {"GET", "HEAD", "OPTIONS", NULL};
    /* An icon or a script may well be named for deleting. */
    static const char *const assets[] = {"Stylesheet", "Script", "Font", "Image", NULL};
    if (browser->survey.answers_itself) {
        answer_with_nothing(browser, from, params);
        return;
    }
    const json_t *request = json_object_get(params, "request");
    bool allowed = page_word_index(reads, json_text_at(request, "method", "")) >= 0 &&
                   (page_word_index(assets, json_text_at(params, "resourceType", "")) >= 0 ||
                    !is_avoided(&browser->survey, json_text_at(request, "url", "")));
    /* With any other reason, an error page would take the place of this one. */
    cdp_send(&browser->pipe, from.session, allowed ? "Fetch.continueRequest" : "Fetch.failRequest",
             json_pack("{ssss*}", "requestId", json_text_at(params, "requestId", ""), "errorReason",
                       allowed ? NULL : "Aborted"));
}

void survey_on_dialog(struct browser *browser, struct tab *tab, const json_t *params)
{
    bool leaves = strcmp(json_text_at(params, "type", ""), "beforeunload") == 0;
    if (!leaves && json_array_size(browser->survey.dialogs) < MAX_DIALOGS)
        json_array_append(browser->survey.dialogs, json_object_get(params, "message"));
    browser_send(browser, tab, "Page.handleJavaScriptDialog", json_pack("{sb}", "accept", leaves));
}
