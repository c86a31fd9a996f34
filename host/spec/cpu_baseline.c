#include "host/spec/cpu_baseline.h"

const char *const cpu_baseline_names[VMM_BASELINE_COUNT + 1] = {
    [VMM_BASELINE_HOST] = "host",           [VMM_BASELINE_X86_64_V1] = "x86-64-v1",
    [VMM_BASELINE_X86_64_V2] = "x86-64-v2", [VMM_BASELINE_X86_64_V3] = "x86-64-v3",
    [VMM_BASELINE_X86_64_V4] = "x86-64-v4",
};

bool cpu_baseline_is_within(enum vmm_baseline baseline, enum vmm_baseline bound)
{
    return bound == VMM_BASELINE_HOST || (baseline != VMM_BASELINE_HOST && baseline <= bound);
}
