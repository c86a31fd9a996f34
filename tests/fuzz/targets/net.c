/* Frames both ways, with a peer that stalls, sends any size, or goes away.
 *
 * Covers: devices/net.c */
#include <linux/if_ether.h>
#include <linux/virtio_net.h>
#include <string.h>
#include <sys/socket.h>

#include "tests/fuzz/machine.h"

enum {
    RECEIVE,
    TRANSMIT,
    MAX_FRAME = ETH_HLEN + 4 + MACHINE_MTU,
};

static void drain_peer(const struct machine *machine)
{
    uint8_t byte;
    for (ssize_t got; (got = recv(machine->network, &byte, 1, MSG_DONTWAIT | MSG_TRUNC)) > 0;)
        CHECK(got >= ETH_HLEN && got <= MAX_FRAME);
}

static void step(struct machine *machine, struct input *input)
{
    uint8_t frame[2 * KIB] = {0};
    uint8_t choice = take_byte(input);
    struct input sized = {frame, take_number(input, 2) % sizeof(frame)};
    if (choice % 4 == 0) {
        for (int i = 0; i <= choice / 4; i++)
            send_what_fits(machine->network, sized);
    } else if (choice % 4 == 1) {
        struct input header = take_bytes(input, sizeof(struct virtio_net_hdr_v1));
        memcpy(frame, header.data, header.length);
        machine_offer(machine, TRANSMIT, sized, 0, choice);
    } else if (choice % 4 == 2) {
        drain_peer(machine);
    } else if (choice & 4) {
        shutdown(machine->network, choice / 8 % 3);
    } else {
        fd_close(&machine->network);
    }
}

static void check_length(UNUSED struct machine *machine, uint32_t queue, struct input written)
{
    CHECK(written.length <= (queue == RECEIVE ? sizeof(struct virtio_net_hdr_v1) + MAX_FRAME : 0));
}

void fuzz_one(struct input input)
{
    machine_run(&(struct device_target){.name = "net", .step = step, .used = check_length}, input);
}
