/* The registers of the virtio-mmio transport, version 2 (virtio 1.2, section 4.2). */
#pragma once

#include "devices/virtio.h"

#define VIRTIO_MMIO_WINDOW_SIZE 0x1000

/* Any thread may call this. An access that the specification does not allow reads as zeros, and
 * writes nothing. A NULL device is an empty window, which has the device id 0. */
void virtio_mmio_access(struct virtio_device *device, uint64_t offset, void *data, size_t length,
                        bool is_write);
