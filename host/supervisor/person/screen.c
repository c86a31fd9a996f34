/* The picture is asked for in turn with the planner's verbs, and changes nothing in the page. */
#include "base/clock.h"
#include "base/text.h"
#include "host/supervisor/page/outcome.h"
#include "host/supervisor/person/state.h"

#define SCREEN_MS 2000
#define JPEG_SIGNATURE "/9j/"

/* Null unless the guest sent a string. */
static json_t *text_at(const json_t *from, const char *key)
{
    const char *text = json_text_at(from, key, NULL);
    return text ? json_stringn(text, text_fit(text, PAGE_MAX_URL)) : json_null();
}

static json_t *tabs_of(const json_t *result)
{
    const json_t *said = json_object_get(result, "tabs");
    json_t *tabs = json_array();
    for (size_t i = 0; i < MIN(json_array_size(said), PAGE_MAX_TABS); i++) {
        const json_t *tab = json_array_get(said, i);
        json_array_append_new(
            tabs, json_pack("{sI sb so}", "tab", (json_int_t)json_integer_at(tab, "tab", 0),
                            "current", json_true_at(tab, "current"), "url", text_at(tab, "url")));
    }
    return tabs;
}

static json_t *dialog_of(const json_t *result)
{
    const json_t *dialog = json_object_get(result, "open_dialog");
    int kind = page_word_index(page_dialog_kinds, json_text_at(dialog, "kind", NULL));
    return kind < 0 ? NULL
                    : json_pack("{ss so}", "kind", page_dialog_kinds[kind], "message",
                                text_at(dialog, "message"));
}

json_t *screen_describe(struct viewport viewport, const struct page_reply *reply)
{
    return json_pack("{ss si si so so* so*}", "status", page_status_names[reply->status], "width",
                     (int)viewport.width, "height", (int)viewport.height, "tabs",
                     tabs_of(reply->result), "dialog", dialog_of(reply->result), "jpeg",
                     outcome_picture(reply, JPEG_SIGNATURE));
}

static void on_screen(void *context, struct page_reply *reply)
{
    struct request *request = context;
    request_reply(request, screen_describe(request->session->tree->spec.browser.viewport, reply));
}

static void withdraw(void *context)
{
    const struct request *request = context;
    link_withdraw(request->session->page, request);
}

void screen_run(struct request *request)
{
    struct session *session = request->session;
    if (session->state != SESSION_RUNNING || life_is_busy(session)) {
        request_reply(request, outcome_bare(PAGE_UNAVAILABLE));
        return;
    }
    request_on_hang_up(request, withdraw, request);
    json_t *order =
        json_pack("{ss sI}", "verb", "screen", "timeout_ms", (json_int_t)clock_scaled(SCREEN_MS));
    link_submit(session->page, &(struct page_order){.request = order,
                                                    .max_blobs = 1,
                                                    .max_blob_size = PAGE_MAX_SCREENSHOT,
                                                    .asker = request,
                                                    .done = on_screen,
                                                    .context = request});
}
