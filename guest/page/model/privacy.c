#include "guest/page/model/privacy.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "guest/page/model/gather.h"
#include "guest/page/model/tabs.h"

#define MAX_PRIVATE_TEXTS 256 /* the latest */
#define SHORTEST_PRIVATE 4    /* bytes; any less is all over a page */
#define HIDDEN_LINE "<" PAGE_PRIVATE_LABEL ">"

static bool is_separator(uint32_t code)
{
    if (code < 0x80)
        return !isalnum((int)code);
    return code <= 0xbf || (code >= 0x2000 && code <= 0x206f) || code == 0x3000;
}

/* Appends the text's core: what is left when a page has changed its case and its separators. */
static void add_core(struct buffer *core, const char *text)
{
    uint32_t code = 0;
    for (size_t left = strlen(text), width; left > 0; text += width, left -= width) {
        width = utf8_decode(text, left, &code);
        if (width == 1 && !is_separator(code))
            buffer_append(core, &(char){(char)tolower((int)code)}, 1);
        else if (width > 1 && !is_separator(code))
            buffer_append(core, text, width);
        width = MAX(width, 1);
    }
}

/* The cores of a text as it is and as a URL, with a space between them. */
static void add_readings(struct buffer *cores, const char *text)
{
    AUTO_BUFFER struct buffer decoded = {0};
    add_core(cores, text);
    if (!strchr(text, '%'))
        return;
    for (; *text; text++) {
        char byte = *text;
        if (byte == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
            byte = (char)strtoul((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        }
        buffer_append(&decoded, &byte, byte != '\0');
    }
    buffer_append(cores, " ", 1);
    add_core(cores, buffer_text(&decoded));
}

static const uint8_t *search(const struct buffer *cores, size_t from, const json_t *private)
{
    return from >= cores->length ? NULL
                                 : memmem(cores->data + from, cores->length - from,
                                          json_string_value(private), json_string_length(private));
}

static void remember(struct browser *browser, const char *text)
{
    struct privacy *privacy = &browser->privacy;
    AUTO_BUFFER struct buffer core = {0};
    add_core(&core, text);
    AUTO_JSON json_t *private = json_string(buffer_text(&core));
    if (core.length < SHORTEST_PRIVATE || json_list_has(privacy->texts, private))
        return;
    if (!privacy->texts)
        privacy->texts = json_array();
    if (json_array_size(privacy->texts) == MAX_PRIVATE_TEXTS)
        json_array_remove(privacy->texts, 0);
    json_array_append(privacy->texts, private);
}

enum page_status privacy_announce(struct browser *browser)
{
    struct tab *tab = browser->current;
    browser->privacy.announced = true;
    for (struct frame *frame = tab->frames; frame < tab->frames + MAX_FRAMES; frame++) {
        if (frame->world.id[0] && frame->world.is_older)
            return PAGE_FAILED;
        world_send(browser, (struct place){tab, frame}, "beginPrivacy");
    }
    /* Input takes another way into the page, and must not arrive first. */
    enum page_status status = world_call(browser, main_place(tab), "beginPrivacy", NULL, NULL);
    return status == PAGE_FAILED ? PAGE_OK : status;
}

void privacy_add(struct browser *browser, const char *typed)
{
    if (browser->privacy.typing.length > PAGE_MAX_TYPED_TEXT)
        privacy_end_text(browser);
    browser->privacy.has_typed = true;
    buffer_format(&browser->privacy.typing, "%s", typed);
}

void privacy_erase(struct browser *browser)
{
    struct buffer *typing = &browser->privacy.typing;
    if (typing->length > 0)
        typing->length = text_fit(buffer_text(typing), typing->length - 1);
}

void privacy_end_text(struct browser *browser)
{
    remember(browser, buffer_text(&browser->privacy.typing));
    buffer_free(&browser->privacy.typing);
}

void privacy_note_guess(struct browser *browser, const char *text)
{
    json_t *texts = browser->privacy.texts;
    AUTO_BUFFER struct buffer cores = {0};
    if (texts)
        add_readings(&cores, text);
    for (size_t i = json_array_size(texts); i-- > 0;) {
        if (search(&cores, 0, json_array_get(texts, i)))
            json_array_remove(texts, i);
    }
}

bool privacy_is_in(const struct browser *browser, const char *text)
{
    const json_t *texts = browser->privacy.texts;
    AUTO_BUFFER struct buffer cores = {0};
    if (texts)
        add_readings(&cores, text);
    for (size_t i = 0; i < json_array_size(texts); i++) {
        if (search(&cores, 0, json_array_get(texts, i)))
            return true;
    }
    return false;
}

/* For each of `pieces`, which are read as one text, whether it has part of a private one. Free it.
 */
static bool *find_pieces(const struct browser *browser, const json_t *pieces)
{
    size_t count = json_array_size(pieces);
    AUTO_BUFFER struct buffer core = {0};
    AUTO_FREE size_t *ends = alloc_zeroed(count + 1, sizeof(*ends));
    for (size_t i = 0; i < count; i++) {
        const char *piece = json_string_value(json_array_get(pieces, i));
        add_core(&core, piece ? piece : "");
        ends[i + 1] = core.length;
    }
    AUTO_FREE uint8_t *is_private = alloc_zeroed(core.length + 1, 1);
    size_t index;
    const json_t *private;
    json_array_foreach(browser->privacy.texts, index, private) {
        size_t length = json_string_length(private);
        size_t from = 0;
        for (const uint8_t *at; (at = search(&core, from, private));) {
            from = (size_t)(at - core.data) + length;
            memset(is_private + from - length, 1, length);
        }
    }
    bool *found = alloc_zeroed(count + 1, sizeof(*found));
    for (size_t i = 0; i < count; i++) {
        const char *piece = json_string_value(json_array_get(pieces, i));
        found[i] = memchr(is_private + ends[i], 1, ends[i + 1] - ends[i]) ||
                   (piece && strchr(piece, '%') && privacy_is_in(browser, piece));
    }
    return found;
}

/* What a field came to hold may differ from the keys that were pressed. */
static enum page_status take_report(struct browser *browser, struct place place)
{
    AUTO_JSON json_t *report = NULL;
    enum page_status status = world_call(browser, place, "reportPrivacy", NULL, &report);
    browser->privacy.has_focus |= json_true_at(report, "hasFocus");
    size_t index;
    const json_t *value;
    json_array_foreach(json_object_get(report, "values"), index, value)
        remember(browser, json_is_string(value) ? json_string_value(value) : "");
    return status;
}

static enum page_status mark_document(struct browser *browser, struct place place)
{
    AUTO_JSON json_t *listed = NULL;
    enum page_status status = gather_prepare(browser, place);
    if (status || (status = world_call(browser, place, "listTexts", NULL, &listed)))
        return status;
    const json_t *texts = json_object_get(listed, "texts");
    AUTO_FREE bool *found = find_pieces(browser, texts);
    json_t *indices = json_array();
    for (size_t i = 0; i < json_array_size(texts); i++) {
        if (found[i])
            json_array_append_new(indices, json_integer((json_int_t)i));
    }
    return world_call(browser, place, "markPrivate", json_pack("{so}", "indices", indices), NULL);
}

/* A document that has gone meanwhile is passed over. */
static enum page_status in_each_document(struct browser *browser,
                                         enum page_status (*visit)(struct browser *, struct place))
{
    struct tab *tab = browser->current;
    enum page_status status = tab ? gather_flush(browser, tab) : PAGE_CRASHED;
    for (size_t i = 0; !status && i < MAX_FRAMES; i++) {
        if (tab->frames[i].world.id[0])
            status = visit(browser, (struct place){tab, &tab->frames[i]});
        status = status == PAGE_FAILED ? PAGE_OK : status;
    }
    return status;
}

enum page_status privacy_mark(struct browser *browser)
{
    struct privacy *privacy = &browser->privacy;
    privacy->has_focus = false;
    if (!privacy->announced && !privacy->has_typed)
        return PAGE_OK;
    enum page_status status = in_each_document(browser, take_report);
    privacy->announced &= status != PAGE_OK;
    if (status || json_array_size(privacy->texts) == 0)
        return status;
    return in_each_document(browser, mark_document);
}

void privacy_hide_nodes(const struct browser *browser, json_t *nodes)
{
    if (json_array_size(browser->privacy.texts) == 0)
        return;
    size_t index;
    json_t *node;
    AUTO_JSON json_t *texts = json_array();
    json_array_foreach(nodes, index, node)
        json_array_append_new(texts, json_string(json_text_at(node, "text", "")));
    AUTO_FREE bool *found = find_pieces(browser, texts);
    json_array_foreach(nodes, index, node) {
        /* Any other value is a field's, which the script has seen to. */
        if (strcmp(json_text_at(node, "role", ""), "link") == 0 &&
            privacy_is_in(browser, json_text_at(node, "value", "")))
            json_object_del(node, "value");
        if (!found[index])
            continue;
        json_object_del(node, "text");
        json_object_set_new(node, "masked", json_string(PAGE_PRIVATE_LABEL));
    }
}

static json_t *without_private_lines(const struct browser *browser, const char *text)
{
    AUTO_JSON json_t *lines = json_array();
    for (const char *end = text; *end; text = end + 1) {
        end = strchrnul(text, '\n');
        json_array_append_new(lines, json_stringn(text, (size_t)(end - text)));
    }
    AUTO_FREE bool *found = find_pieces(browser, lines);
    AUTO_BUFFER struct buffer kept = {0};
    for (size_t i = 0; i < json_array_size(lines); i++)
        buffer_format(&kept, "%s%s", i ? "\n" : "",
                      found[i] ? HIDDEN_LINE : json_string_value(json_array_get(lines, i)));
    return json_string(buffer_text(&kept));
}

void privacy_hide_lines(const struct browser *browser, json_t *items)
{
    size_t index;
    json_t *item;
    json_array_foreach(items, index, item) {
        const char *text = json_text_at(item, "text", NULL);
        if (text && privacy_is_in(browser, text))
            json_object_set_new(item, "text", without_private_lines(browser, text));
    }
}
