/* host/supervisor/ is the process behind `carrel run`. One supervisor serves a tree (tree.h): a
 * session and all its forks. A session is one microVM, its two sockets and its audit log.
 *
 * The core is this folder with life/, rpc/, jobs/, remote/, web/ and children/. The modules (ask/,
 * page/, network/, cdp/, person/) add methods and follow a session's life through module.h. A
 * module may include the core, and the core includes no module. Both may use the libraries in host/
 * and snapshot/, and reach another program only through its messages.h.
 *
 * One thread runs the tree's event loop. It never waits for a guest, a client's request or the
 * network: transfers to the store and the verifying of files run in child processes. It does block
 * on the local disk, and then every session of the tree waits: to append to an audit log, to lock
 * and flush the ledger, to flush a record, a snapshot or a volume, to take the tenant's locks and
 * to count its disk. Before the first VM it may also wait for mkfs.ext4 and a test of KVM, and when
 * a session or the tree ends it briefly waits for the last answers and notes to be read.
 *
 * No function here frees a session before it returns. */
#pragma once

#include "host/audit/audit.h"
#include "host/state/origin.h"
#include "host/state/quota.h"
#include "host/supervisor/life/life.h"
#include "host/supervisor/tree.h"

struct session;

/* Says that an asynchronous step is over. `failure` is NULL if it went well. */
typedef void step_done(struct session *session, const struct error *failure);

enum module_hook {
    HOOK_BEFORE_START,
    HOOK_PREPARE,
    HOOK_BEFORE_SLEEP,
};

/* How far one asynchronous hook has come through the modules. */
struct module_steps {
    enum module_hook hook;
    size_t next;
    step_done *then;
};

struct session {
    struct tree *tree;
    char id[NAME_SIZE];
    uint32_t number;          /* from 1, and never used again in this process */
    enum session_state state; /* that of life.step */
    bool read_only;
    int directory;
    struct origin origin;
    struct buffer log; /* the console, and output that nobody is waiting for; see log_append() */
    TAILQ_ENTRY(session) link;

    /* What each module keeps for this session. */
    struct ask_session *ask;
    struct page_session *page;
    struct upgrade *upgrade;
    struct network_session *network;
    struct cdp_session *cdp;
    struct person_session *person;

    /* The rest is the core's. */
    char parent_id[NAME_SIZE];     /* empty for the first session */
    json_t *ancestors;             /* see lineage.h */
    struct session *live_ancestor; /* the nearest ancestor that is still alive */
    bool by_agent;                 /* forked through an agent socket */
    uint64_t created_ns;
    struct audit *audit;
    struct audit_use *audit_use; /* shared with the forks that an agent makes of it */
    struct rpc_server *control, *agent;
    TAILQ_HEAD(, request) requests;
    struct life life;
    struct timer *proceed; /* has life.c look at what is due */

    /* What its operations work with. */
    int draft;               /* the snapshot that is being written, or an idle session's memory */
    struct reservation room; /* on the disk, for that */
    struct module_steps steps;
    LIST_HEAD(, fork_batch) batches; /* its forks in the making, newest first */
    struct fork_batch *batch;        /* that made this fork, until its request is answered */
    struct rollback *rollback;
    struct suspension *suspension;
    struct store_sync *store_sync;
    struct recorder *recorder;

    struct disks *disks;
    struct vm *vm;
    struct pending_launch *launch;
    unsigned dying_vms;
    struct guest_link *guest;
    LIST_HEAD(, job) jobs;
    struct job *main_job;
    struct idling *idling;
    bool uses_vsock_map;
};

/* Writes an audit record, and releases `details` (an object, or NULL). If it fails, do not act. */
int session_record(struct session *session, const char *event, json_t *details, struct error *err);
/* The same for a refusal, which a guest can cause at any rate. */
void session_record_denial(struct session *session, const char *event, json_t *details);

/* tree_log(), with the session's id. */
void session_log(struct session *session, const char *format, ...) PRINTF(2, 3);

/* A non-blocking stream to a vsock port of the running guest. If nothing listens, it reads as
 * closed. It does not reach a fork of the session, and it ends at `guest_lost`. */
int session_connect(struct session *session, uint32_t port, struct error *err);

/* As `inspect` shows it. */
const char *session_state_name(const struct session *session);

/* Whether an older Carrel booted the guest. From `prepare` on. */
bool session_guest_is_older(const struct session *session);

/* The host's end of the guest's network card (see VMM_FD_NETWORK), from `prepare` to `guest_lost`.
 * It stays the core's to close. */
int session_network(const struct session *session);

/* Ends the session because Carrel cannot carry on with it, and tells the operator why. The modules'
 * `guest_lost` hooks run before this returns. */
void session_fail(struct session *session, const struct error *why);

/* The rest is for the core. */

/* Takes the claimed `directory`. `parent` is NULL for the first session. */
struct session *session_new(struct tree *tree, const char *id, int directory,
                            struct session *parent);
/* Gives it its sockets and its modules. After a failure, end it. */
int session_open(struct session *session, struct session *parent, struct error *err);
/* For one that has ended, once its VMM has gone. */
void session_free(struct session *session);
/* Has what it writes to its audit log count toward the limit of `owner`'s. */
void session_share_audit_limit(struct session *session, const struct session *owner);
bool session_descends_from(const struct session *session, const struct session *ancestor);
/* The tree's first session, while it lasts, decides the exit status. */
bool session_is_first(const struct session *session);
