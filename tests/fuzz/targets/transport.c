/* Accesses of any size to any address or port, between the steps of any one device's driver.
 *
 * Covers: devices/virtio_mmio.c devices/virtio.c devices/bus.c */
#include <string.h>

#include "base/alloc.h"
#include "tests/fuzz/machine.h"

static void access_anywhere(struct machine *machine, struct input *input)
{
    uint8_t how = take_byte(input);
    size_t length = 1 + how % 8;
    bool is_write = how & 8;
    uint64_t address = how & 16 ? take_number(input, 8) : BUS_MMIO_BASE + take_number(input, 2);
    uint64_t value = take_number(input, length);
    AUTO_FREE uint8_t *data = memcpy(alloc_zeroed(length, 1), &value, length);
    machine->honest &= !is_write;
    bool answered = how & 32 ? bus_port(machine->bus, (uint16_t)address, data, length, is_write)
                             : bus_mmio(machine->bus, address, data, length, is_write);
    if (is_write)
        CHECK(memcmp(data, &value, length) == 0);
    else if (!answered)
        CHECK(memcmp(data, &(uint64_t){UINT64_MAX}, length) == 0);
}

void fuzz_one(struct input input)
{
    static const char *const names[] = {"vsock", "net", "rng", "balloon", "blk"};
    const char *name = names[take_byte(&input) % COUNT_OF(names)];
    machine_run(&(struct device_target){.name = name, .step = access_anywhere}, input);
}
