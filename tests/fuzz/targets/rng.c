/* Requests for random bytes.
 *
 * Covers: devices/rng.c */
#include "tests/fuzz/machine.h"

static void check_length(UNUSED struct machine *machine, UNUSED uint32_t queue,
                         struct input written)
{
    CHECK(written.length <= 4 * KIB);
}

void fuzz_one(struct input input)
{
    machine_run(&(struct device_target){.name = "rng", .used = check_length}, input);
}
