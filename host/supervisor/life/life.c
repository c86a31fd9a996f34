#include "host/supervisor/life/life.h"

#include "host/state/record.h"
#include "host/supervisor/disk_use.h"
#include "host/supervisor/life/disks.h"
#include "host/supervisor/life/operations.h"
#include "host/supervisor/life/store_sync.h"

/* The work that a move makes due is done here, once the callback that made it has returned. */
static void proceed(void *context)
{
    struct session *session = context;
    if (session->state == SESSION_ENDING) {
        if (session->dying_vms == 0 && store_sync_settle(session))
            session_free(session);
        return;
    }
    if (session->life.step == STEP_RELEASING && session->dying_vms == 0)
        life_move(session, LIFE_DONE);
    stop_proceed(session);
    requests_proceed(session);
}

static void enter(struct session *session, enum life_step step)
{
    session->life.step = step;
    session->state = life_table[step].state;
    idle_arm(session);
    disk_use_settle(session);
    timer_start(session->proceed, 0);
}

void life_begin(struct session *session, enum life_step step)
{
    session->proceed = timer_new(session->tree->loop, proceed, session);
    session->life.retry = timer_new(session->tree->loop, proceed, session);
    enter(session, step);
}

void life_free(struct session *session)
{
    idle_free(session);
    timer_free(session->proceed);
    timer_free(session->life.retry);
    free(session->life.failure);
}

const struct life_row *life_row(const struct session *session)
{
    return &life_table[session->life.step];
}

bool life_is_busy(const struct session *session)
{
    return life_row(session)->operation != NULL;
}

bool life_is_starting(const struct session *session)
{
    enum life_step step = session->life.step;
    return step == STEP_FETCHING || step == STEP_STARTING || step == STEP_RESUMING;
}

void life_move(struct session *session, enum life_event event)
{
    enter(session, life_next(session->life.step, event));
}

void life_begin_operation(struct request *request, enum life_event event)
{
    request->session->life.request = request;
    life_move(request->session, event);
}

void life_end_operation(struct session *session, json_t *result, const struct error *failure)
{
    struct request *request = session->life.request;
    session->life.request = NULL;
    if (session->state != SESSION_ENDING)
        life_move(session, failure ? LIFE_FAILED : LIFE_DONE);
    if (request && failure)
        request_fail(request, failure);
    else if (request)
        request_reply(request, json_incref(result));
    json_decref(result);
}

int life_outdate_copy(struct session *session, struct error *err)
{
    const struct tree *tree = session->tree;
    /* A session with a random id is never started a second time. */
    bool can_be_run_again =
        session_is_first(session) && session->life.kept && (tree->spec.name || tree->plan->resume);
    bool has_memory = session->life.step == STEP_SUSPENDING || (can_be_run_again && tree->resumed);
    if (!has_memory && !can_be_run_again)
        return 0;
    AUTO_JSON json_t *record =
        has_memory ? record_load(&tree->store, session->id, err) : session_describe_record(session);
    if (!record)
        return -1;
    if (has_memory)
        volumes_write_record(session, record);
    return record_mark_running(session->directory, record, err);
}
