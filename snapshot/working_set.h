/* The pages that a template's guest touches first. Faulting them in as a batch is cheaper than
 * one by one. A working set is only a hint: with none, or a poor one, the guest runs the same. */
#pragma once

#include "snapshot/snapshot.h"

#define SNAPSHOT_MAX_RUNS 65536

/* What the pages are first needed for. Each stage needs those before it too. */
enum working_stage {
    WORKING_WAKE,
    WORKING_JOB,
    WORKING_BROWSER,
    WORKING_STAGES,
};

struct snapshot_run {
    uint32_t first_page, page_count;
    uint16_t written; /* 1, or 0 if the pages are only read */
    uint16_t stage;
};

/* Appends the working set to a template that has none and is not yet published. */
int snapshot_add_working_set(struct snapshot *template, const struct snapshot_run *runs,
                             size_t count, struct error *err);

/* The header.working_set_count runs, each checked to lie within memory. Release with free(). */
struct snapshot_run *snapshot_read_working_set(const struct snapshot *template, struct error *err);
