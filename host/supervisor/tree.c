#include "host/supervisor/tree.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/install.h"
#include "base/log.h"
#include "base/random.h"
#include "host/state/collect.h"
#include "host/supervisor/events.h"
#include "host/supervisor/life/disks.h"
#include "host/supervisor/life/operations.h"
#include "host/supervisor/module.h"
#include "host/supervisor/notes.h"
#include "host/supervisor/tenancy.h"

void tree_log(struct tree *tree, const char *format, ...)
{
    char line[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    notes_add(tree->notes, line, strlen(line));
}

struct child *tree_spawn_helper(struct tree *tree, struct process_plan plan, child_exited *exited,
                                void *context, struct error *err)
{
    plan.user = tree->tenant.user;
    plan.cgroup = tree->cgroup.has_limit ? tree->cgroup.path : NULL;
    return child_spawn(&tree->children, &plan, exited, context, err);
}

struct child *tree_start_helper(struct tree *tree, const char *name, child_exited *exited,
                                void *context, int *channel, struct error *err)
{
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    if (socket_pair(SOCK_STREAM, &ours, &theirs, err))
        return NULL;
    AUTO_FREE char *path = install_path(INSTALL_PROGRAMS, name);
    int notes = notes_input(tree->notes);
    struct process_plan plan = {
        .path = path, .fds = (int[]){-1, notes, notes, theirs}, .fd_count = 4};
    struct child *child = tree_spawn_helper(tree, plan, exited, context, err);
    if (child)
        *channel = fd_take(&ours);
    return child;
}

struct session *tree_oldest(const struct tree *tree)
{
    struct session *session = TAILQ_FIRST(&tree->sessions);
    while (session && session->state == SESSION_ENDING)
        session = TAILQ_NEXT(session, link);
    return session;
}

struct session *tree_find(const struct tree *tree, const char *id)
{
    struct session *session;
    TAILQ_FOREACH(session, &tree->sessions, link) {
        if (session->state != SESSION_ENDING && strcmp(session->id, id) == 0)
            return session;
    }
    return NULL;
}

static void close_tree(struct tree *tree, const char *reason)
{
    struct session *session;
    tree->closing = true;
    events_stopping();
    TAILQ_FOREACH(session, &tree->sessions, link)
        session_stop(session, reason);
}

static void on_timeout(void *context)
{
    struct tree *tree = context;
    if (tree->closing)
        return;
    tree_log(tree, "timed out");
    tree->status = STATUS_TIMED_OUT;
    close_tree(tree, "timeout");
}

/* Whether a stop now means that the run's command never finishes, in this run or the next. */
static bool cuts_command(const struct tree *tree)
{
    const struct session *first = TAILQ_FIRST(&tree->sessions);
    if (!first || !session_is_first(first) || first->state == SESSION_ENDING ||
        first->life.goal != GOAL_NONE)
        return false;
    if (first->life.step == STEP_FETCHING)
        return tree->plan->command != NULL;
    return first->main_job ? !first->life.kept : tree->command && life_is_starting(first);
}

static void on_signal(void *context, UNUSED uint32_t events)
{
    struct tree *tree = context;
    struct signalfd_siginfo info;
    if (read(tree->signals, &info, sizeof(info)) != sizeof(info))
        return;
    if (info.ssi_signo == SIGCHLD) {
        children_reap(&tree->children);
        return;
    }
    if (tree->status == 0 && cuts_command(tree))
        tree->status = 128 + (int)info.ssi_signo;
    close_tree(tree, "signal");
}

static int become_supervisor(struct tree *tree, struct error *err)
{
    static const int handled[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        sigaddset(&set, handled[i]);
    /* Under nohup(1), a hang-up is to be ignored. */
    if (signal(SIGHUP, SIG_IGN) == SIG_IGN)
        sigdelset(&set, SIGHUP);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGHUP, sigismember(&set, SIGHUP) ? SIG_DFL : SIG_IGN);
    tree->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (tree->signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1))
        return error_errno(err, "cannot become the supervisor");
    tree->signal_watch = watch_new(tree->loop, tree->signals, EPOLLIN, on_signal, tree);

    fd_raise_limit(); /* each session takes about ten descriptors */
    return 0;
}

static int open_tree(struct tree *tree, struct error *err)
{
    if (store_open(&tree->store, tree->spec.tenant, err) || !(tree->loop = loop_new(err)) ||
        !(tree->notes = notes_new(tree->loop, err)) || become_supervisor(tree, err) ||
        tenancy_begin(tree, err) || random_fill(&tree->next_job, sizeof(tree->next_job), err))
        return -1;
    tree->environment = json_object();
    json_object_update(tree->environment, tree->spec.env);
    tree->timeout = timer_new(tree->loop, on_timeout, tree);
    if (tree->spec.timeout_ms)
        timer_start(tree->timeout, tree->spec.timeout_ms);
    return session_start_first(tree, err);
}

static void free_tree(struct tree *tree)
{
    EACH_MODULE(tree_end, tree);
    children_end_all(&tree->children);
    tenancy_end(tree);
    if (tree->ledger_path)
        ledger_sweep(&tree->store, tree->id);
    tidier_finish(tree);
    notes_free(tree->notes);
    timer_free(tree->timeout);
    watch_free(tree->signal_watch);
    fd_close(&tree->signals);
    fd_close(&tree->kvm);
    loop_free(tree->loop);
    json_decref(tree->environment);
    json_decref(tree->command);
    json_decref(tree->first_from);
    free(tree->ledger_path);
    store_close(&tree->store);
    spec_free(&tree->spec);
}

int tree_run(const struct tree_plan *plan)
{
    struct tree tree = {
        .plan = plan, .spec = spec_from(plan->spec), .host_lock = -1, .kvm = -1, .signals = -1};
    TAILQ_INIT(&tree.sessions);
    struct error err;
    if (open_tree(&tree, &err)) {
        log_line("%s", err.text);
        tree.status = STATUS_FAILED;
    }
    while (!TAILQ_EMPTY(&tree.sessions))
        loop_run_once(tree.loop, -1);
    AUTO_JSON json_t *outcome = json_pack("{si}", "status", tree.status);
    events_emit(&tree, NULL, "exit", outcome);
    free_tree(&tree);
    return tree.status;
}
