#include "base/clock.h"

uint64_t clock_read_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t clock_monotonic_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

uint64_t clock_real_ns(void)
{
    return clock_read_ns(CLOCK_REALTIME);
}

uint64_t clock_scaled(uint64_t duration)
{
    const char *setting = getenv("CARREL_TIME_SCALE");
    unsigned long scale = setting ? strtoul(setting, NULL, 10) : 1;
    return duration * MIN(MAX(scale, 1), 1000);
}
