/* The supervisor: one process and one event loop for a session and all its forks. */
#pragma once

#include "host/spec/spec.h"
#include "host/state/tenant.h"
#include "host/supervisor/children/cgroup.h"
#include "host/supervisor/children/children.h"
#include "vmm/messages.h"

#define STATUS_TIMED_OUT 124
#define STATUS_FAILED 125
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

struct tree {
    struct loop *loop;
    struct spec spec;
    struct store store;
    char id[NAME_SIZE];  /* random; the same after any of its sessions is suspended and resumed */
    char *ledger_path;   /* removed once none of them is running or suspended */
    json_t *environment; /* for every command, over the image's. A module may add to it. */
    struct children children;
    TAILQ_HEAD(, session) sessions; /* oldest first */

    /* What each module keeps for the whole tree. */
    struct ask_tree *ask;
    struct ledger_flush *ledger_flush;
    struct page_tree *page;
    struct network_tree *network;
    struct login_tree *login;
    struct web_port *watch_port;

    /* The rest is the core's. */
    const struct tree_plan *plan;
    json_t *command; /* the main command's arguments, the image's entry point first; or NULL */
    struct main_terminal *terminal;
    size_t session_count;
    uint32_t sessions_made, next_job;
    struct tenant tenant;
    struct cgroup cgroup;
    struct watchdog *watchdog;
    struct integrity *integrity;
    uint32_t records_allowed; /* this and the next are disk_use.c's */
    uint64_t disk_full_until_ns;
    int host_lock;
    int kvm;
    struct tree_disks *disks; /* NULL until a session has one */
    struct notes *notes;
    int signals;
    struct watch *signal_watch;
    struct timer *timeout;
    int status;
    bool closing;
    /* How its first session began. */
    bool resumed;       /* from the memory in its record */
    bool recovered;     /* after a crash, with that memory or without */
    json_t *first_from; /* the snapshot that its first run started from, or NULL */
};

struct tree_plan {
    json_t *spec;                 /* has passed spec_check() */
    const char *resume;           /* the suspended session to wake, or NULL */
    json_t *command;              /* the main command's arguments after the entry point, or NULL */
    const char *user, *directory; /* the main command's, or NULL for the image's */
    bool on_terminal;             /* it gets a terminal, connected to the supervisor's own */
    bool take_over;               /* even if the store says that another host has it */
    bool recover;                 /* even if it crashed, and work is repeated or memory lost */
    bool destroy;                 /* wake it only to leave its volumes clean and destroy it */
    bool detached; /* the command's output goes to the session's log, and it gets no input */
    int events;    /* a descriptor for events.h, or -1 */
    /* Optional: the first session serves requests. If this fails, the session is stopped again. */
    int (*ready)(void *context, const char *id, struct error *err);
    void *context;
};

/* Runs until the last session has ended and every child is gone. Returns the exit status. A failure
 * has been reported on stderr. */
int tree_run(const struct tree_plan *plan);

/* NULL unless a session of this tree has that id and is not ending. */
struct session *tree_find(const struct tree *tree, const char *id);

/* The oldest session that is not ending, or NULL. Its audit log has what concerns the tree. */
struct session *tree_oldest(const struct tree *tree);

/* Tells the operator: on stderr, and in `carrel logs`. Past 100 lines a second they are dropped. */
void tree_log(struct tree *tree, const char *format, ...) PRINTF(2, 3);

/* Starts a helper as the tenant's user, within the tree's limits. */
struct child *tree_spawn_helper(struct tree *tree, struct process_plan plan, child_exited *exited,
                                void *context, struct error *err);

/* Starts the helper `name` with an empty environment. What it writes to stderr goes to tree_log();
 * its descriptor 3 is the other end of the stream socket left in *channel. */
struct child *tree_start_helper(struct tree *tree, const char *name, child_exited *exited,
                                void *context, int *channel, struct error *err);
