/* A small virtio-mmio driver. Like a real one, it kicks only when the device has asked for it. */
#pragma once

#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>
#include <linux/virtio_ring.h>

#include "tests/devices/rig.h"

#define DRIVER_QUEUE_SIZE 256
#define DRIVER_ALL_FEATURES UINT64_MAX

struct driver_queue {
    struct vring ring;
    uint16_t next_descriptor, next_used;
};

struct driver {
    struct rig *rig;
    const char *name;
    size_t instance;
    uint64_t base, features;
    struct driver_queue queues[3];
};

struct piece {
    uint64_t address;
    uint32_t length;
    bool writable;
};

/* Finds the device, and touches nothing. */
struct driver driver_find(struct rig *rig, const char *name, size_t instance);
/* Resets the device and accepts those of `wanted` that it offers. */
void driver_negotiate(struct driver *driver, uint64_t wanted);
/* Lays out a queue, and leaves it selected but not ready. */
void driver_lay_out(struct driver *driver, uint32_t queue, uint32_t size);
/* All the steps, with every queue at its full size. */
struct driver driver_start(struct rig *rig, const char *name, size_t instance, uint64_t wanted);

uint32_t driver_read(const struct driver *driver, uint64_t offset);
void driver_write(const struct driver *driver, uint64_t offset, uint32_t value);
bool driver_interrupted(const struct driver *driver);
bool driver_needs_reset(const struct driver *driver);

/* Offers a chain and returns its head. Descriptors are used in rotation. The loop is not run. */
uint16_t driver_add(struct driver *driver, uint32_t queue, const struct piece *pieces,
                    size_t count);
/* Offers whatever stands at `head`. */
void driver_offer(struct driver *driver, uint32_t queue, uint16_t head);
/* How many used chains have not been collected. */
uint16_t driver_used_count(const struct driver *driver, uint32_t queue);
/* The next used chain, which must be there. Asks for an interrupt at the one after. */
struct vring_used_elem driver_collect(struct driver *driver, uint32_t queue);
/* The first buffer of a chain. */
void *driver_buffer(const struct driver *driver, uint32_t queue, uint32_t head);
/* Adds, settles and collects. Returns how many bytes the device wrote. */
uint32_t driver_request(struct driver *driver, uint32_t queue, const struct piece *pieces,
                        size_t count);
