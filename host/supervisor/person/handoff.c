/* A handoff never asks the guest, and ends in one of fewer statuses than any other verb can. So the
 * usual charge for a status covers it. */
#include <string.h>

#include "base/alloc.h"
#include "host/supervisor/page/outcome.h"
#include "host/supervisor/page/page.h"
#include "host/supervisor/person/state.h"

#define HANDOFF_MS (10 * 60 * 1000ULL)

struct handoff {
    struct request *request;
    struct timer *deadline;
    TAILQ_ENTRY(handoff) link;
};

int handoff_check(const json_t *params, struct error *err)
{
    if (strlen(json_text_at(params, "reason", "")) <= HANDOFF_MAX_REASON)
        return 0;
    return error_set(err, "reason: must have at most %d bytes", HANDOFF_MAX_REASON);
}

static void answer(struct handoff *handoff, enum page_status status)
{
    struct request *request = handoff->request;
    struct session *session = request->session;
    struct error err;
    TAILQ_REMOVE(&session->person->handoffs, handoff, link);
    timer_free(handoff->deadline);
    free(handoff);
    if (session_record(session, "handoff.end",
                       json_pack("{ss}", "status", page_status_names[status]), &err))
        session_log(session, "%s", err.text);
    request_reply(request, outcome_bare(status));
}

void handoffs_answer(struct session *session, enum page_status status)
{
    for (struct handoff *handoff = TAILQ_FIRST(&session->person->handoffs), *next; handoff;
         handoff = next) {
        next = TAILQ_NEXT(handoff, link);
        answer(handoff, status);
    }
}

/* The deadline is for someone to come. Once they have, they may take their time. */
static void on_deadline(void *context)
{
    struct handoff *handoff = context;
    if (!takeover_holder(handoff->request->session))
        answer(handoff, PAGE_TIMEOUT);
}

static void on_hang_up(void *handoff)
{
    answer(handoff, PAGE_UNAVAILABLE);
}

static json_t *reason_of(const struct request *request)
{
    return json_pack("{ss}", "reason", json_text_at(request->params, "reason", ""));
}

void handoff_run(struct request *request)
{
    struct session *session = request->session;
    struct error err;
    if (!page_admit(request))
        return;
    if (session_record(session, "handoff", reason_of(request), &err)) {
        request_fail(request, &err);
        return;
    }
    struct handoff *handoff = NEW(struct handoff);
    handoff->request = request;
    handoff->deadline = timer_new(session->tree->loop, on_deadline, handoff);
    timer_start(handoff->deadline, field_duration_ms(request->params, "timeout", HANDOFF_MS));
    TAILQ_INSERT_TAIL(&session->person->handoffs, handoff, link);
    request_on_hang_up(request, on_hang_up, handoff);
}

void handoff_run_decline(struct request *request)
{
    handoffs_answer(request->session, PAGE_DECLINED);
    request_reply(request, json_object());
}

json_t *handoff_describe(const struct session *session)
{
    const struct handoff *oldest = session->person ? TAILQ_FIRST(&session->person->handoffs) : NULL;
    return oldest ? reason_of(oldest->request) : NULL;
}
