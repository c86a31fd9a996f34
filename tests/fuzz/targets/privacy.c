/* What a person types, a planner's guess, and then a page's texts. No text that is left may hold
 * what was typed.
 *
 * Covers: guest/page/model/privacy.c */
#include <string.h>

#include "base/alloc.h"
#include "guest/page/model/privacy.h"
#include "tests/fuzz/fuzz.h"

static json_t *take_text(struct input *input)
{
    struct input piece = take_piece(input);
    return json_from_bytes(piece.data, piece.length);
}

void fuzz_one(struct input input)
{
    AUTO_FREE struct browser *browser = NEW(struct browser);
    AUTO_JSON json_t *typed = take_text(&input);
    AUTO_JSON json_t *guess = take_text(&input);
    privacy_add(browser, json_string_value(typed));
    for (uint8_t erased = take_byte(&input) % 4; erased > 0; erased--)
        privacy_erase(browser);
    privacy_end_text(browser);
    privacy_note_guess(browser, json_string_value(guess));
    CHECK(!privacy_is_in(browser, json_string_value(guess)));

    AUTO_JSON json_t *nodes = json_array();
    while (input.length > 0)
        json_array_append_new(nodes,
                              json_pack("{ssso}", "role", "link", "text", take_text(&input)));
    AUTO_JSON json_t *items = json_deep_copy(nodes);
    privacy_hide_nodes(browser, nodes);
    privacy_hide_lines(browser, items);
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        CHECK(!privacy_is_in(browser, json_text_at(json_array_get(nodes, i), "text", "")));
        CHECK(json_text_at(json_array_get(items, i), "text", NULL));
    }
    json_decref(browser->privacy.texts);
}
