/* Reads the logs of a session and of all its forks as one sequence. */
#pragma once

#include "host/audit/reader.h"

struct audit_timeline {
    int directory;
    const char *tenant, *session;
    bool with_forks;
    /* Gets the entries in order of time. Whatever the clock did, each log keeps its own order and
     * comes after the record of its fork. A fork whose log is missing gets one call with NULL. */
    void (*visit)(void *context, const char *session, const struct audit_entry *entry);
    void *context;
};

int audit_timeline_read(const struct audit_timeline *timeline, struct error *err);
