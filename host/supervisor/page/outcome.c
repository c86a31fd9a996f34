#include "host/supervisor/page/outcome.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "host/supervisor/page/typed.h"

#define MAX_TEXT (8 * KIB)
#define MAX_HTTP_STATUS 999
#define PNG_SIGNATURE "iVBORw0KGgo" /* in base64 */

struct writer {
    const struct wording *wording;
    const struct origin_rules *rules; /* of the origin that the guest says the text is from */
    bool sealed, open;
    bool malformed;
    double bits;
    int64_t last_handle;
};

json_t *outcome_bare(enum page_status status)
{
    return json_pack("{ss}", "status", page_status_names[status]);
}

/* The length of Elias's gamma code for `number` + 1. */
static void charge_number(struct writer *writer, uint64_t number)
{
    writer->bits += 2 * (63 - __builtin_clzll(number + 1)) + 1;
}

static int64_t bounded(struct writer *writer, const json_t *from, const char *key, int64_t min,
                       int64_t max)
{
    int64_t number = json_integer_at(from, key, min - 1);
    writer->malformed |= number < min || number > max;
    return writer->malformed ? min : number;
}

static void copy_number(struct writer *writer, json_t *to, const json_t *from, const char *key,
                        int64_t min, int64_t max)
{
    int64_t number = bounded(writer, from, key, min, max);
    charge_number(writer, (uint64_t)(number - min));
    json_object_set_new(to, key, json_integer(number));
}

/* An honest guest counts upward, so the next handle in turn costs one bit. */
static void copy_handle(struct writer *writer, json_t *to, const json_t *from)
{
    int64_t handle = bounded(writer, from, "handle", 1, PAGE_MAX_HANDLE);
    int64_t jump = handle - writer->last_handle - 1;
    charge_number(writer, (uint64_t)(jump < 0 ? -2 * jump - 1 : 2 * jump));
    writer->last_handle = handle;
    json_object_set_new(to, "handle", json_integer(handle));
}

static json_t *known_word(struct writer *writer, const json_t *said, const char *const *words)
{
    int index = page_word_index(words, json_string_value(said));
    size_t count = 0;
    while (words[count])
        count++;
    writer->malformed |= index < 0;
    writer->bits += log2((double)count);
    return json_string(words[MAX(index, 0)]);
}

static void copy_word(struct writer *writer, json_t *to, const json_t *from, const char *key,
                      const char *const *words)
{
    json_object_set_new(to, key, known_word(writer, json_object_get(from, key), words));
}

static const json_t *list_at(struct writer *writer, const json_t *from, const char *key,
                             size_t most)
{
    const json_t *list = json_object_get(from, key);
    writer->malformed |= !json_is_array(list) || json_array_size(list) > most;
    return writer->malformed ? NULL : list;
}

/* The planner's own text is spared, or it could test its guesses by typing them. */
static bool repeats_code(const struct wording *wording, const char *text)
{
    const char *code = wording->code.text;
    for (const char *at = text; *code && (at = strstr(at, code)); at++) {
        if ((at > text && isdigit((unsigned char)at[-1])) ||
            isdigit((unsigned char)at[strlen(code)]))
            continue;
        AUTO_BUFFER struct buffer own = {0};
        return !typed_account_for(wording->typed, text, &own) &&
               !typed_has_url(wording->typed, text);
    }
    return false;
}

/* The functions from here to copy_shown() are never reached when sealed. */

typedef json_t *word_filter(const struct wording *wording, const struct origin_rules *rules,
                            const char *text);

/* False if the guest sent text that may not be shown. */
static bool copy_text(struct writer *writer, json_t *to, const json_t *from, const char *key,
                      word_filter *filter)
{
    const json_t *text = json_object_get(from, key);
    writer->malformed |= text && (!json_is_string(text) || json_string_length(text) > MAX_TEXT);
    if (!text || writer->malformed)
        return true;
    const char *said = json_string_value(text);
    if (repeats_code(writer->wording, said))
        return false;
    json_t *shown = writer->open ? json_string(said) : filter(writer->wording, writer->rules, said);
    return json_object_set_new(to, key, shown) == 0;
}

/* `otherwise`, which may be NULL, serves if the guest gave no label. */
static void copy_label(struct writer *writer, json_t *to, const json_t *from, const char *otherwise)
{
    const char *label = json_text_at(from, "masked", otherwise);
    if (label && !policy_has_label(writer->wording->policy, label))
        label = PAGE_DEFAULT_LABEL;
    if (label)
        json_object_set_new(to, "masked", json_string(label));
}

static const struct origin_rules *rules_of(const struct writer *writer, const json_t *from,
                                           const struct origin_rules *otherwise)
{
    const char *origin = json_text_at(from, "origin", NULL);
    return origin ? policy_rules_for(writer->wording->policy, origin) : otherwise;
}

static void copy_details(struct writer *writer, json_t *to, const json_t *from)
{
    static const char *const range_keys[] = {"min", "max", "step", "max_length"};
    const struct origin_rules *of_page = writer->rules;
    writer->rules = rules_of(writer, from, of_page);
    bool named = copy_text(writer, to, from, "text", wording_of_text);
    copy_label(writer, to, from, named ? NULL : PAGE_DEFAULT_LABEL);
    if (!copy_text(writer, to, from, "value", wording_of_value))
        copy_label(writer, to, from, "value");
    writer->rules = of_page;
    for (size_t i = 0; i < COUNT_OF(range_keys); i++) {
        const json_t *number = json_object_get(from, range_keys[i]);
        if (json_is_number(number))
            json_object_set_new(to, range_keys[i], json_deep_copy(number));
    }
    int box[4];
    if (json_unpack(json_object_get(from, "box"), "[iiii!]", box, box + 1, box + 2, box + 3) == 0)
        json_object_set_new(to, "box", json_pack("[iiii]", box[0], box[1], box[2], box[3]));
    const json_t *states = json_object_get(from, "states");
    if (json_array_size(states) == 0)
        return;
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(states) && page_states[i]; i++)
        json_array_append_new(list, known_word(writer, json_array_get(states, i), page_states));
    json_object_set_new(to, "states", list);
}

/* A dialog's message, a title, a URL or a download's name: text, a label and a handle, or some of
 * those. */
static json_t *copy_shown(struct writer *writer, const json_t *from, word_filter *filter,
                          const char *label)
{
    json_t *to = json_object();
    if (writer->sealed || json_object_get(from, "handle"))
        copy_handle(writer, to, from);
    if (!writer->sealed)
        copy_label(writer, to, from, copy_text(writer, to, from, "text", filter) ? NULL : label);
    return to;
}

/* The origin is given as the spec has it: a stranger may choose what a star stands for. */
static void copy_location(struct writer *writer, json_t *to, const json_t *from)
{
    const json_t *url = json_object_get(from, "url");
    const json_t *title = json_object_get(from, "title");
    if (writer->sealed)
        return;
    writer->rules = rules_of(writer, from, NULL);
    if (writer->rules)
        json_object_set_new(to, "origin", json_string(writer->rules->origin));
    if (url)
        json_object_set_new(to, "url", copy_shown(writer, url, wording_of_url, "url"));
    if (title)
        json_object_set_new(to, "title", copy_shown(writer, title, wording_of_text, "title"));
}

static json_t *children_of(json_t *parent)
{
    if (!json_object_get(parent, "children"))
        json_object_set_new(parent, "children", json_array());
    return json_object_get(parent, "children");
}

/* The guest's flat list becomes a tree. */
static json_t *copy_nodes(struct writer *writer, const json_t *nodes)
{
    json_t *top = json_array();
    json_t *parents[PAGE_MAX_VIEW_DEPTH + 1];
    int64_t open_count = 0;
    for (size_t i = 0; i < json_array_size(nodes) && !writer->malformed; i++) {
        const json_t *from = json_array_get(nodes, i);
        bool is_text = strcmp(json_text_at(from, "role", ""), "text") == 0;
        if (is_text && writer->sealed)
            continue;
        int64_t depth = bounded(writer, from, "depth", 0, MIN(open_count, PAGE_MAX_VIEW_DEPTH));
        /* One bit says that another node follows, and then how many elements close before it. */
        writer->bits += 1;
        charge_number(writer, (uint64_t)(open_count - depth));
        json_t *node = json_object();
        copy_word(writer, node, from, "role", page_roles);
        if (!is_text)
            copy_handle(writer, node, from);
        if (!writer->sealed)
            copy_details(writer, node, from);
        if (is_text && !json_object_get(node, "text"))
            json_object_set_new(node, "text", json_string(PHRASE_MASK));
        json_array_append_new(depth ? children_of(parents[depth - 1]) : top, node);
        parents[depth] = node;
        open_count = depth + 1;
    }
    writer->bits += 1;
    return top;
}

static void copy_list(struct writer *writer, json_t *to, const json_t *from, const char *key,
                      size_t most, void (*copy)(struct writer *, json_t *, const json_t *))
{
    const json_t *items = list_at(writer, from, key, most);
    json_t *list = json_array();
    charge_number(writer, json_array_size(items));
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_object();
        copy(writer, item, json_array_get(items, i));
        json_array_append_new(list, item);
    }
    json_object_set_new(to, key, list);
}

static void copy_view(struct writer *writer, json_t *to, const json_t *from, int64_t part)
{
    if (!writer->sealed)
        copy_number(writer, to, from, "tab", 1, PAGE_MAX_TABS);
    copy_location(writer, to, from);
    json_object_set_new(to, "part", json_integer(part));
    copy_number(writer, to, from, "parts", 1, PAGE_MAX_VIEW_PARTS);
    json_object_set_new(to, "nodes",
                        copy_nodes(writer, list_at(writer, from, "nodes", PAGE_MAX_VIEW_NODES)));
    writer->bits += 1;
    if (json_object_get(from, "gone"))
        copy_list(writer, to, from, "gone", PAGE_MAX_VIEW_NODES, copy_handle);
}

static void copy_tab(struct writer *writer, json_t *to, const json_t *from)
{
    copy_number(writer, to, from, "tab", 1, PAGE_MAX_TABS);
    json_object_set_new(to, "current", json_boolean(json_true_at(from, "current")));
    writer->bits += 1;
    copy_location(writer, to, from);
}

static void copy_download(struct writer *writer, json_t *to, const json_t *from)
{
    copy_number(writer, to, from, "number", 1, PAGE_MAX_DOWNLOADS);
    copy_word(writer, to, from, "state", page_download_states);
    json_object_set_new(
        to, "name", copy_shown(writer, json_object_get(from, "name"), wording_of_text, "download"));
    if (!writer->sealed)
        copy_number(writer, to, from, "bytes", 0, PAGE_MAX_HANDLE);
    writer->bits += 1;
    if (json_object_get(from, "handle"))
        copy_handle(writer, to, from);
}

json_t *outcome_picture(const struct page_reply *reply, const char *signature)
{
    static const char base64[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
    if (reply->blob_count != 1)
        return NULL;
    const char *text = buffer_text(reply->blobs);
    bool is_picture = strncmp(text, signature, strlen(signature)) == 0 &&
                      strspn(text, base64) == reply->blobs->length;
    return is_picture ? json_string(text) : NULL;
}

static void copy_screenshot(struct writer *writer, json_t *to, const struct page_reply *reply)
{
    writer->malformed |=
        writer->sealed || json_object_set_new(to, "png", outcome_picture(reply, PNG_SIGNATURE));
}

static void copy_success(struct writer *writer, json_t *to, enum outcome_kind kind, int64_t part,
                         const struct page_reply *reply)
{
    const json_t *from = reply->result;
    if (kind == OUTCOME_VIEW)
        copy_view(writer, to, from, part);
    else if (kind == OUTCOME_TABS)
        copy_list(writer, to, from, "tabs", PAGE_MAX_TABS, copy_tab);
    else if (kind == OUTCOME_DOWNLOADS)
        copy_list(writer, to, from, "downloads", PAGE_MAX_DOWNLOADS, copy_download);
    else if (kind == OUTCOME_PICTURE)
        copy_screenshot(writer, to, reply);
    else if (kind == OUTCOME_HANDLE)
        copy_handle(writer, to, from);
    else if (!writer->sealed && json_object_get(from, "tab"))
        copy_number(writer, to, from, "tab", 1, PAGE_MAX_TABS);
    if (!writer->sealed && json_true_at(from, "blocked"))
        json_object_set_new(to, "blocked", json_true());
}

json_t *outcome_write(enum disclosure disclosure, const struct wording *wording,
                      enum outcome_kind kind, int64_t part, const struct page_reply *reply,
                      double *bits)
{
    struct writer writer = {.wording = wording,
                            .sealed = disclosure == DISCLOSURE_SEALED,
                            .open = disclosure == DISCLOSURE_OPEN};
    AUTO_JSON json_t *outcome = outcome_bare(reply->status);
    if (reply->status == PAGE_OK) {
        copy_success(&writer, outcome, kind, part, reply);
    } else if (reply->status == PAGE_DIALOG) {
        const json_t *from = json_object_get(reply->result, "dialog");
        writer.rules = rules_of(&writer, from, NULL);
        json_t *dialog = copy_shown(&writer, from, wording_of_text, "dialog");
        copy_word(&writer, dialog, from, "kind", page_dialog_kinds);
        json_object_set_new(outcome, "dialog", dialog);
    } else if (reply->status == PAGE_HTTP_ERROR && !writer.sealed) {
        copy_number(&writer, outcome, reply->result, "http_status", 0, MAX_HTTP_STATUS);
    }
    *bits = writer.bits;
    return writer.malformed ? NULL : json_incref(outcome);
}

json_t *outcome_target(const struct wording *wording, const struct page_reply *reply)
{
    const json_t *target = json_object_get(reply->result, "target");
    int role = page_word_index(page_roles, json_text_at(target, "role", NULL));
    const char *text = json_text_at(target, "text", "");
    const struct origin_rules *rules =
        policy_rules_for(wording->policy, json_text_at(target, "origin", ""));
    /* The log holds neither a page's free text nor what the planner typed. */
    struct origin_rules phrases_only = rules ? *rules : (struct origin_rules){0};
    phrases_only.shows_free_text = false;
    json_t *name =
        strlen(text) > MAX_TEXT || repeats_code(wording, text)
            ? NULL
            : wording_of_text(&(struct wording){.policy = wording->policy}, &phrases_only, text);
    return json_pack("{ss* so*}", "role", role < 0 ? NULL : page_roles[role], "name", name);
}
