/* A person's screen, mouse and keyboard. None of these waits for the page to settle, gives out a
 * handle, or masks anything. */
#include "guest/page/verbs/person.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "guest/page/model/privacy.h"
#include "guest/page/model/tabs.h"
#include "guest/page/verbs/input.h"

#define JPEG_QUALITY 75

/* As every verb says of a browser that is not running. */
static enum page_status verb_ping(struct page_request *request)
{
    return request->browser->current ? PAGE_OK : PAGE_CRASHED;
}

static json_t *fitted(const char *text)
{
    return json_stringn(text, text_fit(text, PAGE_MAX_URL));
}

static void describe_surroundings(const struct browser *browser, json_t *result)
{
    json_t *tabs = json_array();
    for (const struct tab *tab = browser->tabs; tab < browser->tabs + PAGE_MAX_TABS; tab++) {
        if (tab_is_open(tab) && !tab->surveyed)
            json_array_append_new(tabs,
                                  json_pack("{sIsbso}", "tab", tab_number(browser, tab), "current",
                                            tab == browser->current, "url", fitted(tab->url)));
    }
    json_object_set_new(result, "tabs", tabs);
    if (browser->dialog.tab)
        json_object_set_new(result, "open_dialog",
                            json_pack("{ssso}", "kind", browser->dialog.kind, "message",
                                      fitted(browser->dialog.message)));
}

/* Watching starts no browser, and its short deadline does not make a page count as hung. */
static enum page_status verb_screen(struct page_request *request)
{
    struct browser *browser = request->browser;
    struct tab *tab = browser->current;
    enum page_status status = tab ? request_begin(request) : PAGE_CRASHED;
    if (status)
        return status;
    bool was_hung = tab->hung;
    AUTO_JSON json_t *capture = NULL;
    status = browser_call(
        browser, tab, "Page.captureScreenshot",
        json_pack("{sssisb}", "format", "jpeg", "quality", JPEG_QUALITY, "optimizeForSpeed", true),
        &capture);
    tab->hung &= was_hung;
    describe_surroundings(browser, request->result);
    return status ? status : request_send_picture(request, json_object_get(capture, "data"));
}

static enum page_status use_mouse(struct browser *browser, const char *type, const json_t *params)
{
    bool is_click = strcmp(type, "mousePressed") == 0 || strcmp(type, "mouseReleased") == 0;
    json_t *event = json_pack("{sssIsIsssIsIsI}", "type", type, "x",
                              (json_int_t)json_integer_at(params, "x", 0), "y",
                              (json_int_t)json_integer_at(params, "y", 0), "button",
                              json_text_at(params, "button", is_click ? "left" : "none"),
                              "clickCount", (json_int_t)json_integer_at(params, "count", is_click),
                              "deltaX", (json_int_t)json_integer_at(params, "dx", 0), "deltaY",
                              (json_int_t)json_integer_at(params, "dy", 0));
    return browser_call(browser, browser->current, "Input.dispatchMouseEvent", event, NULL);
}

static enum page_status use_key(struct browser *browser, const char *chord)
{
    uint32_t code;
    const char *key = strncmp(chord, "Shift+", strlen("Shift+")) ? chord : strchr(chord, '+') + 1;
    if (*key && utf8_decode(key, strlen(key), &code) == strlen(key))
        privacy_add(browser, key);
    else if (strcmp(key, "Backspace") == 0)
        privacy_erase(browser);
    else if (strcmp(key, "Space") != 0)
        privacy_end_text(browser);
    return input_press(browser, browser->current, chord);
}

static enum page_status verb_input(struct page_request *request)
{
    struct browser *browser = request->browser;
    const char *kind = json_text_at(request->params, "kind", "");
    const char *text = json_text_at(request->params, "text", "");
    if (strcmp(kind, "move") == 0)
        return use_mouse(browser, "mouseMoved", request->params);
    if (strcmp(kind, "wheel") == 0)
        return use_mouse(browser, "mouseWheel", request->params);

    json_object_clear(browser->view);
    browser->person_acts_until_ns = clock_monotonic_ns() + browser->busy_ms * NS_PER_MS;
    if (strcmp(kind, "up") == 0)
        return use_mouse(browser, "mouseReleased", request->params);
    enum page_status status = privacy_announce(browser);
    if (status || !browser->current)
        return status ? status : PAGE_CRASHED;
    if (strcmp(kind, "key") == 0)
        return use_key(browser, json_text_at(request->params, "key", ""));
    if (strcmp(kind, "text") == 0) {
        privacy_add(browser, text);
        return input_insert(browser, browser->current, text);
    }
    privacy_end_text(browser);
    return use_mouse(browser, "mousePressed", request->params);
}

/* A page that draws a field's text elsewhere would show what is left of it after an edit. */
static bool edits_private_field(const struct page_request *request)
{
    static const char *const harmless[] = {"Enter", "Escape", "Tab", "Shift+Tab"};
    const char *key = json_text_at(request->params, "key", NULL);
    for (size_t i = 0; key && i < COUNT_OF(harmless); i++) {
        if (strcasecmp(key, harmless[i]) == 0)
            return false;
    }
    return key && request->browser->privacy.has_focus;
}

enum page_status person_prepare_verb(const struct page_request *request, const struct verb *verb)
{
    static const char *const written[] = {"text", "url", "option"};
    struct browser *browser = request->browser;
    bool by_person = json_true_at(request->params, "by_person");
    if (verb->run == verb_input)
        return PAGE_OK;
    privacy_end_text(browser);
    browser->person_acts_until_ns = 0;
    bool reads_page = !by_person && (verb->kind == READS || verb->kind == ACTS);
    enum page_status status = reads_page && !browser->dialog.tab ? privacy_mark(browser) : PAGE_OK;
    for (size_t i = 0; i < COUNT_OF(written); i++) {
        const char *text = json_text_at(request->params, written[i], NULL);
        if (text && by_person)
            privacy_add(browser, text);
        else if (text)
            privacy_note_guess(browser, text);
        privacy_end_text(browser);
    }
    if (status == PAGE_TIMEOUT)
        return status;
    return reads_page && edits_private_field(request) ? PAGE_DISABLED : PAGE_OK;
}

const struct verb person_verbs[] = {
    {"ping", verb_ping, STARTS},
    {"screen", verb_screen, STARTS},
    {"input", verb_input, OTHER},
    {0},
};
