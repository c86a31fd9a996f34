/* The spec's `qmodel` key: who answers questions about untrusted text. */
#pragma once

#include "vmm/protocol/json.h"

#define QMODEL_DEFAULT_GUEST_PORT 7700
#define QMODEL_DEFAULT_CONCURRENCY 8

enum qmodel_kind {
    QMODEL_BUILTIN,
    QMODEL_OPENAI,
    QMODEL_ANTHROPIC,
    QMODEL_GUEST,
};

/* Checks `qmodel`, if the spec has it, and makes its paths absolute, starting from `directory`. It
 * reads no key: that waits until the first question. */
int spec_check_qmodel(json_t *spec, const char *directory, struct error *err);

/* For a `qmodel` object that has passed the check, or NULL. */
enum qmodel_kind qmodel_kind_of(const json_t *qmodel);
