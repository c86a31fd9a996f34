/* What the files of this folder share.
 *
 *   person.c    the table of methods, and the hooks
 *   viewers.c   the watch page's address, and the calls that come from there
 *   status.c    the tree, the planner's last view and the log's tail, none of which needs a guest
 *   screen.c    a picture of the browser
 *   takeover.c  a person's control, and their input
 *   handoff.c   a planner's wait for that
 *   show.c      the text that a planner puts before a person */
#pragma once

#include "host/supervisor/page/link.h"
#include "host/supervisor/person/person.h"

struct person_session {
    struct request *takeover;    /* answered when control ends; NULL while the planner has it */
    struct timer *verb_deadline; /* for the verb that was under way when control began */
    TAILQ_HEAD(, handoff) handoffs;
    json_t *shown; /* oldest first, or NULL */
    json_t *seen;  /* or NULL */
    /* How often each of those two has changed. */
    json_int_t shown_version, seen_version;
};

/* viewers.c */
void viewers_open(struct request *request);
void viewers_close(struct request *request);
void viewers_end(struct tree *tree);
void viewers_inspect(const struct session *session, json_t *out);

/* status.c */
extern const struct field records_params[];
void status_run_state(struct request *request);
void status_run_seen(struct request *request);
void status_run_records(struct request *request);

/* screen.c */
void screen_run(struct request *request);
/* Its result, rebuilt from the guest's. */
json_t *screen_describe(struct viewport viewport, const struct page_reply *reply);

/* takeover.c */
extern const struct field takeover_params[], input_params[];
void takeover_run(struct request *request);
void takeover_run_input(struct request *request);
void takeover_run_end(struct request *request);
/* Who has control, or NULL. */
const char *takeover_holder(const struct session *session);
/* Whether the request has to wait until a person hands back. */
bool takeover_holds(const struct request *request);
/* Does nothing unless a person has control. Each handoff is answered with `status`. */
void takeover_end(struct session *session, enum page_status status);

/* handoff.c */
void handoff_run_decline(struct request *request);
void handoffs_answer(struct session *session, enum page_status status);
/* {"reason"} of the oldest that waits, or NULL. */
json_t *handoff_describe(const struct session *session);

/* show.c */
void show_run_list(struct request *request);
