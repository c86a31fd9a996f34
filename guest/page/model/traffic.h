/* The requests of tabs, frames and workers: which to wait for, and which the gateway refused. */
#pragma once

#include "guest/page/model/browser.h"

/* `loads` says that the action only loads a document. */
void traffic_begin_action(struct browser *browser, bool loads);
/* Adds "refused", "wrote", "blocked" and "local" to the action's result: see PAGE_RESULT. */
void traffic_end_action(struct browser *browser, json_t *result);

/* The main frame has a new document. */
void traffic_note_commit(struct browser *browser, struct tab *tab);
/* No more will be heard of that session's requests. */
void traffic_forget_session(struct browser *browser, const char *session);

session_handler on_request, on_response, on_response_headers, on_request_ended, on_request_failed;
