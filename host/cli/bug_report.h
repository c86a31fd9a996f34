/* What `bug-report` says of a host. It is made from a list of harmless facts, and never by taking
 * secrets out of something larger, such as the environment or the kernel's command line. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "host/state/store.h"

/* A new object with "facts", doctor's "checks" and the log of a "boot". In the last two, names
 * stand for the user's folders. */
json_t *bug_report_gather(const struct store *store, const json_t *checks, struct buffer *boot);
void bug_report_print_facts(const json_t *report);
