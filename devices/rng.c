/* virtio-rng: random bytes from the host's kernel. */
#include "base/random.h"
#include "devices/virtio.h"

#define MAX_REQUEST 4096

static void rng_serve(struct virtio_device *device)
{
    struct virtqueue *queue = &device->queues[0];
    struct chain chain;
    while (virtqueue_take(queue, &chain)) {
        uint8_t bytes[MAX_REQUEST];
        struct error err;
        size_t length = MIN(chain.writable.length, sizeof(bytes));
        if (random_fill(bytes, length, &err))
            length = 0;
        virtqueue_finish(queue, &chain, span_write(&chain.writable, bytes, length));
    }
}

const struct virtio_ops virtio_rng_ops = {
    .name = "rng",
    .device_id = VIRTIO_ID_RNG,
    .queue_count = 1,
    .serve = rng_serve,
};
