#include "tests/devices/driver.h"

#include <sys/eventfd.h>

uint32_t driver_read(const struct driver *driver, uint64_t offset)
{
    uint32_t value;
    bus_mmio(driver->rig->bus, driver->base + offset, &value, sizeof(value), false);
    return value;
}

void driver_write(const struct driver *driver, uint64_t offset, uint32_t value)
{
    bus_mmio(driver->rig->bus, driver->base + offset, &value, sizeof(value), true);
}

static const struct bus_slot *slot_of(const struct driver *driver)
{
    return rig_slot(driver->rig, driver->name, driver->instance);
}

bool driver_interrupted(const struct driver *driver)
{
    return rig_interrupted(driver->rig, slot_of(driver));
}

bool driver_needs_reset(const struct driver *driver)
{
    return driver_read(driver, VIRTIO_MMIO_STATUS) & VIRTIO_CONFIG_S_NEEDS_RESET;
}

struct driver driver_find(struct rig *rig, const char *name, size_t instance)
{
    return (struct driver){.rig = rig,
                           .name = name,
                           .instance = instance,
                           .base = rig_slot(rig, name, instance)->address};
}

void driver_negotiate(struct driver *driver, uint64_t wanted)
{
    driver_write(driver, VIRTIO_MMIO_STATUS, 0);
    driver_write(driver, VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER);
    driver->features = 0;
    for (uint32_t half = 0; half < 2; half++) {
        driver_write(driver, VIRTIO_MMIO_DEVICE_FEATURES_SEL, half);
        uint32_t bits =
            driver_read(driver, VIRTIO_MMIO_DEVICE_FEATURES) & (uint32_t)(wanted >> (32 * half));
        driver_write(driver, VIRTIO_MMIO_DRIVER_FEATURES_SEL, half);
        driver_write(driver, VIRTIO_MMIO_DRIVER_FEATURES, bits);
        driver->features |= (uint64_t)bits << (32 * half);
    }
    driver_write(driver, VIRTIO_MMIO_STATUS,
                 driver_read(driver, VIRTIO_MMIO_STATUS) | VIRTIO_CONFIG_S_FEATURES_OK);
}

static void *place_ring(struct driver *driver, uint64_t low_register)
{
    uint64_t address = rig_allocate(driver->rig, GUEST_PAGE_SIZE);
    driver_write(driver, low_register, (uint32_t)address);
    driver_write(driver, low_register + sizeof(uint32_t), 0);
    return rig_at(driver->rig, address);
}

void driver_lay_out(struct driver *driver, uint32_t queue, uint32_t size)
{
    driver_write(driver, VIRTIO_MMIO_QUEUE_SEL, queue);
    driver_write(driver, VIRTIO_MMIO_QUEUE_NUM, size);
    driver->queues[queue] = (struct driver_queue){.ring.num = size};
    struct vring *ring = &driver->queues[queue].ring;
    ring->desc = place_ring(driver, VIRTIO_MMIO_QUEUE_DESC_LOW);
    ring->avail = place_ring(driver, VIRTIO_MMIO_QUEUE_AVAIL_LOW);
    ring->used = place_ring(driver, VIRTIO_MMIO_QUEUE_USED_LOW);
}

struct driver driver_start(struct rig *rig, const char *name, size_t instance, uint64_t wanted)
{
    struct driver driver = driver_find(rig, name, instance);
    driver_negotiate(&driver, wanted);
    for (uint32_t queue = 0; queue < COUNT_OF(driver.queues); queue++) {
        driver_lay_out(&driver, queue, DRIVER_QUEUE_SIZE);
        driver_write(&driver, VIRTIO_MMIO_QUEUE_READY, 1);
    }
    driver_write(&driver, VIRTIO_MMIO_STATUS,
                 driver_read(&driver, VIRTIO_MMIO_STATUS) | VIRTIO_CONFIG_S_DRIVER_OK);
    rig_settle(rig);
    return driver;
}

void driver_offer(struct driver *driver, uint32_t queue, uint16_t head)
{
    struct vring *ring = &driver->queues[queue].ring;
    uint16_t index = ring->avail->idx++;
    ring->avail->ring[index % ring->num] = head;
    const uint16_t *kick_at = (uint16_t *)&ring->used->ring[ring->num];
    if ((driver->features & (1ULL << VIRTIO_RING_F_EVENT_IDX)) && *kick_at != index)
        return;
    const struct bus_slot *slot = slot_of(driver);
    if (slot->kick_fd >= 0)
        eventfd_write(slot->kick_fd, 1);
    else
        bus_mmio(driver->rig->bus, slot->kick_address, &queue, sizeof(queue), true);
}

uint16_t driver_add(struct driver *driver, uint32_t queue, const struct piece *pieces, size_t count)
{
    struct driver_queue *state = &driver->queues[queue];
    uint16_t head = state->next_descriptor;
    for (size_t i = 0; i < count; i++) {
        uint16_t index = state->next_descriptor;
        state->next_descriptor = (index + 1) % state->ring.num;
        state->ring.desc[index] = (struct vring_desc){
            .addr = pieces[i].address,
            .len = pieces[i].length,
            .flags = (pieces[i].writable ? VRING_DESC_F_WRITE : 0) |
                     (i + 1 < count ? VRING_DESC_F_NEXT : 0),
            .next = state->next_descriptor,
        };
    }
    driver_offer(driver, queue, head);
    return head;
}

uint16_t driver_used_count(const struct driver *driver, uint32_t queue)
{
    return driver->queues[queue].ring.used->idx - driver->queues[queue].next_used;
}

struct vring_used_elem driver_collect(struct driver *driver, uint32_t queue)
{
    struct driver_queue *state = &driver->queues[queue];
    cr_assert_gt(driver_used_count(driver, queue), 0, "%s used nothing", driver->name);
    struct vring_used_elem used = state->ring.used->ring[state->next_used++ % state->ring.num];
    vring_used_event(&state->ring) = state->next_used;
    return used;
}

void *driver_buffer(const struct driver *driver, uint32_t queue, uint32_t head)
{
    return rig_at(driver->rig, driver->queues[queue].ring.desc[head].addr);
}

uint32_t driver_request(struct driver *driver, uint32_t queue, const struct piece *pieces,
                        size_t count)
{
    uint16_t head = driver_add(driver, queue, pieces, count);
    rig_settle(driver->rig);
    struct vring_used_elem used = driver_collect(driver, queue);
    cr_assert_eq(used.id, head);
    return used.len;
}
