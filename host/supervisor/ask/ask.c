#include "host/supervisor/ask/ask.h"

#include "base/alloc.h"
#include "host/supervisor/ask/budget.h"
#include "host/supervisor/ask/call.h"
#include "host/supervisor/ask/ledger_flush.h"
#include "host/supervisor/ask/model_request.h"

static const struct method methods[] = {
    {"ask", METHOD_CONTROL | METHOD_AGENT | METHOD_GUEST, NULL, ask_call_run},
    {"budget", METHOD_CONTROL | METHOD_AGENT, budget_params, budget_run},
    {0},
};

static int ask_create(struct session *session, struct session *parent UNUSED,
                      struct error *err UNUSED)
{
    session->ask = NEW(struct ask_session);
    return 0;
}

static void ask_guest_lost(struct session *session)
{
    if (session->ask)
        ask_calls_end(session);
    const struct session *awake = TAILQ_FIRST(&session->tree->sessions);
    while (awake && awake->state != SESSION_RUNNING)
        awake = TAILQ_NEXT(awake, link);
    if (!awake)
        model_requests_stop_helper(session->tree);
}

static void ask_destroy(struct session *session)
{
    if (session->ask)
        ask_calls_end(session);
    ledger_flush_finish_for(session); /* while its sockets can still take the answers */
    free(session->ask);
    session->ask = NULL;
}

/* The guest can decide whether the request fails, and whether each fork lives on. So a sealed agent
 * pays one bit for each of these. */
static int ask_admit_fork(const struct request *request, size_t count, struct error *err)
{
    struct session *parent = request->session;
    if (request->from_agent && parent->tree->spec.disclosure == DISCLOSURE_SEALED &&
        !budget_charge(request, (double)count + 1))
        return error_set(err, "over_budget");
    return 0;
}

static void ask_inspect(const struct session *session, json_t *out)
{
    struct error err;
    json_t *budget = budget_show(session->tree, &err);
    json_object_set_new(out, "budget", budget ? budget : json_string(err.text));
}

static void ask_tree_end(struct tree *tree)
{
    ledger_flush_finish(tree);
    model_requests_end(tree);
}

const struct module ask_module = {
    .methods = methods,
    .tree_end = ask_tree_end,
    .create = ask_create,
    .destroy = ask_destroy,
    .guest_lost = ask_guest_lost,
    .admit_fork = ask_admit_fork,
    .inspect = ask_inspect,
};
