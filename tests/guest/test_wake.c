/* In a guest, vmgenid and the kernel's own schedule reseed too, and would hide a fault here. So the
 * linker hands wake_apply()'s calls to this file. */
#include <criterion/criterion.h>
#include <linux/random.h>
#include <string.h>

#include "base/clock.h"
#include "base/confine.h"
#include "guest/init/wake.h"

static const struct guest_wake wake = {7 * NS_PER_SECOND + 9, "thirty-two bytes of fresh entro"};

static struct {
    struct timespec time;
    bool seed_added, reseeded_with_it;
    unsigned long refused;
} kernel;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __wrap_clock_settime(clockid_t clock, const struct timespec *time);
int __wrap_ioctl(int fd, unsigned long request, const struct rand_pool_info *pool);

int __wrap_clock_settime(clockid_t clock, const struct timespec *time)
{
    cr_assert_eq(clock, CLOCK_REALTIME);
    kernel.time = *time;
    return 0;
}

int __wrap_ioctl(UNUSED int fd, unsigned long request, const struct rand_pool_info *pool)
{
    if (request == kernel.refused)
        return -1;
    if (request == RNDADDENTROPY)
        kernel.seed_added = pool->buf_size == sizeof(wake.seed) &&
                            memcmp(pool->buf, wake.seed, sizeof(wake.seed)) == 0;
    kernel.reseeded_with_it = kernel.seed_added && request == RNDRESEEDCRNG;
    return 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* A call that the linker missed must not set the host's clock. */
static void give_up_privileges(void)
{
    struct error err;
    cr_assert_eq(confine_privileges(&err), 0, "%s", err.text);
}

TestSuite(wake, .init = give_up_privileges);

Test(wake, sets_the_time_and_reseeds_with_the_hosts_seed)
{
    struct error err;
    cr_assert_eq(wake_apply(-1, &wake, &err), 0, "%s", err.text);
    cr_assert(kernel.time.tv_sec == 7 && kernel.time.tv_nsec == 9);
    cr_assert(kernel.reseeded_with_it);
}

Test(wake, fails_if_the_kernel_will_not_reseed)
{
    struct error err;
    kernel.refused = RNDRESEEDCRNG;
    cr_assert_eq(wake_apply(-1, &wake, &err), -1);
}
