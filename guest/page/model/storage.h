/* Local storage, for a saved login. Chromium gives it only to a document of its origin. So the
 * survey's tab loads one, which we answer ourselves: no request is sent, and no script runs. */
#pragma once

#include "guest/page/model/browser.h"

/* Chromium does not list the origins that have any, so we note each that could. `frame` is as in
 * the event Page.frameNavigated. */
void storage_note_document(struct browser *browser, const struct tab *tab, const json_t *frame);

/* Call storage_end() even after a failure. */
enum page_status storage_begin(struct browser *browser);
void storage_end(struct browser *browser);

/* Each gives PAGE_WRONG_ORIGIN if the browser loads no page of that origin. `text` is JSON, with
 * all of its keys and values; reading appends nothing if it has none. */
enum page_status storage_read(struct browser *browser, const char *origin, struct buffer *text);
enum page_status storage_replace(struct browser *browser, const char *origin, const char *text);
