/* The guest's side of vsock, a packet at a time. */
#pragma once

#include <linux/virtio_vsock.h>

#include "tests/devices/driver.h"

#define VSOCK_RX 0
#define VSOCK_TX 1
#define GUEST_RX_PAYLOAD 4000
#define GUEST_WINDOW (256 * KIB)

struct guest {
    struct rig *rig;
    struct driver driver;
    uint64_t tx_buffer;
    uint8_t payload[GUEST_RX_PAYLOAD]; /* of the last packet received */
};

/* Both ends of one connection. */
struct link {
    uint32_t host_port, guest_port;
    uint32_t window, consumed; /* what the guest says in each packet */
    int fd;                    /* the host's end, non-blocking */
};

struct guest guest_start(struct rig *rig, size_t rx_buffers);
void guest_add_rx_buffers(struct guest *guest, size_t count);

struct virtio_vsock_hdr guest_header(const struct link *link, uint16_t op);
/* Offers a packet. There is one transmit buffer, so the device must take it before the next. */
void guest_queue(struct guest *guest, struct virtio_vsock_hdr header, const void *data,
                 size_t length);
/* These also settle, and check that the device took the packet. */
void guest_send_raw(struct guest *guest, struct virtio_vsock_hdr header, const void *data,
                    size_t length);
void guest_send(struct guest *guest, const struct link *link, uint16_t op);
void guest_write(struct guest *guest, const struct link *link, const void *data, size_t length);
void guest_shutdown(struct guest *guest, const struct link *link, uint32_t flags);

/* Settles if no packet is waiting. The buffer goes back into the ring. */
bool guest_receive(struct guest *guest, struct virtio_vsock_hdr *header);
/* The next packet must be this. */
struct virtio_vsock_hdr guest_expect(struct guest *guest, const struct link *link, uint16_t op);
void guest_expect_text(struct guest *guest, const struct link *link, const char *text);
void guest_expect_nothing(struct guest *guest);

/* The host connects; its port is not known until the guest has seen the request. */
struct link host_dial(struct guest *guest, uint32_t guest_port);
/* The next packet must be that request. */
void guest_answer(struct guest *guest, struct link *link);
struct link link_open(struct guest *guest, uint32_t guest_port);

void host_write(const struct link *link, const char *text);
void host_expect_text(const struct link *link, const char *text);
bool host_sees_end(const struct link *link);
