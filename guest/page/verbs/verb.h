/* guest/page/verbs: what carrel-page does for each request of the supervisor.
 *
 * This folder may use model/ and transport/, and write to the supervisor's connection. Each file
 * ends with a table of its verbs, which dispatch.c searches. The supervisor has checked their
 * parameters against its own table, in host/supervisor/page/verbs.c. */
#pragma once

#include "guest/page/model/world.h"

struct page_request {
    struct browser *browser;
    json_t *params;
    const struct buffer *blob; /* the PAGE_BLOB that came before the request */
    int connection;
    bool took_connection; /* the verb has kept it for another use */
    bool settled;         /* an action has waited for the page already */
    uint32_t id;
    json_t *result; /* a verb adds what it has to say beside its status */
};

enum verb_kind {
    READS,  /* may be tried again */
    ACTS,   /* returns once the page has settled */
    LOADS,  /* the same, for one that only loads a document */
    STARTS, /* calls request_begin() itself */
    OTHER,
};

struct verb {
    const char *name; /* NULL ends a table */
    enum page_status (*run)(struct page_request *request);
    enum verb_kind kind;
};

extern const struct verb action_verbs[], copying_verbs[], devtools_verbs[], login_verbs[],
    navigation_verbs[], person_verbs[], region_verbs[], pointer_verbs[], screenshot_verbs[],
    survey_verbs[], transfer_verbs[], view_verbs[], warm_verbs[];

/* Starts the browser if need be, and then sets the request's deadline. */
enum page_status request_begin(const struct page_request *request);
/* The `judge` of struct browser, with a request as its context. */
json_t *request_judge(void *context, const json_t *query);
/* Sends a PAGE_BLOB or the PAGE_RESULT. */
void request_send(const struct page_request *request, enum page_message type, const void *data,
                  size_t length);
/* Sends a picture as the base64 text that the browser made, which is how the sockets carry it too.
 */
enum page_status request_send_picture(const struct page_request *request, const json_t *picture);
