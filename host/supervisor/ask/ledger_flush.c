#include "host/supervisor/ask/ledger_flush.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/alloc.h"
#include "host/broker/ledger.h"

#define STACK_SIZE (128 * KIB)

struct held_call {
    struct rpc_call *call;
    uint32_t session; /* the number of the one on whose socket it came, or 0 if that has ended */
    bool from_agent;
};

/* The calls that one flush releases. It keeps the file of the first debit among them, so that what
 * has been paid for cannot fail for want of a descriptor. */
struct batch {
    struct buffer calls;
    int debited;
};

/* It exists from a debit until none is left to flush. */
struct ledger_flush {
    struct tree *tree;
    struct batch served, next;
    int done; /* an eventfd, or -1 if there is no thread */
    struct watch *watch;
    pthread_t thread;
    int result; /* this and `failure` are the thread's until it is joined */
    struct error failure;
};

static void *flush_ledger(void *context)
{
    struct ledger_flush *flush = context;
    const struct ledger ledger = {.path = flush->tree->ledger_path};
    flush->result = ledger_sync(&ledger, flush->served.debited, &flush->failure);
    if (flush->done >= 0)
        eventfd_write(flush->done, 1);
    return NULL;
}

static bool start_thread(struct ledger_flush *flush)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    flush->done = eventfd(0, EFD_CLOEXEC);
    if (flush->done >= 0 && (pthread_attr_setsigmask_np(&attributes, &all) ||
                             pthread_create(&flush->thread, &attributes, flush_ledger, flush)))
        fd_close(&flush->done);
    pthread_attr_destroy(&attributes);
    return flush->done >= 0;
}

static void release_calls(struct ledger_flush *flush)
{
    if (flush->result)
        tree_log(flush->tree, "%s", flush->failure.text);
    const struct held_call *held = (const struct held_call *)flush->served.calls.data;
    for (size_t i = 0; i < flush->served.calls.length / sizeof(*held); i++) {
        const char *cause = held[i].from_agent ? "unavailable" : flush->failure.text;
        rpc_release(held[i].call, flush->result ? cause : NULL);
    }
    buffer_free(&flush->served.calls);
    fd_close(&flush->served.debited);
}

static void on_flushed(void *context, uint32_t events);

/* At a limit on tasks or descriptors, the loop waits for the disk itself. */
static void proceed(struct ledger_flush *flush)
{
    flush->served = flush->next;
    flush->next = (struct batch){.debited = -1};
    if (flush->served.debited >= 0 && start_thread(flush)) {
        flush->watch = watch_new(flush->tree->loop, flush->done, EPOLLIN, on_flushed, flush);
        return;
    }
    if (flush->served.debited >= 0) {
        flush_ledger(flush);
        release_calls(flush);
    }
    flush->tree->ledger_flush = NULL;
    free(flush);
}

static void on_flushed(void *context, UNUSED uint32_t events)
{
    struct ledger_flush *flush = context;
    pthread_join(flush->thread, NULL);
    watch_free(flush->watch);
    fd_close(&flush->done);
    release_calls(flush);
    proceed(flush);
}

void ledger_flush_before_answer(const struct request *request, int debited)
{
    AUTO_CLOSE int file = debited;
    struct tree *tree = request->session->tree;
    bool is_under_way = tree->ledger_flush;
    if (!request->call || (file < 0 && !is_under_way))
        return;
    if (!is_under_way) {
        tree->ledger_flush = NEW(struct ledger_flush);
        *tree->ledger_flush = (struct ledger_flush){.tree = tree, .next.debited = -1};
    }
    struct ledger_flush *flush = tree->ledger_flush;
    if (flush->next.debited < 0)
        flush->next.debited = fd_take(&file);
    struct batch *last = flush->next.debited < 0 ? &flush->served : &flush->next;
    struct held_call held = {request->call, request->caller ? request->caller->number : 0,
                             request->from_agent};
    rpc_hold(request->call);
    buffer_append(&last->calls, &held, sizeof(held));
    if (!is_under_way)
        proceed(flush);
}

static bool has_call_from(const struct batch *batch, const struct session *session)
{
    const struct held_call *held = (const struct held_call *)batch->calls.data;
    for (size_t i = 0; i < batch->calls.length / sizeof(*held); i++) {
        if (held[i].session == session->number)
            return true;
    }
    return false;
}

void ledger_flush_finish_for(const struct session *session)
{
    struct ledger_flush *flush;
    while ((flush = session->tree->ledger_flush) &&
           (has_call_from(&flush->served, session) || has_call_from(&flush->next, session)))
        on_flushed(flush, 0);
}

void ledger_flush_finish(struct tree *tree)
{
    while (tree->ledger_flush)
        on_flushed(tree->ledger_flush, 0);
}
