#include "host/supervisor/ask/budget.h"

#include "base/alloc.h"
#include "host/broker/ledger.h"
#include "host/supervisor/ask/ledger_flush.h"

const struct field budget_params[] = {
    {.key = "add", .kind = FIELD_NUMBER},
    {0},
};

static struct ledger ledger_of(const struct tree *tree)
{
    return (struct ledger){tree->ledger_path, ledger_units(tree->spec.budget_bits)};
}

int budget_debit(const struct request *request, const double *bits, bool *paid, size_t count)
{
    struct session *session = request->session;
    struct error err;
    struct ledger ledger = ledger_of(session->tree);
    AUTO_FREE uint64_t *costs = alloc_zeroed(count, sizeof(*costs));
    for (size_t i = 0; i < count; i++)
        costs[i] = ledger_units(bits[i]);
    AUTO_CLOSE int debited = ledger_debit(&ledger, costs, paid, count, &err);
    if (debited < 0) {
        session_log(session, "%s", err.text);
        return -1;
    }
    bool has_spent = false;
    for (size_t i = 0; i < count; i++)
        has_spent |= paid[i] && costs[i] > 0;
    /* A refusal also tells of the debits before it. */
    ledger_flush_before_answer(request, has_spent ? fd_take(&debited) : -1);
    return 0;
}

json_t *budget_show_cost(double bits)
{
    return json_real(ledger_bits(ledger_units(bits)));
}

bool budget_charge(const struct request *request, double bits)
{
    struct session *session = request->session;
    struct error err;
    bool paid;
    json_t *details =
        json_pack("{ss so}", "for", request->method->name, "bits", budget_show_cost(bits));
    if (budget_debit(request, &bits, &paid, 1) || !paid) {
        session_record_denial(session, "budget.exceeded", details);
        return false;
    }
    if (session_record(session, "budget.charge", details, &err) == 0)
        return true;
    session_log(session, "%s", err.text);
    return false;
}

json_t *budget_show(const struct tree *tree, struct error *err)
{
    struct ledger ledger = ledger_of(tree);
    struct balance balance;
    if (ledger_read(&ledger, &balance, err))
        return NULL;
    return json_pack("{sf sf sf}", "total", ledger_bits(balance.total), "spent",
                     ledger_bits(balance.spent), "remaining", ledger_bits(balance.left));
}

static int add_bits(struct session *session, double bits, struct error *err)
{
    struct ledger ledger = ledger_of(session->tree);
    if (session_record(session, "budget.add", json_pack("{so}", "bits", budget_show_cost(bits)),
                       err))
        return -1;
    return ledger_add(&ledger, ledger_units(bits), err);
}

void budget_run(struct request *request)
{
    struct error err;
    struct session *session = request->session;
    const json_t *add = json_object_get(request->params, "add");
    double bits = json_number_value(add);
    if (add && request->from_agent) {
        session_record_denial(session, "budget.add_refused", NULL);
        request_refuse(request, RPC_BAD_PARAMS, "only the operator can add to the budget");
        return;
    }
    if (bits < 0 || bits > LEDGER_MAX_BITS) {
        request_refuse(request, RPC_BAD_PARAMS, "add: must be from 0 to %llu", LEDGER_MAX_BITS);
        return;
    }
    json_t *shown = add && add_bits(session, bits, &err) ? NULL : budget_show(session->tree, &err);
    ledger_flush_before_answer(request, -1);
    if (shown)
        request_reply(request, shown);
    else
        request_fail(request, &err);
}
