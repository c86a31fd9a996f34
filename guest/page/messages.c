#include "guest/page/messages.h"

#include <string.h>

const char *const page_status_names[] = {
    [PAGE_OK] = "ok",
    [PAGE_DIALOG] = "dialog",
    [PAGE_DOWNLOAD] = "download",
    [PAGE_STALE] = "stale",
    [PAGE_NO_MATCH] = "no_match",
    [PAGE_AMBIGUOUS] = "ambiguous",
    [PAGE_HIDDEN] = "hidden",
    [PAGE_OBSCURED] = "obscured",
    [PAGE_DISABLED] = "disabled",
    [PAGE_WRONG_ELEMENT] = "wrong_element",
    [PAGE_WRONG_ORIGIN] = "wrong_origin",
    [PAGE_BAD_VALUE] = "bad_value",
    [PAGE_TOO_LONG] = "too_long",
    [PAGE_HTTP_ERROR] = "http_error",
    [PAGE_UNREACHABLE] = "unreachable",
    [PAGE_TIMEOUT] = "timeout",
    [PAGE_CRASHED] = "crashed",
    [PAGE_WOULD_REPOST] = "would_repost",
    [PAGE_NO_SANDBOX] = "no_sandbox",
    [PAGE_NO_EFFECT] = "no_effect",
    [PAGE_FAILED] = "failed",
    [PAGE_BLOCKED] = "blocked",
    [PAGE_BLOCKED_WRITE] = "blocked_write",
    [PAGE_UNAVAILABLE] = "unavailable",
    [PAGE_OVER_BUDGET] = "over_budget",
    [PAGE_DECLINED] = "declined",
    [PAGE_LEFT] = "left",
    [PAGE_STATUS_COUNT] = NULL,
};

/* clang-format off */
const char *const page_roles[] = {
    "text", "region", "group", "heading", "paragraph", "list", "listitem", "image", "frame",
    "table", "row", "cell", "columnheader",
    "banner", "navigation", "main", "complementary", "contentinfo", "article", "form", "dialog",
    "alert", "status", "progressbar", "menu", "tablist", "tabpanel", "tree",
    "link", "button", "checkbox", "radio", "switch", "tab", "menuitem", "treeitem", "clickable",
    "textbox", "password", "spinbutton", "slider", "date", "time", "datetime", "month", "week",
    "color", "file", "combobox", "listbox", "option", NULL,
};

const char *const page_states[] = {
    "checked", "mixed", "selected", "pressed", "expanded", "collapsed", "disabled", "readonly",
    "required", "invalid", "focused", "scrollable", "draggable", "covered", "abridged", "continued", NULL,
};

const char *const page_own_labels[] = {
    PAGE_DEFAULT_LABEL, "page", "frame", "image", "canvas", "media", "value", "title", "url",
    "dialog", "download", PAGE_PRIVATE_LABEL, NULL,
};
/* clang-format on */

const char *const page_dialog_kinds[] = {"alert", "confirm", "prompt", "beforeunload", NULL};
const char *const page_download_states[] = {"running", "done", "failed", NULL};

int page_word_index(const char *const *words, const char *word)
{
    for (int i = 0; word && words[i]; i++) {
        if (strcmp(words[i], word) == 0)
            return i;
    }
    return -1;
}

bool page_url_is_web(const char *url)
{
    for (const char *at = url; *at; at++) {
        if ((unsigned char)*at < ' ')
            return false;
    }
    return strlen(url) <= PAGE_MAX_URL && (strncasecmp(url, "http://", strlen("http://")) == 0 ||
                                           strncasecmp(url, "https://", strlen("https://")) == 0);
}

size_t page_devtools_next(const struct buffer *input, size_t *searched)
{
    size_t rest = input->length - *searched;
    const uint8_t *end = rest ? memchr(input->data + *searched, 0, rest) : NULL;
    *searched = end ? 0 : input->length;
    return end ? (size_t)(end - input->data) + 1 : 0;
}
