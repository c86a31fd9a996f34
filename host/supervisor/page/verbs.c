#include "host/supervisor/page/verbs.h"

#include <string.h>

#include "base/units.h"
#include "host/supervisor/page/page.h"
#include "host/supervisor/page/survey.h"
#include "host/supervisor/person/person.h"

#define MAX_SCROLL 1000000
#define MAX_KEY_NAME 64

static int given(const json_t *params, const char *key)
{
    return json_object_get(params, key) != NULL;
}

static int count_targets(const json_t *params)
{
    return given(params, "handle") + given(params, "selector");
}

static int check_target(const json_t *params, struct error *err)
{
    return count_targets(params) == 1 ? 0 : error_set(err, "give either a handle or a selector");
}

static int check_pointer(const json_t *params, struct error *err)
{
    if (given(params, "x") != given(params, "y") || count_targets(params) + given(params, "x") != 1)
        return error_set(err, "give one of a handle, a selector, and a point (x and y)");
    return 0;
}

static int check_drag(const json_t *params, struct error *err)
{
    if (given(params, "to_x") != given(params, "to_y") ||
        given(params, "to") == given(params, "to_x"))
        return error_set(err, "give either an element or a point to drag to");
    return check_pointer(params, err);
}

static int check_open(const json_t *params, struct error *err)
{
    if (page_url_is_web(json_text_at(params, "url", "")))
        return 0;
    return error_set(err,
                     "the URL must start with http:// or https://, and be one line of at most %s",
                     units_show_size(PAGE_MAX_URL).text);
}

static int check_press(const json_t *params, struct error *err)
{
    if (strlen(json_text_at(params, "key", "")) <= MAX_KEY_NAME)
        return 0;
    return error_set(err, "that is no key; use 'type' for text");
}

static int check_scroll(const json_t *params, struct error *err)
{
    if (count_targets(params) > 1 || count_targets(params) + given(params, "direction") == 0)
        return error_set(err, "give a direction, an element, or both");
    return 0;
}

static int check_select(const json_t *params, struct error *err)
{
    if (given(params, "option") == given(params, "option_handle"))
        return error_set(err, "give either an option's text or its handle");
    return check_target(params, err);
}

static int check_fill(const json_t *params, struct error *err)
{
    if (given(params, "text") + given(params, "credential") + given(params, "from") != 1)
        return error_set(err, "give one of text, a credential, and a region to copy from");
    return check_target(params, err);
}

static int check_type(const json_t *params, struct error *err)
{
    if (given(params, "text") == given(params, "from"))
        return error_set(err, "give either text or a region to copy from");
    return check_target(params, err);
}

static int check_upload(const json_t *params, struct error *err)
{
    size_t count = json_array_size(json_object_get(params, "names"));
    if (given(params, "name") + (count > 0) + given(params, "from") != 1)
        return error_set(err, "give either the names of files or a download's handle");
    if (count > PAGE_MAX_UPLOAD_FILES)
        return error_set(err, "at most %d files go in one upload", PAGE_MAX_UPLOAD_FILES);
    return check_target(params, err);
}

const char *const page_buttons[] = {"left", "right", "middle", NULL};
static const char *const insertion_points[] = {"start", "caret", "end", NULL};
static const char *const directions[] = {"up", "down", "left", "right", "top", "bottom", NULL};
const char *const page_dialog_actions[] = {"accept", "dismiss", NULL};

/* clang-format off */
#define OPERATOR (METHOD_CONTROL | METHOD_GUEST)
#define ANYONE (OPERATOR | METHOD_AGENT)

/* The fields, if any, come last. Every verb also takes a timeout. */
#define METHOD_RUN_BY(run, name, sockets, ...) \
    .method = {PAGE_METHOD_PREFIX name, sockets, \
               (const struct field[]){__VA_ARGS__ __VA_OPT__(,) \
                                      {.key = "timeout", .kind = FIELD_DURATION}, {0}}, run}
#define METHOD(...) METHOD_RUN_BY(page_run_verb, __VA_ARGS__)
#define ARGUMENTS(required, ...) \
    .required_arguments = (required), .arguments = (const char *const[]){__VA_ARGS__, NULL}
#define FLAGS(...) .flags = (const struct page_flag[]){__VA_ARGS__, {0}}
#define TOOL(...) \
    .tool.offered = true, \
    .tool.params = (const struct page_tool_param[]){__VA_ARGS__ __VA_OPT__(,) {0}}

#define HANDLE(name) {.key = (name), .kind = FIELD_INTEGER, .min = 1, .max = PAGE_MAX_HANDLE}
#define SWITCH(name) {.key = (name), .kind = FIELD_BOOL}
#define CHOICE(name, list) {.key = (name), .kind = FIELD_CHOICE, .choices = (list)}
#define TEXT(name) {.key = (name), .kind = FIELD_TEXT}
#define REQUIRED_TEXT(name) {.key = (name), .kind = FIELD_TEXT, .required = true}

#define PART {.key = "part", .kind = FIELD_INTEGER, .min = 1, .max = PAGE_MAX_VIEW_PARTS}

#define TARGET HANDLE("handle"), TEXT("selector")
#define FLAG(flag, param, argument) {.name = (flag), .key = (param), .replaces = (argument)}
#define TARGET_FLAG FLAG("selector", "selector", "handle")
#define TOOL_TARGET \
    {"handle", "An element's number in page_view."}, \
    {"selector", "Instead of handle: CSS that matches one element. It costs budget, and may " \
                 "test only the whole of an attribute."}

#define PIXELS(name) {.key = (name), .kind = FIELD_INTEGER, .max = PAGE_MAX_SIDE - 1}
#define POINT PIXELS("x"), PIXELS("y")
#define POINT_FLAG {"at", NULL, "handle", "x", "y"}
#define TOOL_POINT \
    {"x", "Instead of an element: pixels from the screenshot's left."}, \
    {"y", "Pixels from its top."}

#define TOOL_TEXT {"text", "The text."}
#define TOOL_FROM {"from", "Instead of text: the handle of a masked region or of kept text."}
#define TOOL_TIMEOUT {"timeout", "Seconds; 30 by default."}

const struct page_verb page_verbs[] = {
    {METHOD("open", ANYONE, REQUIRED_TEXT("url")), .check = check_open,
     .help = "Load a page in the current tab",
     .usage = "URL", ARGUMENTS(1, "url"),
     TOOL({"url", "An http or https URL."}, TOOL_TIMEOUT)},

    {METHOD("back", ANYONE), .help = "Go back in the tab's history", TOOL()},

    {METHOD("forward", ANYONE), .help = "Go forward in the tab's history", TOOL()},

    {METHOD("reload", ANYONE), .help = "Load the page again", TOOL()},

    {METHOD("tabs", ANYONE), .outcome = OUTCOME_TABS, .passive = true,
     .help = "List the tabs",
     TOOL(), .tool.only_reads = true},

    {METHOD("tab", ANYONE,
            {.key = "tab", .kind = FIELD_INTEGER, .required = true, .min = 1, .max = PAGE_MAX_TABS},
            SWITCH("close")),
     .passive = true,
     .help = "Switch to a tab, or close it",
     .usage = "N [--close]", ARGUMENTS(1, "tab"),
     TOOL({"tab", "Its number in page_tabs."}, {"close", NULL})},

    {METHOD("wait", ANYONE, TEXT("selector")),
     .help = "Wait until something matches a selector, and the page has settled",
     .usage = "[--selector CSS]",
     TOOL({"selector", "CSS."}, TOOL_TIMEOUT), .tool.only_reads = true},

    {METHOD("view", ANYONE, PART, SWITCH("changed"), HANDLE("within"), SWITCH("controls"),
            SWITCH("boxes")),
     .outcome = OUTCOME_VIEW, .passive = true,
     .help = "Show the outline of the whole page, with each element's handle",
     .usage = "[--changed] [--within HANDLE] [--controls] [--boxes] [--part N]",
     TOOL({"changed", "Only what differs from the last view. Use it after an action."},
          {"within", "Only what lies in the element with this handle."},
          {"controls", "Only what can be acted on."},
          {"boxes", "Add each element's x, y, width and height."},
          {"part", "Of a long view; 1 by default."}), .tool.only_reads = true},

    {METHOD("screenshot", ANYONE, SWITCH("full")), .outcome = OUTCOME_PICTURE, .passive = true,
     .help = "Save a picture of the screen as a PNG",
     .usage = "FILE [--full]", ARGUMENTS(1, "file"),
     TOOL({"full", "The page from top to bottom."}), .tool.only_reads = true,
     .tool.description = "Take a picture of the screen. Masked regions are painted over and "
                         "labelled with their handles"},

    {METHOD("click", ANYONE, TARGET, POINT, CHOICE("button", page_buttons),
            {.key = "count", .kind = FIELD_INTEGER, .min = 1, .max = 3}),
     .check = check_pointer,
     .help = "Click an element or a point",
     .usage = "(HANDLE | --at X,Y) [--count 2] [--button right|middle]", ARGUMENTS(1, "handle"),
     FLAGS(TARGET_FLAG, POINT_FLAG),
     TOOL(TOOL_TARGET, TOOL_POINT, {"count", "2 for a double click."}, {"button", NULL})},

    {METHOD("drag", ANYONE, TARGET, POINT, HANDLE("to"), PIXELS("to_x"), PIXELS("to_y")),
     .check = check_drag,
     .help = "Drag an element to another, or to a point",
     .usage = "HANDLE --to (HANDLE | X,Y)", ARGUMENTS(1, "handle"),
     FLAGS(TARGET_FLAG, POINT_FLAG, {"to", "to", NULL, "to_x", "to_y"}),
     TOOL(TOOL_TARGET, {"to", "The handle of where to drop it."},
          {"to_x", "Instead of to: pixels from the screenshot's left."},
          {"to_y", "Pixels from its top."})},

    {METHOD("hover", ANYONE, TARGET, POINT), .check = check_pointer,
     .help = "Move the pointer to an element or a point",
     .usage = "(HANDLE | --at X,Y)", ARGUMENTS(1, "handle"), FLAGS(TARGET_FLAG, POINT_FLAG),
     TOOL(TOOL_TARGET, TOOL_POINT)},

    {METHOD("press", ANYONE, REQUIRED_TEXT("key")), .check = check_press,
     .help = "Press a key",
     .usage = "KEY", ARGUMENTS(1, "key"),
     TOOL({"key", "Such as a, Enter, Tab, Escape, ArrowDown or Control+a."})},

    {METHOD("scroll", ANYONE, TARGET,
            CHOICE("direction", directions),
            {.key = "amount", .kind = FIELD_INTEGER, .min = 1, .max = MAX_SCROLL}),
     .check = check_scroll,
     .help = "Scroll the page or an element, or scroll an element into view",
     .usage = "[HANDLE] [up|down|left|right|top|bottom [PIXELS]]",
     ARGUMENTS(0, "handle", "direction", "amount"), FLAGS(TARGET_FLAG),
     TOOL(TOOL_TARGET, {"direction", NULL}, {"amount", "Pixels; most of a screen by default."}),
     .tool.description = "Scroll the page or an element; or, with no direction, scroll an element "
                         "into view"},

    {METHOD("select", ANYONE, TARGET, TEXT("option"), HANDLE("option_handle")),
     .check = check_select,
     .help = "Choose an option in a list",
     .usage = "HANDLE (OPTION | --option HANDLE)", ARGUMENTS(2, "handle", "option"),
     FLAGS(TARGET_FLAG, FLAG("option", "option_handle", "option")),
     TOOL(TOOL_TARGET, {"option", "Its text or value."},
          {"option_handle", "Instead of option: a masked option's handle."})},

    {METHOD("type", ANYONE, TARGET, TEXT("text"), HANDLE("from"), CHOICE("at", insertion_points)),
     .check = check_type,
     .help = "Add text to a field's value",
     .usage = "HANDLE (TEXT | --from REGION) [--at start|caret|end]",
     ARGUMENTS(2, "handle", "text"), FLAGS(TARGET_FLAG, FLAG("from", "from", "text")),
     TOOL(TOOL_TARGET, TOOL_TEXT, TOOL_FROM, {"at", "The end by default."})},

    {METHOD("fill", ANYONE, TARGET, TEXT("text"), TEXT("credential"), HANDLE("from")),
     .check = check_fill,
     .help = "Replace a field's value. A date is 2027-03-03, and a time 14:30",
     .usage = "HANDLE (TEXT | --credential NAME | --from REGION)", ARGUMENTS(2, "handle", "text"),
     FLAGS(TARGET_FLAG, FLAG("credential", "credential", "text"), FLAG("from", "from", "text")),
     TOOL(TOOL_TARGET, TOOL_TEXT, {"credential", "Instead of text: a secret."},
          TOOL_FROM)},

    {METHOD("keep", ANYONE, TARGET), .check = check_target,
     .outcome = OUTCOME_HANDLE, .passive = true,
     .help = "Get a handle to a copy of a region's text, which outlasts the page",
     .usage = "HANDLE", ARGUMENTS(1, "handle"), FLAGS(TARGET_FLAG),
     TOOL(TOOL_TARGET), .tool.only_reads = true},

    {METHOD("dialog", ANYONE,
            {.key = "action", .kind = FIELD_CHOICE, .required = true,
             .choices = page_dialog_actions},
            TEXT("text")),
     .help = "Answer the open alert, confirm or prompt dialog",
     .usage = "accept [TEXT] | dismiss", ARGUMENTS(1, "action", "text"),
     TOOL({"action", NULL}, TOOL_TEXT)},

    {METHOD("upload", ANYONE, TARGET, TEXT("name"), {.key = "names", .kind = FIELD_TEXT_LIST},
            HANDLE("from")),
     .check = check_upload, .sends_file = true,
     .help = "Give files to a file input",
     .usage = "HANDLE (NAME... | --from DOWNLOAD)", ARGUMENTS(2, "handle", "names"),
     FLAGS(TARGET_FLAG, FLAG("from", "from", "names")),
     TOOL(TOOL_TARGET, {"name", "Which file."}, {"names", "Instead of name: several files."},
          {"from", "Instead of name: the handle of a download's content."})},

    {METHOD("downloads", ANYONE), .outcome = OUTCOME_DOWNLOADS, .passive = true,
     .help = "List the downloads",
     TOOL(), .tool.only_reads = true},

    {METHOD_RUN_BY(show_run, "show", ANYONE,
                   {.key = "handles", .kind = FIELD_LIST, .required = true}),
     .check = show_check,
     .help = "Put regions' text before the person who watches",
     .usage = "HANDLE...", ARGUMENTS(1, "handles"),
     TOOL({"handles", "Of masked regions, other elements or kept text."}), .tool.only_reads = true,
     .tool.description = "Put masked text before the user. You do not see it"},

    /* The session may go idle while it waits. */
    {METHOD_RUN_BY(handoff_run, "handoff", ANYONE | METHOD_JOB, TEXT("reason")),
     .check = handoff_check,
     .help = "Wait until a person has taken over in `carrel watch`, and handed back",
     .usage = "[REASON]", ARGUMENTS(0, "reason"),
     TOOL({"reason", "What they should do."}, {"timeout", "Seconds for them to come; 600 by default."}),
     .tool.description = "Ask the user to take over the browser, as for a code, a CAPTCHA or a "
                         "payment, and wait until they hand back"},

    {METHOD_RUN_BY(page_run_warm, "warm", OPERATOR), .passive = true},

    {METHOD_RUN_BY(survey_run, "survey", OPERATOR, TEXT("url"), HANDLE("handle"), PART,
                   {.key = "step", .kind = FIELD_CHOICE, .required = true, .choices = survey_steps},
                   {.key = "avoid", .kind = FIELD_TEXT_LIST}),
     .check = survey_check, .passive = true},

    {.method.name = NULL},
};
/* clang-format on */

const struct page_verb *page_verb_find(const char *method)
{
    for (const struct page_verb *verb = page_verbs; verb->method.name; verb++) {
        if (strcmp(verb->method.name, method) == 0)
            return verb;
    }
    return NULL;
}

const struct field *page_verb_field(const struct page_verb *verb, const char *key)
{
    for (const struct field *field = verb->method.params; field->key; field++) {
        if (strcmp(field->key, key) == 0)
            return field;
    }
    return NULL;
}
