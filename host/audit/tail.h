/* Follows a log as it grows, a bounded piece at a time. It does not check the chain. */
#pragma once

#include "host/audit/record.h"

#define AUDIT_TAIL_BYTES (2 * RECORD_MAX_LINE)
#define AUDIT_TAIL_LATEST (-1)

/* A new list of the whole records in the AUDIT_TAIL_BYTES from *offset, which is moved past them.
 * With AUDIT_TAIL_LATEST those are the last bytes of the log. */
json_t *audit_tail(int directory, const char *session, int64_t *offset, struct error *err);
