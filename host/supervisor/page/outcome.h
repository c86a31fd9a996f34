/* Builds what a planner is told from a guest's result.
 *
 * Nothing is passed through: each word is looked up in a fixed list or in the spec, each number is
 * bounded, and text is as wording.h allows it, unless the disclosure is open. */
#pragma once

#include "host/spec/spec.h"
#include "host/supervisor/page/link.h"

/* What a verb that succeeds returns beside its status. */
enum outcome_kind {
    OUTCOME_STATUS, /* nothing, or the number of a tab that it opened */
    OUTCOME_VIEW,
    OUTCOME_TABS,
    OUTCOME_DOWNLOADS,
    OUTCOME_PICTURE,
    OUTCOME_HANDLE,
};

/* NULL if the reply is malformed. `part` is that of a view.
 *
 * *bits is how much a sealed outcome says beyond its status: its length in a prefix code, so that
 * no more than 2^n outcomes cost n bits or less, however a hostile guest chooses among them. */
json_t *outcome_write(enum disclosure disclosure, const struct wording *wording,
                      enum outcome_kind kind, int64_t part, const struct page_reply *reply,
                      double *bits);

/* For the audit log: the "role" of the element that a verb acted on, and its "name" if that
 * is a phrase of a vocabulary. */
json_t *outcome_target(const struct wording *wording, const struct page_reply *reply);

/* The reply's one blob, if it is base64 that starts with `signature`; else NULL. */
json_t *outcome_picture(const struct page_reply *reply, const char *signature);

/* {"status": ...} */
json_t *outcome_bare(enum page_status status);
