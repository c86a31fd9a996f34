/* The person module's hooks. state.h has the map of this folder. */
#include "base/alloc.h"
#include "host/supervisor/person/state.h"
#include "host/supervisor/web/port.h"

/* Only a takeover and its input wake a session, or keep it awake. */
static const struct method methods[] = {
    {"watch", METHOD_CONTROL, web_port_params, viewers_open},
    {"watch.close", METHOD_CONTROL, no_params, viewers_close},
    {"watch.state", METHOD_CONTROL | METHOD_WATCH, no_params, status_run_state},
    {"watch.seen", METHOD_CONTROL | METHOD_WATCH, no_params, status_run_seen},
    {"watch.records", METHOD_CONTROL | METHOD_WATCH, records_params, status_run_records},
    {"watch.shown", METHOD_CONTROL | METHOD_WATCH, no_params, show_run_list},
    {"watch.screen", METHOD_CONTROL | METHOD_WATCH | METHOD_JOB, no_params, screen_run},
    {"takeover", METHOD_CONTROL | METHOD_WATCH | METHOD_GUEST, takeover_params, takeover_run},
    {"takeover.input", METHOD_CONTROL | METHOD_WATCH | METHOD_GUEST, input_params,
     takeover_run_input},
    {"takeover.end", METHOD_CONTROL | METHOD_WATCH | METHOD_GUEST, no_params, takeover_run_end},
    {"handoff.decline", METHOD_CONTROL | METHOD_WATCH, no_params, handoff_run_decline},
    {0},
};

static int create(struct session *session, UNUSED struct session *parent, UNUSED struct error *err)
{
    session->person = NEW(struct person_session);
    TAILQ_INIT(&session->person->handoffs);
    return 0;
}

/* A handoff may wait for long, so it lasts while the session is idle. */
static void lose_guest(struct session *session)
{
    if (!session->person || session->state == SESSION_IDLE)
        return;
    takeover_end(session, PAGE_UNAVAILABLE);
    handoffs_answer(session, PAGE_UNAVAILABLE);
}

static void destroy(struct session *session)
{
    if (!session->person)
        return;
    lose_guest(session);
    json_decref(session->person->shown);
    json_decref(session->person->seen);
    free(session->person);
    session->person = NULL;
}

static void inspect(const struct session *session, json_t *out)
{
    viewers_inspect(session, out);
    json_object_set_new(out, "control", json_pack("s?", takeover_holder(session)));
    json_object_set_new(out, "handoff", json_pack("o?", handoff_describe(session)));
}

const struct module person_module = {
    .methods = methods,
    .tree_end = viewers_end,
    .create = create,
    .destroy = destroy,
    .guest_lost = lose_guest,
    .holds = takeover_holds,
    .inspect = inspect,
};
