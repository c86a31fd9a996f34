/* A small machine whose driver does as an input says. The device targets share it.
 *
 * An input is a list of steps, each a byte and its operands. The first steps are the same for every
 * device: those of an honest driver, and writes of any bytes to the rings and registers. */
#pragma once

#include <linux/virtio_ring.h>

#include "devices/bus.h"
#include "tests/fuzz/fuzz.h"

#define MACHINE_LOW_SIZE (192 * KIB) /* the rings, then the buffers that a device may write */
#define MACHINE_HIGH_ADDRESS (4 * GIB)
#define MACHINE_HIGH_SIZE (64 * KIB) /* the buffers that it may only read */
#define MACHINE_DISK_SIZE (16 * KIB)
#define MACHINE_MTU 1500
#define MACHINE_QUEUES 3
#define MACHINE_QUEUE_SIZE 256

struct machine;

struct device_target {
    const char *name;
    size_t instance;
    /* The rest is optional. A step of the device's own. */
    void (*step)(struct machine *machine, struct input *input);
    /* While the driver has been honest: a chain is finished, and these bytes were written to it. */
    void (*used)(struct machine *machine, uint32_t queue, struct input written);
    void *context;
};

struct machine_queue {
    struct vring ring;
    uint16_t next_descriptor, next_used;
    size_t descriptors_out;
    struct {
        uint64_t address; /* of the writable buffers, which lie side by side */
        uint32_t room, descriptors;
    } chains[MACHINE_QUEUE_SIZE];
};

struct machine {
    const struct device_target *target;
    struct bus_config config;
    struct bus *bus;
    int console, network; /* the host's ends */
    int image, volume;    /* their disks own these */
    uint32_t vsock_token; /* of the guest's latest connection */

    uint64_t base;
    unsigned restores;
    bool honest;
    struct machine_queue queues[MACHINE_QUEUES];
    uint64_t next_readable, next_writable;
};

/* Two regions, with a page that faults on each side of each. They are zeros after each call. */
const struct guest_memory *machine_memory(void);

/* With the target's device started. */
void machine_start(struct machine *machine, const struct device_target *target);
/* Checks that no disk has changed in size, nor the image at all. */
void machine_stop(struct machine *machine);
/* Both, with all of the input's steps between. */
void machine_run(const struct device_target *target, struct input input);

void machine_step(struct machine *machine, struct input *input);
/* Lets the devices work, and checks what they did. */
void machine_settle(struct machine *machine);
/* Offers `readable` in up to two buffers, cut at `cut`, and then `room` writable bytes likewise. */
void machine_offer(struct machine *machine, uint32_t index, struct input readable, uint32_t room,
                   uint32_t cut);

void machine_save(struct machine *machine, struct buffer *out);
/* Replaces the bus with one that has loaded `saved`, and runs if that succeeded. */
int machine_load(struct machine *machine, const struct buffer *saved, struct error *err);
