/* Keeps what a person has typed from the planner, under any disclosure.
 *
 * The fields that they typed in are hidden whatever those hold: see script/privacy.js. A site may
 * also repeat the text, so it is looked for in all that the planner reads, by its letters and
 * digits alone. The search is made here, so that no other origin's renderer is sent the text. */
#pragma once

#include "guest/page/model/browser.h"

/* Before the person's input: from now until its next call, each document notes what they edit. It
 * fails if one cannot. */
enum page_status privacy_announce(struct browser *browser);
/* The person has typed more of a text, taken its last character back, or moved on. */
void privacy_add(struct browser *browser, const char *typed);
void privacy_erase(struct browser *browser);
void privacy_end_text(struct browser *browser);

/* The planner has written `text`. What it holds is looked for no longer, or a page that repeats the
 * planner's guesses would show which of them is right. */
void privacy_note_guess(struct browser *browser, const char *text);

/* Has the current tab's documents mark their private fields and text. Call it before they are read.
 */
enum page_status privacy_mark(struct browser *browser);

bool privacy_is_in(const struct browser *browser, const char *text);
/* Masks the private text of a view's nodes, also where several share it. */
void privacy_hide_nodes(const struct browser *browser, json_t *nodes);
/* Replaces each private line in the "text" of regions' items. */
void privacy_hide_lines(const struct browser *browser, json_t *items);
