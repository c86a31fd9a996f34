#include "devices/virtio_mmio.h"

#include <linux/virtio_mmio.h>
#include <string.h>

#include "devices/event.h"

enum {
    MAGIC = 0x74726976,  /* "virt" */
    VENDOR = 0x4c525243, /* "CRRL" */
    VERSION = 2,
};

static uint32_t get_half(uint64_t whole, uint32_t half)
{
    return half < 2 ? (uint32_t)(whole >> (32 * half)) : 0;
}

static void set_half(uint64_t *whole, uint32_t half, uint32_t value)
{
    if (half < 2)
        *whole ^= (uint64_t)(get_half(*whole, half) ^ value) << (32 * half);
}

static struct virtqueue *selected_queue(struct virtio_device *device)
{
    uint32_t index = device->registers.queue_select;
    return index < device->ops->queue_count ? &device->queues[index] : NULL;
}

static uint32_t read_register(struct virtio_device *device, uint64_t offset)
{
    const struct virtqueue *queue = selected_queue(device);
    switch (offset) {
    case VIRTIO_MMIO_MAGIC_VALUE:
        return MAGIC;
    case VIRTIO_MMIO_VERSION:
        return VERSION;
    case VIRTIO_MMIO_DEVICE_ID:
        return device->ops->device_id;
    case VIRTIO_MMIO_VENDOR_ID:
        return VENDOR;
    case VIRTIO_MMIO_DEVICE_FEATURES:
        return get_half(device->features, device->registers.device_features_select);
    case VIRTIO_MMIO_QUEUE_NUM_MAX:
        return queue ? VIRTQUEUE_MAX_SIZE : 0;
    case VIRTIO_MMIO_QUEUE_READY:
        return queue && queue->ready;
    case VIRTIO_MMIO_STATUS:
        return device->registers.status;
    case VIRTIO_MMIO_SHM_LEN_LOW:
    case VIRTIO_MMIO_SHM_LEN_HIGH:
        return UINT32_MAX; /* there is no shared memory region */
    default:
        return 0;
    }
}

static void write_status(struct virtio_device *device, uint32_t status)
{
    if (status == 0) {
        device->registers = (struct virtio_registers){0};
        device->interrupt_status = 0;
        memset(device->queues, 0, sizeof(device->queues));
        device->reset_due = true;
    }
    if (!virtio_features_acceptable(device))
        status &= ~VIRTIO_CONFIG_S_FEATURES_OK;
    /* Only a reset clears a bit. */
    device->registers.status |= status & UINT8_MAX;
    if (status == 0 || (status & VIRTIO_CONFIG_S_DRIVER_OK))
        event_signal(device->kick_fd);
}

static void write_queue_register(struct virtio_device *device, uint64_t offset, uint32_t value)
{
    struct virtqueue *queue = selected_queue(device);
    if (!queue)
        return;
    /* The layout that was checked must stay as it is while the queue is in use. */
    if (queue->ready) {
        queue->ready = offset != VIRTIO_MMIO_QUEUE_READY || value != 0;
        return;
    }
    switch (offset) {
    case VIRTIO_MMIO_QUEUE_NUM:
        queue->size = value;
        break;
    case VIRTIO_MMIO_QUEUE_DESC_LOW:
    case VIRTIO_MMIO_QUEUE_DESC_HIGH:
        set_half(&queue->descriptors_address, offset == VIRTIO_MMIO_QUEUE_DESC_HIGH, value);
        break;
    case VIRTIO_MMIO_QUEUE_AVAIL_LOW:
    case VIRTIO_MMIO_QUEUE_AVAIL_HIGH:
        set_half(&queue->available_address, offset == VIRTIO_MMIO_QUEUE_AVAIL_HIGH, value);
        break;
    case VIRTIO_MMIO_QUEUE_USED_LOW:
    case VIRTIO_MMIO_QUEUE_USED_HIGH:
        set_half(&queue->used_address, offset == VIRTIO_MMIO_QUEUE_USED_HIGH, value);
        break;
    case VIRTIO_MMIO_QUEUE_READY:
        if (value != 0)
            virtqueue_enable(queue, device->memory);
        virtio_stop_if_faulty(device);
        break;
    default:
        break;
    }
}

static void write_register(struct virtio_device *device, uint64_t offset, uint32_t value)
{
    struct virtio_registers *registers = &device->registers;
    switch (offset) {
    case VIRTIO_MMIO_DEVICE_FEATURES_SEL:
        registers->device_features_select = value;
        break;
    case VIRTIO_MMIO_DRIVER_FEATURES_SEL:
        registers->driver_features_select = value;
        break;
    case VIRTIO_MMIO_DRIVER_FEATURES:
        if (!(registers->status & VIRTIO_CONFIG_S_FEATURES_OK))
            set_half(&registers->driver_features, registers->driver_features_select, value);
        break;
    case VIRTIO_MMIO_QUEUE_SEL:
        registers->queue_select = value;
        break;
    case VIRTIO_MMIO_STATUS:
        write_status(device, value);
        break;
    default:
        write_queue_register(device, offset, value);
    }
}

static void read_config(const struct virtio_device *device, uint64_t offset, void *data,
                        size_t length)
{
    if (offset < device->config_size)
        memcpy(data, (const uint8_t *)device->config + offset,
               MIN(length, device->config_size - offset));
}

/* What a running driver does at every request must not wait for a turn, which may be on the disk.
 */
static bool access_unlocked(struct virtio_device *device, uint64_t offset, uint32_t *value,
                            bool is_write)
{
    if (!is_write && offset == VIRTIO_MMIO_INTERRUPT_STATUS)
        *value = device->interrupt_status;
    else if (is_write && offset == VIRTIO_MMIO_INTERRUPT_ACK)
        device->interrupt_status &= ~*value;
    else if (is_write && offset == VIRTIO_MMIO_QUEUE_NOTIFY)
        event_signal(device->kick_fd);
    else
        return false;
    return true;
}

void virtio_mmio_access(struct virtio_device *device, uint64_t offset, void *data, size_t length,
                        bool is_write)
{
    uint32_t value = 0;
    if (!is_write)
        memset(data, 0, length);
    if (!device) {
        value = offset == VIRTIO_MMIO_MAGIC_VALUE ? MAGIC
                : offset == VIRTIO_MMIO_VERSION   ? VERSION
                                                  : 0;
        memcpy(data, &value, !is_write && length == sizeof(value) ? length : 0);
        return;
    }
    if (!is_write && offset >= VIRTIO_MMIO_CONFIG)
        read_config(device, offset - VIRTIO_MMIO_CONFIG, data, length);
    if (offset >= VIRTIO_MMIO_CONFIG || length != sizeof(value))
        return;

    if (is_write)
        memcpy(&value, data, sizeof(value));
    if (!access_unlocked(device, offset, &value, is_write)) {
        pthread_mutex_lock(&device->lock);
        if (is_write)
            write_register(device, offset, value);
        else
            value = read_register(device, offset);
        pthread_mutex_unlock(&device->lock);
    }
    if (!is_write)
        memcpy(data, &value, sizeof(value));
}
