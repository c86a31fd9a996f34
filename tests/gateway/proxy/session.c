#include "vmm/gateway/proxy/session.h"

#include "base/clock.h"
#include "tests/gateway/proxy/support.h"

static int count_allowed(struct rate *rate, uint64_t now_ms)
{
    int count = 0;
    while (count < 1000 && rate_allows(rate, now_ms * NS_PER_MS))
        count++;
    return count;
}

Test(rate, allows_one_seconds_worth_at_once_and_saves_no_more)
{
    struct rate rate = {.per_second = 10};
    cr_expect_eq(count_allowed(&rate, 5000), 10);
    cr_expect_eq(count_allowed(&rate, 5099), 0);
    cr_expect_eq(count_allowed(&rate, 5300), 3);
    cr_expect_eq(count_allowed(&rate, 60000), 10);
}
