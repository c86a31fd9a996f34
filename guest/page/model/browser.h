/* guest/page/model: the Chromium that carrel-page drives, and what is known of its tabs, frames,
 * dialogs and downloads.
 *
 * This folder may start and stop Chromium, talk to it through transport/, and write under the
 * browser's home. It knows no verb, and never touches the supervisor's connection.
 *
 * carrel-page serves one request at a time and blocks while it does. Whenever it waits for the
 * browser it also applies the browser's events, so any call that waits may change this state. Tabs
 * and frames therefore live in fixed slots: a pointer to one stays valid, though it may go out of
 * use.
 *
 * Outcomes that a planner is told of are an enum page_status, where PAGE_OK is 0. */
#pragma once

#include <sys/types.h>

#include "guest/page/transport/pipe.h"

#define MAX_FRAMES 64 /* in a tab; more stay masked and out of reach */
#define MAX_NOTES 1024

/* Our isolated world in one document. */
struct world {
    char id[ID_SIZE]; /* empty if there is none */
    int64_t number;
    char document[ID_SIZE]; /* its DevTools object, once asked for */
    int64_t policy_serial;  /* of the rules that it has been sent */
    bool trusted;
    bool is_older; /* it has the script of a carrel-page that we replaced */
    struct buffer handle_ranges;
    json_t *known_roots, *known_listeners; /* what inspect.c has told it, or NULL */
};

struct frame {
    char id[ID_SIZE]; /* empty if the slot is free */
    char parent_id[ID_SIZE];
    char session[ID_SIZE]; /* that reaches its process; empty for the tab's own */
    bool known_to_parent;
    bool crashed;
    /* For the rest of a request, its parent masks it whole. A silent one is not called either. */
    bool withheld, silent;
    struct world world;
};

/* See reposts.h. */
struct posting {
    bool requested, committed; /* the main frame's last request, and its document, may be a POST */
    bool ever;                 /* some entry of the tab's history may be */
    bool guarded;              /* each request for a document waits until we allow it */
    bool bypassing;            /* service workers get no request */
    char reload[ID_SIZE];      /* the request of the last reload */
};

struct tab {
    char session[ID_SIZE];           /* empty if the slot is free */
    struct frame frames[MAX_FRAMES]; /* the first is the main frame, whose id is the target's */
    char *url;
    char document_request[ID_SIZE];
    char came_from[ID_SIZE]; /* the session of the tab that was current when a page opened it */
    json_t *requests;        /* begun since the last action, and not ended */
    json_t *habits;          /* see causes.c; or NULL */
    bool writes_by_itself;   /* its document has sent a write that no action caused */
    bool blocked;            /* its document lacks something that the gateway refused */
    bool navigating;         /* the next document is not parsed yet */
    bool loading;            /* it, or what it needs, is still arriving */
    bool crashed, hung;
    enum page_status load; /* how the last action's navigation went */
    int64_t http_status;
    int64_t file_chooser; /* the input that last asked for a file */
    struct frame *file_chooser_frame;
    struct posting posting;
    bool surveyed; /* see survey_tab.h */
};

/* A frame of a tab. */
struct place {
    struct tab *tab;
    struct frame *frame;
};

static inline struct place main_place(struct tab *tab)
{
    return (struct place){tab, &tab->frames[0]};
}

static inline const char *frame_session(struct place place)
{
    return place.frame->session[0] ? place.frame->session : place.tab->session;
}

/* Untrusted text that is in no document: a dialog's message, a title, a URL, a download's name. */
struct note {
    int64_t handle;
    char *text;
};

struct dialog {
    struct tab *tab; /* NULL if none is open */
    const char *kind;
    char *message, *suggestion;
    char *url; /* of the document that opened it, or NULL */
};

/* See survey_tab.h. */
struct survey {
    char session[ID_SIZE], planners_session[ID_SIZE];
    bool opening;
    bool answers_itself; /* each request gets an empty page: see storage.h */
    bool has_view;       /* the view that is kept is the survey's */
    json_t *avoided;     /* or NULL */
    json_t *dialogs;     /* the messages since the last reading */
};

/* Of the action that is under way. See traffic.h and causes.h. */
struct traffic {
    json_t *facts;   /* of each request */
    bool overflowed; /* some were lost */
    bool tracing;
    bool answering; /* it answers a dialog */
    bool left_document;
    bool writes_by_itself, blocked; /* as in a tab */
};

/* See privacy.h. */
struct privacy {
    json_t *texts;        /* the cores of what a person has typed, oldest first; or NULL */
    struct buffer typing; /* the text that they are in the middle of */
    bool has_typed;       /* ever */
    bool has_focus;       /* a private field had it when the documents were last marked */
    bool announced;       /* since the documents were last marked */
};

struct browser {
    const char *home, *program;
    char *const *extra_flags;

    json_t *policy; /* {"serial", "masking", "trust"} */
    bool masking;
    /* During a request: sends a PAGE_QUERY, and returns its verdicts or NULL. */
    json_t *(*judge)(void *context, const json_t *query);
    void *judge_context;
    uint64_t start_ms, request_ms, quiet_ms, busy_ms;

    pid_t pid; /* 0 if it is not running */
    struct cdp_pipe pipe;

    struct tab tabs[PAGE_MAX_TABS];
    struct tab *current;
    /* Our other sessions, by id: {"type", "id" of the target, "parent" session, "tab" or 0}. */
    json_t *targets;
    bool has_service_workers; /* or has had */
    json_t *origins;          /* see storage.h; as keys, the latest last; or NULL */
    json_t *emulation;        /* see emulation.h; or NULL */
    json_t *local_hosts;      /* patterns of the names that lead to the guest itself; or NULL */
    struct traffic traffic;
    struct dialog dialog;
    struct survey survey;
    struct privacy privacy;
    uint64_t person_acts_until_ns; /* a tab that opens before then is taken for theirs */
    uint64_t last_traffic_ns;
    bool acting;         /* an action is under way */
    bool download_began; /* during it */
    json_t *downloads;
    unsigned upload_count;

    int64_t next_handle;
    struct note notes[MAX_NOTES];
    size_t note_count;
    json_t *kept;        /* see notes.h; or NULL */
    json_t *copied_into; /* the origins that got a masked number, as keys; or NULL */
    json_t *opened_urls; /* the planner wrote these, so it may see them */
    json_t *view;        /* kept for its later parts */
    json_t *last_view;   /* what `view --changed` compares with, or NULL */
};

static inline bool tab_is_open(const struct tab *tab)
{
    return tab->session[0] != '\0';
}

/* `tab` is NULL for an event of the browser itself. A handler may send commands but never waits. */
typedef void event_handler(struct browser *browser, struct tab *tab, const json_t *params);

/* Where an event comes from. */
struct source {
    struct tab *tab;     /* NULL for the browser itself, and for shared and service workers */
    const char *session; /* the tab's, a frame's or a worker's; empty for the browser itself */
};

/* The same, for an event that frames and workers report too. */
typedef void session_handler(struct browser *browser, struct source from, const json_t *params);

/* Sends a command to `tab`, or to the browser if that is NULL, and ignores the reply. Takes
 * `params`, which may be NULL. */
void browser_send(struct browser *browser, const struct tab *tab, const char *method,
                  json_t *params);
/* Also waits for the reply, and stores it in *result unless that is NULL. A dialog stops its page,
 * so the wait for a tab ends with PAGE_DIALOG when one is open. */
enum page_status browser_call(struct browser *browser, struct tab *tab, const char *method,
                              json_t *params, json_t **result);

/* The same, for a command about a frame's document, or its nodes or objects. It goes to the frame's
 * own process, and fails if the frame leaves that. */
void frame_send(struct browser *browser, struct place place, const char *method, json_t *params);
enum page_status frame_call(struct browser *browser, struct place place, const char *method,
                            json_t *params, json_t **result);
/* Sends the command once for each item of `batch`, and then waits. *results gets a list of as many
 * results, with null for a command that failed. */
enum page_status frame_call_each(struct browser *browser, struct place place, const char *method,
                                 const json_t *batch, json_t **results);
