#include "guest/page/model/storage.h"

#include <string.h>

#include "base/alloc.h"
#include "guest/page/model/survey_tab.h"
#include "guest/page/transport/cdp.h"

/* JSON.stringify() escapes a NUL and half a surrogate pair, which would not survive the pipe. */
static const char reader[] =
    "() => localStorage.length === 0 ? '' : JSON.stringify(Array.from(localStorage, (_, index) =>"
    "  Storage.prototype.key.call(localStorage, index)).map((key) =>"
    "  [key, Storage.prototype.getItem.call(localStorage, key)]))";
static const char writer[] =
    "(text) => {"
    "  const items = JSON.parse(text);"
    "  localStorage.clear();"
    "  for (const [key, value] of items) Storage.prototype.setItem.call(localStorage, key, value);"
    "  return '';"
    "}";

/* A frame of another site than the tab's has storage of its own, which no top page can reach. */
static bool shares_top_site(const struct tab *tab, const json_t *frame)
{
    const char *site = json_text_at(frame, "domainAndRegistry", "");
    const char *authority = strstr(tab->url, "://");
    if (!json_object_get(frame, "parentId"))
        return true;
    AUTO_FREE char *host =
        authority ? alloc_format("%.*s", (int)strcspn(authority + 3, ":/"), authority + 3) : NULL;
    return host && strlen(host) >= strlen(site) &&
           strcmp(host + strlen(host) - strlen(site), site) == 0;
}

void storage_note_document(struct browser *browser, const struct tab *tab, const json_t *frame)
{
    const char *origin = json_text_at(frame, "securityOrigin", "");
    if (!page_url_is_web(origin) || !shares_top_site(tab, frame))
        return;
    if (!browser->origins)
        browser->origins = json_object();
    json_t *origins = browser->origins;
    json_object_del(origins, origin);
    if (json_object_size(origins) == PAGE_MAX_LOGIN_ITEMS)
        json_object_del(origins, json_object_iter_key(json_object_iter(origins)));
    json_object_set_new(origins, origin, json_true());
}

enum page_status storage_begin(struct browser *browser)
{
    browser->survey.answers_itself = true;
    return survey_enter(browser, NULL);
}

void storage_end(struct browser *browser)
{
    survey_end(browser);
    survey_leave(browser);
    browser->survey.answers_itself = false;
}

static enum page_status load(struct browser *browser, struct tab *tab, const char *origin)
{
    AUTO_JSON json_t *result = NULL;
    enum page_status status =
        browser_call(browser, tab, "Page.navigate",
                     json_pack("{so}", "url", json_sprintf("%s/", origin)), &result);
    if (!status && json_object_get(result, "errorText"))
        return PAGE_WRONG_ORIGIN;
    while (!status && tab->surveyed && !tab->crashed && tab->loading)
        status = cdp_wait(&browser->pipe, browser->pipe.deadline_ns);
    return status;
}

/* Calls `function` with `argument`, which may be NULL, and appends the string that it returns. */
static enum page_status run_in(struct browser *browser, const char *origin, const char *function,
                               const char *argument, struct buffer *out)
{
    struct tab *tab = browser->current;
    enum page_status status = tab && tab->surveyed ? load(browser, tab, origin) : PAGE_CRASHED;
    if (status)
        return status;
    AUTO_JSON json_t *arguments = json_pack("[ss?]", origin, argument);
    AUTO_BUFFER struct buffer source = {0};
    buffer_format(&source, "(([origin, text]) => origin === self.origin && (%s)(text))(", function);
    json_append(&source, arguments);
    buffer_format(&source, ")");
    AUTO_JSON json_t *reply = NULL;
    if ((status = browser_call(browser, tab, "Runtime.evaluate",
                               json_pack("{ss}", "expression", buffer_text(&source)), &reply)))
        return status;
    const json_t *value = json_object_get(json_object_get(reply, "result"), "value");
    if (json_object_get(reply, "exceptionDetails") || !json_is_string(value))
        return json_is_false(value) ? PAGE_WRONG_ORIGIN : PAGE_FAILED;
    buffer_append(out, json_string_value(value), json_string_length(value));
    return PAGE_OK;
}

enum page_status storage_read(struct browser *browser, const char *origin, struct buffer *text)
{
    return run_in(browser, origin, reader, NULL, text);
}

enum page_status storage_replace(struct browser *browser, const char *origin, const char *text)
{
    AUTO_BUFFER struct buffer nothing = {0};
    return run_in(browser, origin, writer, text, &nothing);
}
