/* person/ is the module that puts a person in the loop: the watch page and the methods behind it,
 * takeover, and the verbs `handoff` and `show`. state.h lists its files.
 *
 * It may use the core and the other modules. What it reads from a guest is unmasked, and goes to
 * the operator alone. What a person types goes to the guest alone, and is never recorded. */
#pragma once

#include "host/supervisor/module.h"

#define SHOW_MAX_HANDLES 16
#define HANDOFF_MAX_REASON 500 /* bytes */

extern const struct module person_module;

/* For the table of page verbs. */
int handoff_check(const json_t *params, struct error *err);
void handoff_run(struct request *request);
int show_check(const json_t *params, struct error *err);
void show_run(struct request *request);

/* Keeps a view or a screenshot as its caller got it, for the watch page. Ignores other outcomes. */
void person_note_outcome(const struct request *request, json_t *outcome);
