#include "base/alloc.h"
#include "base/clock.h"
#include "host/audit/tail.h"
#include "host/supervisor/ask/budget.h"
#include "host/supervisor/person/state.h"

const struct field records_params[] = {
    {.key = "after", .kind = FIELD_INTEGER, .max = INT64_MAX},
    {0},
};

static json_t *describe(const struct session *session)
{
    const struct person_session *person = session->person;
    const struct session *ancestor = session->live_ancestor;
    return json_pack("{ss ss? ss sb ss? so? sI sI}", "id", session->id, "parent",
                     ancestor ? ancestor->id : NULL, "state", session_state_name(session),
                     "read_only", session->read_only, "control", takeover_holder(session),
                     "handoff", handoff_describe(session), "seen", person->seen_version, "shown",
                     person->shown_version);
}

void status_run_state(struct request *request)
{
    const struct tree *tree = request->session->tree;
    const struct session *session;
    struct error ignored;
    json_t *sessions = json_array();
    TAILQ_FOREACH(session, &tree->sessions, link) {
        if (session->person)
            json_array_append_new(sessions, describe(session));
    }
    request_reply(request, json_pack("{so ss so?}", "sessions", sessions, "disclosure",
                                     disclosure_names[tree->spec.disclosure], "budget",
                                     budget_show(tree, &ignored)));
}

/* A view of our own would give out handles, and move the base of `view --changed`. A screenshot is
 * large, so it is kept only while the page has an address. */
void person_note_outcome(const struct request *request, json_t *outcome)
{
    struct person_session *person = request->session->person;
    bool is_kept = json_object_get(outcome, "nodes") ||
                   (json_object_get(outcome, "png") && request->session->tree->watch_port);
    if (!is_kept)
        return;
    json_decref(person->seen);
    person->seen = json_pack("{sI sO sO}", "time_ms", (json_int_t)(clock_real_ns() / NS_PER_MS),
                             "params", request->params, "outcome", outcome);
    person->seen_version++;
}

void status_run_seen(struct request *request)
{
    json_t *seen = request->session->person->seen;
    request_reply(request, seen ? json_incref(seen) : json_object());
}

void status_run_records(struct request *request)
{
    const struct session *session = request->session;
    struct error err;
    int64_t offset = json_integer_at(request->params, "after", AUDIT_TAIL_LATEST);
    AUTO_CLOSE int directory = store_directory(&session->tree->store, STORE_AUDIT, &err);
    json_t *records = directory < 0 ? NULL : audit_tail(directory, session->id, &offset, &err);
    if (records)
        request_reply(request,
                      json_pack("{so sI}", "records", records, "next", (json_int_t)offset));
    else
        request_fail(request, &err);
}
