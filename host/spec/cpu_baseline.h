/* The spec's `cpu_baseline`: the newest processor that a guest may count on. */
#pragma once

#include "vmm/messages.h"

/* By enum vmm_baseline, and then NULL. */
extern const char *const cpu_baseline_names[];

/* Whether a guest of the first runs wherever one of the second does. */
bool cpu_baseline_is_within(enum vmm_baseline baseline, enum vmm_baseline bound);
