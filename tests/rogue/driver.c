/* An honest virtio driver, for the misdeeds to depart from. */
#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>

#include "devices/bus.h"
#include "devices/virtio_mmio.h"
#include "tests/rogue/rogue.h"

volatile uint32_t *device_register(enum device device, unsigned offset)
{
    return (uint32_t *)(BUS_MMIO_BASE + (uint64_t)device * VIRTIO_MMIO_WINDOW_SIZE + offset);
}

void device_reset(enum device device)
{
    *device_register(device, VIRTIO_MMIO_STATUS) = 0;
}

void device_negotiate(enum device device)
{
    *device_register(device, VIRTIO_MMIO_DRIVER_FEATURES) = 1U << VIRTIO_RING_F_INDIRECT_DESC;
    *device_register(device, VIRTIO_MMIO_DRIVER_FEATURES_SEL) = 1;
    *device_register(device, VIRTIO_MMIO_DRIVER_FEATURES) = 1U << (VIRTIO_F_VERSION_1 - 32);
    *device_register(device, VIRTIO_MMIO_STATUS) =
        VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER | VIRTIO_CONFIG_S_FEATURES_OK;
}

static void set_address(enum device device, unsigned offset, uint64_t address)
{
    device_register(device, offset)[0] = (uint32_t)address;
    device_register(device, offset)[1] = (uint32_t)(address >> 32);
}

void device_add_queue(enum device device, unsigned number, struct layout layout)
{
    *device_register(device, VIRTIO_MMIO_QUEUE_SEL) = number;
    *device_register(device, VIRTIO_MMIO_QUEUE_NUM) = layout.size;
    set_address(device, VIRTIO_MMIO_QUEUE_DESC_LOW, layout.table);
    set_address(device, VIRTIO_MMIO_QUEUE_AVAIL_LOW, layout.available);
    set_address(device, VIRTIO_MMIO_QUEUE_USED_LOW, layout.used);
    *device_register(device, VIRTIO_MMIO_QUEUE_READY) = 1;
}

void device_start(enum device device)
{
    *device_register(device, VIRTIO_MMIO_STATUS) |= VIRTIO_CONFIG_S_DRIVER_OK;
}

void device_kick(enum device device)
{
    *device_register(device, VIRTIO_MMIO_QUEUE_NOTIFY) = 0;
}

bool device_is_broken(enum device device)
{
    return *device_register(device, VIRTIO_MMIO_STATUS) & VIRTIO_CONFIG_S_NEEDS_RESET;
}

struct layout queue_prepare(struct queue *queue)
{
    queue->available.index = queue->used.index = 0;
    return (struct layout){QUEUE_SIZE, ADDRESS(queue->table), ADDRESS(&queue->available),
                           ADDRESS(&queue->used)};
}

void queue_describe(struct queue *queue, uint16_t index, const volatile void *bytes,
                    uint32_t length, uint16_t flags)
{
    queue->table[index] = (struct vring_desc){ADDRESS(bytes), length, flags, index + 1};
}

void queue_offer(struct queue *queue, uint16_t head)
{
    queue->available.ring[queue->available.index % QUEUE_SIZE] = head;
    queue->available.index++;
}

bool queue_drain(struct queue *queue, enum device device)
{
    uint16_t offered = queue->available.index;
    device_kick(device);
    while (queue->used.index != offered) {
        if (device_is_broken(device))
            return false;
        cpu_nap();
    }
    return true;
}
