/* The host's side of the vsock device. bus.h has the contracts. */
#pragma once

#include "devices/virtio.h"

void vsock_connect(struct virtio_device *device, uint32_t port, int fd);
/* With a negative `fd` the guest is refused. */
void vsock_answer(struct virtio_device *device, uint32_t token, int fd);
