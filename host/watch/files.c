#include "host/watch/files.h"

#include <string.h>

static const uint8_t index_html[] = {
#include "index.html.inc"
};
static const uint8_t style_css[] = {
#include "style.css.inc"
};
static const uint8_t main_js[] = {
#include "main.js.inc"
};
static const uint8_t connection_js[] = {
#include "connection.js.inc"
};
static const uint8_t dom_js[] = {
#include "dom.js.inc"
};
static const uint8_t input_js[] = {
#include "input.js.inc"
};
static const uint8_t outline_js[] = {
#include "outline.js.inc"
};
static const uint8_t screen_js[] = {
#include "screen.js.inc"
};
static const uint8_t timeline_js[] = {
#include "timeline.js.inc"
};
static const uint8_t tree_js[] = {
#include "tree.js.inc"
};

static const struct watch_file files[] = {
    {"", "text/html", index_html, sizeof(index_html)},
    {"style.css", "text/css", style_css, sizeof(style_css)},
    {"main.js", "text/javascript", main_js, sizeof(main_js)},
    {"connection.js", "text/javascript", connection_js, sizeof(connection_js)},
    {"dom.js", "text/javascript", dom_js, sizeof(dom_js)},
    {"input.js", "text/javascript", input_js, sizeof(input_js)},
    {"outline.js", "text/javascript", outline_js, sizeof(outline_js)},
    {"screen.js", "text/javascript", screen_js, sizeof(screen_js)},
    {"timeline.js", "text/javascript", timeline_js, sizeof(timeline_js)},
    {"tree.js", "text/javascript", tree_js, sizeof(tree_js)},
};

const struct watch_file *watch_file_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (strcmp(files[i].name, name) == 0)
            return &files[i];
    }
    return NULL;
}
