#pragma once

#include <time.h>

#include "base/common.h"

#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

uint64_t clock_read_ns(clockid_t clock);
uint64_t clock_monotonic_ns(void);
/* Since 1970. */
uint64_t clock_real_ns(void);

/* One of Carrel's own deadlines, times $CARREL_TIME_SCALE (1 to 1000, default 1), which an emulated
 * host sets. Durations that a user gives are never scaled. A helper has no environment: the
 * supervisor sends it deadlines that are already scaled. */
uint64_t clock_scaled(uint64_t duration);
