/* page/ is the module for the methods page.* and `reveal`. It sends each verb to carrel-page in the
 * guest, and rebuilds the hostile result as an outcome that the session's disclosure allows.
 *
 * It may use the core, the budget in ask/, the counters in network/, and the spec's uploads and
 * vocabularies. verbs.c has the table of verbs. */
#pragma once

#include "guest/page/messages.h"
#include "host/supervisor/module.h"

extern const struct module page_module;

/* For the table's rows. The first checks, charges, records and sends a verb, and answers with its
 * outcome. The second charges nothing, and answers with an error if the browser does not start. */
void page_run_verb(struct request *request);
void page_run_warm(struct request *request);

/* For a row that runs its own verb, whose outcome is a status alone. The first checks, charges and
 * records it; if it returns false, the request has been answered. */
bool page_admit(struct request *request);
void page_answer(struct request *request, enum page_status status);
