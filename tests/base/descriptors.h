/* Makes a test run short of descriptors. */
#pragma once

#include <criterion/criterion.h>
#include <sys/resource.h>
#include <unistd.h>

/* Until descriptors_restore() is given the result, only one more can be opened. */
static inline struct rlimit descriptors_leave_one(void)
{
    struct rlimit before;
    int next = dup(STDERR_FILENO);
    cr_assert(next >= 0 && close(next) == 0 && getrlimit(RLIMIT_NOFILE, &before) == 0);
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)next + 1, before.rlim_max}), 0);
    return before;
}

static inline void descriptors_restore(struct rlimit before)
{
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &before), 0);
}
