/* An orderly stop. It gives the session a goal, to be suspended or destroyed, and the session moves
 * toward that from whatever step it is at. A kept session that cannot be suspended keeps
 * running. */
#include <signal.h>

#include "host/supervisor/children/guest.h"
#include "host/supervisor/jobs/job.h"
#include "host/supervisor/life/disks.h"
#include "host/supervisor/life/operations.h"
#include "host/supervisor/life/store_sync.h"

#define FIRST_RETRY_MS 1000
#define LONGEST_RETRY_MS 60000

const struct field stop_params[] = {
    {.key = "destroy", .kind = FIELD_BOOL},
    {0},
};

/* A resumed guest may hold writes in its memory before it has run at all. */
static bool must_shut_down(const struct session *session)
{
    return volumes_follow(session) && (session->tree->resumed || !life_is_starting(session));
}

static void set_goal(struct session *session, enum life_goal goal, const char *reason, bool retries)
{
    struct life *life = &session->life;
    if (session->state == SESSION_ENDING)
        return;
    if (goal > life->goal) {
        life->goal = goal;
        life->reason = reason;
    }
    life->retries |= retries || life_is_starting(session);
    timer_stop(life->retry);
    timer_start(session->proceed, 0);
    if (life->goal == GOAL_SUSPEND && life_row(session)->copy == COPY_CURRENT)
        session_end(session, LIFE_CANCEL, life->reason, NULL);
    else if (life->goal == GOAL_DESTROY && !must_shut_down(session))
        session_end(session, LIFE_DESTROY, life->reason, NULL);
}

/* Until the fetch is over, nobody knows whether there is a copy. */
static enum life_goal usual_goal(const struct session *session)
{
    return session->life.kept || session->life.step == STEP_FETCHING ? GOAL_SUSPEND : GOAL_DESTROY;
}

void session_stop(struct session *session, const char *reason)
{
    set_goal(session, usual_goal(session), reason, true);
    if (session->life.step == STEP_ABANDONED)
        store_sync_hurry(session);
}

void session_destroy(struct session *session, const char *reason)
{
    set_goal(session, GOAL_DESTROY, reason, true);
}

static void on_shut_down(void *context, const struct error *failure)
{
    struct session *session = context;
    if (failure)
        session_fail(session, failure);
    else
        session_end(session, LIFE_DESTROY, session->life.reason, NULL);
}

void stop_proceed(struct session *session)
{
    const struct life *life = &session->life;
    if (life->goal == GOAL_NONE || life_is_busy(session) || timer_running(life->retry))
        return;
    if (life->step != STEP_RUNNING) {
        session_wake(session);
    } else if (life->goal == GOAL_SUSPEND) {
        suspend_begin(session);
    } else {
        life_move(session, LIFE_SHUT_DOWN);
        guest_link_shut_down(session->guest, on_shut_down);
    }
}

static struct request *first_stop_request(const struct session *session)
{
    struct request *request = TAILQ_FIRST(&session->requests);
    while (request && (request->waiting || !(request->method->flags & METHOD_STOPS)))
        request = TAILQ_NEXT(request, link);
    return request;
}

void stop_note_failure(struct session *session, const struct error *failure)
{
    struct life *life = &session->life;
    if (life->goal != GOAL_SUSPEND || timer_running(life->retry))
        return;
    struct error err = *failure;
    error_wrap(&err, "cannot suspend '%s', so it has not ended", session->id);
    for (struct request *request; (request = first_stop_request(session));)
        request_fail(request, &err);
    if (!life->retries) {
        life->goal = GOAL_NONE;
        jobs_release_main(session);
        return;
    }
    life->retry_ms = MIN(MAX(2 * life->retry_ms, FIRST_RETRY_MS), LONGEST_RETRY_MS);
    timer_start(life->retry, life->retry_ms);
    tree_log(session->tree, "%s; trying again in %d s, unless `carrel stop --destroy %s` ends it",
             err.text, (int)(life->retry_ms / 1000), session->id);
    /* `timeout` bounds what the guest can do, and that must hold on a full disk too. */
    if (session->tree->status == STATUS_TIMED_OUT && life->step == STEP_RUNNING)
        session_pause(session);
}

void method_stop(struct request *request)
{
    struct session *session = request->session;
    struct tree *tree = session->tree;
    bool destroy = json_true_at(request->params, "destroy") && !request->from_agent;
    enum life_goal goal = destroy ? GOAL_DESTROY : usual_goal(session);
    if (goal == GOAL_DESTROY && session_is_first(session) && session->main_job && tree->status == 0)
        tree->status = 128 + SIGKILL;
    set_goal(session, goal, "stopped", false);
}

void method_suspend(struct request *request)
{
    set_goal(request->session, GOAL_SUSPEND, "suspended", false);
    stop_proceed(request->session);
}

void stop_answer(struct request *request)
{
    const struct session *session = request->session;
    enum life_step step = session->life.step;
    bool saved = step == STEP_SUSPENDED || (step == STEP_ABANDONED && session->tree->resumed);
    if (session->life.failure)
        request_fail(request, session->life.failure);
    else if (request->method->run == method_stop ||
             (request->method->run == method_suspend && saved))
        request_reply(request, json_pack("{ss ss sb}", "id", session->id, "state",
                                         saved ? "suspended" : "stopped", "last",
                                         session->tree->session_count == 0));
    else
        request_refuse(request, RPC_FAILED, "session '%s' has ended", session->id);
}
