#include "guest/page/model/notes.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "guest/page/model/privacy.h"
#include "guest/page/model/verdicts.h"

#define MAX_SHOWN 2000
#define MAX_KEPT_TEXTS 256

static int64_t note_add(struct browser *browser, const char *text)
{
    /* One byte past the limit is kept, so that reading the note reports too_long. */
    AUTO_FREE char *kept = alloc_format("%.*s", (int)PAGE_MAX_REGION_TEXT + 1, text);
    for (size_t i = 0; i < MIN(browser->note_count, MAX_NOTES); i++) {
        if (strcmp(browser->notes[i].text, kept) == 0)
            return browser->notes[i].handle;
    }
    struct note *note = &browser->notes[browser->note_count++ % MAX_NOTES];
    free(note->text);
    *note = (struct note){.handle = browser->next_handle++, .text = alloc_text(kept)};
    return note->handle;
}

json_t *note_describe(struct browser *browser, const char *label, const char *text)
{
    json_int_t handle = note_add(browser, text);
    if (privacy_is_in(browser, text))
        return json_pack("{sssI}", "masked", PAGE_PRIVATE_LABEL, "handle", handle);
    if (browser->masking)
        return json_pack("{sssI}", "masked", label, "handle", handle);
    return json_pack("{ss%sI}", "text", text, text_fit(text, MAX_SHOWN), "handle", handle);
}

/* Equal texts get different handles, or a planner could compare masked texts. */
int64_t note_keep(struct browser *browser, const struct buffer *text)
{
    if (!browser->kept)
        browser->kept = json_array();
    if (json_array_size(browser->kept) == MAX_KEPT_TEXTS)
        json_array_remove(browser->kept, 0);
    json_array_append_new(browser->kept,
                          json_pack("{sIso}", "handle", (json_int_t)browser->next_handle, "text",
                                    json_from_bytes(text->data, text->length)));
    return browser->next_handle++;
}

const char *note_text(const struct browser *browser, int64_t handle)
{
    for (size_t i = 0; i < json_array_size(browser->kept); i++) {
        const json_t *kept = json_array_get(browser->kept, i);
        if (json_integer_at(kept, "handle", 0) == handle)
            return json_text_at(kept, "text", "");
    }
    for (size_t i = 0; i < MIN(browser->note_count, MAX_NOTES); i++) {
        if (browser->notes[i].handle == handle)
            return browser->notes[i].text;
    }
    return NULL;
}

void note_show_phrase(json_t *note, json_t *phrase)
{
    if (json_object_set(note, "text", phrase) == 0)
        json_object_del(note, "masked");
}

/* With one space for each run of white space, as a phrase has it. */
static char *on_one_line(const char *text)
{
    AUTO_FREE char *copy = alloc_text(text);
    AUTO_BUFFER struct buffer line = {0};
    for (char *rest = copy, *word; (word = strtok_r(rest, " \t\r\n", &rest));)
        buffer_format(&line, "%s%s", line.length ? " " : "", word);
    return alloc_text(buffer_text(&line));
}

json_t *note_dialog(struct browser *browser)
{
    const struct dialog *dialog = &browser->dialog;
    const char *url = dialog->url ? dialog->url : "";
    json_t *shown = note_describe(browser, "dialog", dialog->message);
    json_object_set_new(shown, "kind", json_string(dialog->kind));
    if (!browser->masking || privacy_is_in(browser, dialog->message))
        return shown;
    AUTO_FREE char *line = on_one_line(dialog->message);
    AUTO_JSON json_t *verdict = verdict_fetch(browser, url, PAGE_PLACE_DIALOG, line);
    if (verdict && strcmp(json_text_at(verdict, "reach", ""), "control") != 0) {
        note_show_phrase(shown, json_object_get(verdict, "text"));
        json_object_set_new(shown, "origin", origin_of_url(url));
    }
    return shown;
}

/* The browser gives a URL with no path a slash. */
static bool was_opened(const struct browser *browser, const char *url)
{
    size_t length = strlen(url);
    return json_object_get(browser->opened_urls, url) ||
           (length > 0 && url[length - 1] == '/' &&
            json_object_getn(browser->opened_urls, url, length - 1));
}

/* A link or a redirect chooses the path and query, even on a trusted origin. So a URL shows only
 * when the planner wrote it. */
void note_location(struct browser *browser, const char *url, const char *title, json_t *out)
{
    bool own = was_opened(browser, url);
    if (own && browser->masking) {
        /* The planner that opened it may be that of the session which made a snapshot. */
        AUTO_JSON json_t *verdict = verdict_fetch(browser, url, PAGE_PLACE_URL, url);
        own = verdict != NULL;
    }
    own |= strcmp(url, "about:blank") == 0;
    json_object_set_new(out, "url",
                        own ? json_pack("{ss}", "text", url) : note_describe(browser, "url", url));
    if (*title)
        json_object_set_new(out, "title", note_describe(browser, "title", title));
    json_object_set_new(out, "origin", origin_of_url(url));
}
