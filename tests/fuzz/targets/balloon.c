/* Reports of free pages. No byte outside a reported range may be discarded.
 *
 * Covers: devices/balloon.c */
#include <string.h>

#include "tests/fuzz/machine.h"

enum {
    REPORTING = 2,
    MARK = 0xa5,
};

static void report_between_marks(struct machine *machine, struct input *input)
{
    uint32_t length = take_number(input, 2);
    if (length + 2 > MACHINE_LOW_SIZE - machine->next_writable)
        return;
    uint8_t *before = guest_memory_at(machine->config.memory, machine->next_writable++, 1);
    memset(before, MARK, length + 2);
    machine_offer(machine, REPORTING, take_bytes(input, 0), length, take_number(input, 2));
    machine->next_writable++;
    machine_settle(machine);
    CHECK(!machine->honest || (before[0] == MARK && before[length + 1] == MARK));
}

void fuzz_one(struct input input)
{
    machine_run(&(struct device_target){.name = "balloon", .step = report_between_marks}, input);
}
