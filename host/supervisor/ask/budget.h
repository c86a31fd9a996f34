/* The fork tree's budget, as its sessions spend it. Nothing is ever refunded. */
#pragma once

#include "host/supervisor/rpc/request.h"

/* Pays for an outcome that the guest can influence, and records it under the request's method. Call
 * it before asking the guest, or at the latest before showing the outcome. False means that the
 * outcome must not be shown: answer `over_budget`. */
bool budget_charge(const struct request *request, double bits);

/* Pays, in order, each of `bits` that still fits, and says which in `paid`. It records nothing. If
 * the ledger fails, none is paid and the operator is told. The request's answer leaves only once
 * the debit is on the disk. */
int budget_debit(const struct request *request, const double *bits, bool *paid, size_t count);
/* What `bits` comes to in the ledger, which rounds up. */
json_t *budget_show_cost(double bits);

/* {"total", "spent", "remaining"}, in bits. */
json_t *budget_show(const struct tree *tree, struct error *err);

/* The method `budget`. */
extern const struct field budget_params[];
void budget_run(struct request *request);
