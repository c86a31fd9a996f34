/* `page` and `reveal`. */
#include <ctype.h>
#include <fcntl.h>
#include <resolv.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "guest/page/messages.h"
#include "host/cli/client.h"
#include "host/cli/commands/page_print.h"
#include "host/supervisor/page/params.h"

const char *page_verb_at(size_t index)
{
    for (const struct page_verb *verb = page_verbs; verb->method.name; verb++) {
        if (verb->help && index-- == 0)
            return page_verb_name(verb);
    }
    return NULL;
}

static const struct page_verb *find_verb(const char *name, struct error *err)
{
    const struct page_verb *nearest = page_verbs;
    for (const struct page_verb *verb = page_verbs; verb->method.name; verb++) {
        if (verb->help && text_distance(name, page_verb_name(verb)) <
                              text_distance(name, page_verb_name(nearest)))
            nearest = verb;
    }
    if (strcasecmp(name, page_verb_name(nearest)) == 0)
        return nearest;
    error_set(err, "unknown verb '%.64s'; did you mean '%s'?", name, page_verb_name(nearest));
    return NULL;
}

static int refuse_usage(const struct page_verb *verb, struct error *err)
{
    return error_set(err, "usage: carrel page ID %s %s", page_verb_name(verb),
                     verb->usage ? verb->usage : "");
}

/* A FIELD_LIST is one of handles. */
static json_t *value_of(const struct field *field, const char *word, struct error *err)
{
    bool is_handle = field->kind == FIELD_LIST;
    uint64_t number;
    if (field->kind == FIELD_BOOL)
        return json_true();
    if (field->kind != FIELD_INTEGER && !is_handle)
        return cli_text(word, err);
    if (units_parse_count(word, is_handle ? 1 : (uint64_t)field->min,
                          is_handle ? PAGE_MAX_HANDLE : (uint64_t)field->max, &number, err) == 0)
        return json_integer((json_int_t)number);
    error_wrap(err, "%s", field->key);
    return NULL;
}

static int set_param(const struct page_verb *verb, json_t *params, const char *key,
                     const char *word, struct error *err)
{
    const struct field *field = page_verb_field(verb, key);
    if (!field)
        return refuse_usage(verb, err);
    if (field->kind != FIELD_TEXT_LIST && field->kind != FIELD_LIST)
        return json_object_set_new(params, key, value_of(field, word, err));
    if (!json_object_get(params, key))
        json_object_set_new(params, key, json_array());
    return json_array_append_new(json_object_get(params, key), value_of(field, word, err));
}

static int set_point(const struct page_verb *verb, json_t *params, const struct page_flag *flag,
                     const char *word, struct error *err)
{
    const char *comma = strchr(word, ',');
    if (!comma)
        return error_set(err, "--%s takes X,Y, such as 640,400", flag->name);
    AUTO_FREE char *across = alloc_format("%.*s", (int)(comma - word), word);
    return set_param(verb, params, flag->x, across, err) ||
           set_param(verb, params, flag->y, comma + 1, err);
}

static int read_flag(const struct page_verb *verb, json_t *params, const char *name,
                     const char *word, struct error *err)
{
    for (const struct page_flag *flag = verb->flags; flag && flag->name; flag++) {
        if (strcmp(flag->name, name) != 0)
            continue;
        return flag->x && (!flag->key || strchr(word, ','))
                   ? set_point(verb, params, flag, word, err)
                   : set_param(verb, params, flag->key, word, err);
    }
    return set_param(verb, params, name, word, err);
}

static int read_flags(const struct invocation *call, const struct page_verb *verb, json_t *params,
                      struct error *err)
{
    for (const struct flag *flag = call->command->flags; flag->name; flag++) {
        const char *word = flag_value(call, flag->name);
        if (word && strcmp(flag->name, "json") != 0 &&
            read_flag(verb, params, flag->name, word, err))
            return -1;
    }
    return 0;
}

static bool is_replaced(const struct invocation *call, const struct page_verb *verb,
                        const char *key)
{
    for (const struct page_flag *flag = verb->flags; flag && flag->name; flag++) {
        if (flag->replaces && strcmp(flag->replaces, key) == 0 && flag_given(call, flag->name))
            return true;
    }
    return false;
}

static int read_arguments(const struct invocation *call, const struct page_verb *verb,
                          json_t *params, struct error *err)
{
    const char *const *word = call->arguments + 2;
    for (size_t i = 0; verb->arguments && verb->arguments[i]; i++) {
        const char *key = verb->arguments[i];
        bool optional = i >= verb->required_arguments;
        if (is_replaced(call, verb, key) || (optional && !*word) ||
            (optional && strcmp(key, "handle") == 0 && !isdigit((unsigned char)**word)))
            continue;
        if (!*word)
            return refuse_usage(verb, err);
        /* A screenshot's file is no parameter: this command writes it. */
        do {
            if (strcmp(key, "file") != 0 && set_param(verb, params, key, *word, err))
                return -1;
        } while (*++word && json_is_array(json_object_get(params, key)));
    }
    return *word ? refuse_usage(verb, err) : 0;
}

static int save_picture(const char *path, json_t *outcome, struct error *err)
{
    const char *base64 = json_text_at(outcome, "png", "");
    size_t room = strlen(base64) + 1;
    AUTO_FREE uint8_t *png = alloc_zeroed(room, 1);
    int length = b64_pton(base64, png, room);
    if (length < 0)
        return error_set(err, "the guest's screenshot is not valid base64");
    json_object_del(outcome, "png");
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0 || fd_write_all(file, png, (size_t)length))
        return error_errno(err, "cannot write '%s'", path);
    return 0;
}

/* An action that opens a dialog or starts a download has been done. A view has not. */
static bool succeeded(const struct page_verb *verb, const json_t *outcome)
{
    int status = page_word_index(page_status_names, json_text_at(outcome, "status", NULL));
    bool reads = verb->outcome == OUTCOME_VIEW || verb->outcome == OUTCOME_PICTURE;
    return status == PAGE_OK || (!reads && (status == PAGE_DIALOG || status == PAGE_DOWNLOAD));
}

static int run_page(struct invocation *call, struct error *err)
{
    const struct page_verb *verb = find_verb(call->arguments[1], err);
    AUTO_JSON json_t *params = json_object();
    if (!verb || read_flags(call, verb, params, err) || read_arguments(call, verb, params, err) ||
        fields_check(params, "", verb->method.params, err) || params_check(verb, params, err))
        return CLI_BAD_USAGE;
    AUTO_JSON json_t *outcome =
        client_call(&call->store, call->arguments[0], verb->method.name, json_incref(params), err);
    if (!outcome ||
        (json_object_get(outcome, "png") && save_picture(call->arguments[2], outcome, err)))
        return CLI_FAILED;
    if (flag_given(call, "json"))
        print_json(outcome);
    else
        print_page_outcome(outcome);
    return succeeded(verb, outcome) ? 0 : 1;
}

static int run_reveal(struct invocation *call, struct error *err)
{
    uint64_t handle;
    if (units_parse_count(call->arguments[1], 1, PAGE_MAX_HANDLE, &handle, err))
        return cli_bad_usage(err, "handle: %s", err->text);
    AUTO_JSON json_t *outcome = client_call(&call->store, call->arguments[0], "reveal",
                                            json_pack("{sI}", "handle", (json_int_t)handle), err);
    const char *text = json_text_at(outcome, "text", NULL);
    if (!outcome)
        return CLI_FAILED;
    if (flag_given(call, "json")) {
        print_json(outcome);
        return text ? 0 : 1;
    }
    if (!text)
        return error_set(err, "cannot read region %s: %s", call->arguments[1],
                         json_text_at(outcome, "status", ""));
    print_text(text, strlen(text));
    putchar('\n');
    return 0;
}

/* Each sets the verb's parameter of the same name, unless the verb's row says otherwise. */
static const struct flag page_flags[] = {
    {"selector", "CSS", "the one element that this matches, in place of HANDLE"},
    {"at", "WHERE", "click, hover, drag: a point X,Y of the screenshot; type: start, caret or end"},
    {"count", "N", "click: 2 for a double click"},
    {"button", "left|right|middle", "click: the mouse's button"},
    {"to", "TARGET", "drag: a handle, or a point X,Y"},
    {"credential", "NAME", "fill: a credential of the spec"},
    {"from", "REGION", "fill, type, upload: a region or a download, if the spec sets copy_masked"},
    {"option", "HANDLE", "select: an option whose text is masked"},
    {"changed", NULL, "view: only what differs from the last view"},
    {"within", "HANDLE", "view: only what lies in that element"},
    {"controls", NULL, "view: only what can be acted on"},
    {"boxes", NULL, "view: with each element's x, y, width and height"},
    {"part", "N", "view: a later part of a long view"},
    {"full", NULL, "screenshot: the page from top to bottom"},
    {"close", NULL, "tab: close it"},
    {"timeout", "DURATION", "how long to wait (default: 30s; handoff: 10m)"},
    {"json", NULL, "print the outcome as the agent socket gives it"},
    {0},
};

const struct command page_commands[] = {
    {.name = "page",
     .usage = "ID VERB [ARGUMENT]...",
     .summary = "Use a session's browser, with untrusted text masked",
     .details = "An action prints its status, and exits 0 for ok, dialog and download.",
     .flags = page_flags,
     .min_arguments = 2,
     .max_arguments = CLI_ANY,
     .run = run_page},
    {.name = "reveal",
     .usage = "ID HANDLE",
     .summary = "Print the text of a masked region, for a person to read",
     .details = "The text is untrusted. Never give it to the planner.",
     .flags = json_flag,
     .min_arguments = 2,
     .max_arguments = 2,
     .run = run_reveal},
    {0},
};
