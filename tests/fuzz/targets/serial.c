/* Reads and writes of the UART's registers. It must print what was sent, and nothing else.
 *
 * Covers: devices/serial.c */
#include <linux/serial_reg.h>

#include "devices/serial.h"
#include "tests/fuzz/machine.h"

static uint8_t access_port(const struct machine *machine, unsigned offset, uint8_t value,
                           bool is_write)
{
    CHECK(bus_port(machine->bus, SERIAL_PORT + offset, &value, 1, is_write));
    return value;
}

static void step(struct machine *machine, struct input *input)
{
    for (struct input accesses = take_counted(input); accesses.length > 0;) {
        uint8_t how = take_byte(&accesses);
        uint8_t value = take_byte(&accesses);
        unsigned offset = how % SERIAL_PORT_COUNT;
        bool is_write = how & SERIAL_PORT_COUNT;
        bool prints = is_write && offset == UART_TX &&
                      !(access_port(machine, UART_LCR, 0, false) & UART_LCR_DLAB) &&
                      !(access_port(machine, UART_MCR, 0, false) & UART_MCR_LOOP);
        access_port(machine, offset, value, is_write);
        AUTO_BUFFER struct buffer printed = {0};
        receive_what_waits(machine->console, &printed);
        CHECK(printed.length == prints && (!prints || printed.data[0] == value));
    }
}

void fuzz_one(struct input input)
{
    /* A machine starts one virtio device, and any will do. */
    machine_run(&(struct device_target){.name = "rng", .step = step}, input);
}
