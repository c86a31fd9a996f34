/* A session's connection to carrel-page. Requests go one at a time, in order, each with a deadline.
 * The connection is made when the first is due, and again after any reset. */
#pragma once

#include "guest/page/messages.h"
#include "host/supervisor/page/wording.h"
#include "host/supervisor/session.h"

/* What came back. All of it is unchecked but `status`, which is one of the fixed set. */
struct page_reply {
    enum page_status status;
    const json_t *result; /* NULL if there was none */
    struct buffer *blobs; /* they last for the call, which may empty them */
    size_t blob_count;
};

struct page_order {
    json_t *request;                    /* a PAGE_REQUEST; the link takes it */
    int uploads[PAGE_MAX_UPLOAD_FILES]; /* files to send ahead of it; the link takes them */
    size_t upload_count;
    uint64_t timeout_ms; /* 0 for the usual */
    bool is_action;      /* a write that is refused meanwhile makes it blocked_write */
    size_t max_blobs, max_blob_size;
    const void *asker; /* for link_withdraw(), or NULL */
    bool goes_first;   /* only from within another's `done`: no other order comes between them */
    /* Optional. When its turn comes, this may add to the request, or end the order with a status.
     * If it sets *wait_ms, all orders wait, and it is called again by then. */
    enum page_status (*complete)(void *context, json_t *request, uint64_t *wait_ms);
    /* Called exactly once, and never from within link_submit(). */
    void (*done)(void *context, struct page_reply *reply);
    void *context;
};

/* Of one that is not submitted. */
void page_order_free(struct page_order *order);

/* What a browser that failed to start with this status lacks. */
const char *link_start_advice(enum page_status status);

/* No handle below `next_handle` will be given out. */
struct page_session *link_new(struct session *session, int64_t next_handle, struct wording wording);
/* Accepts NULL. */
void link_free(struct page_session *link);

void link_submit(struct page_session *link, const struct page_order *order);
/* Ends the asker's orders that have not been sent, with PAGE_UNAVAILABLE. */
void link_withdraw(struct page_session *link, const void *asker);
/* Drops the connection, and ends every order with PAGE_UNAVAILABLE. */
void link_abandon(struct page_session *link);
/* From within `done`: gives up the connection on which that answer came. */
int link_take_connection(struct page_session *link, struct error *err);
/* Whether the last request on this connection found a browser running. */
bool link_has_browser(const struct page_session *link);
int64_t link_next_handle(const struct page_session *link);
struct wording *link_wording(struct page_session *link);
