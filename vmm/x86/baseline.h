/* The levels of the x86-64 psABI, as processors to offer a guest. */
#pragma once

#include "vmm/messages.h"
#include "vmm/x86/cpuid.h"

/* Leaves `cpuid` with exactly the features of that level, or fails and names those that it lacks.
 * So every host of one vendor that can boot a level can also restore it. */
int baseline_apply(struct cpuid *cpuid, enum vmm_baseline baseline, struct error *err);
