#include "tests/devices/vsock_driver.h"

#include <string.h>
#include <sys/socket.h>

#include "base/socket.h"

#define HEADER_SIZE sizeof(struct virtio_vsock_hdr)

static void add_rx_buffer(struct guest *guest, uint64_t address)
{
    struct piece piece = {address, HEADER_SIZE + GUEST_RX_PAYLOAD, true};
    driver_add(&guest->driver, VSOCK_RX, &piece, 1);
}

void guest_add_rx_buffers(struct guest *guest, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_rx_buffer(guest, rig_allocate(guest->rig, GUEST_PAGE_SIZE));
}

struct guest guest_start(struct rig *rig, size_t rx_buffers)
{
    struct guest guest = {.rig = rig, .tx_buffer = rig_allocate(rig, MIB)};
    guest.driver = driver_start(rig, "vsock", 0, DRIVER_ALL_FEATURES);
    guest_add_rx_buffers(&guest, rx_buffers);
    return guest;
}

struct virtio_vsock_hdr guest_header(const struct link *link, uint16_t op)
{
    return (struct virtio_vsock_hdr){
        .src_cid = 3,
        .dst_cid = 2,
        .src_port = link->guest_port,
        .dst_port = link->host_port,
        .type = VIRTIO_VSOCK_TYPE_STREAM,
        .op = op,
        .buf_alloc = link->window,
        .fwd_cnt = link->consumed,
    };
}

void guest_queue(struct guest *guest, struct virtio_vsock_hdr header, const void *data,
                 size_t length)
{
    uint8_t *buffer = rig_at(guest->rig, guest->tx_buffer);
    memcpy(buffer, &header, HEADER_SIZE);
    if (length > 0)
        memcpy(buffer + HEADER_SIZE, data, length);
    struct piece pieces[] = {{guest->tx_buffer, HEADER_SIZE, false},
                             {guest->tx_buffer + HEADER_SIZE, (uint32_t)length, false}};
    driver_add(&guest->driver, VSOCK_TX, pieces, COUNT_OF(pieces));
}

void guest_send_raw(struct guest *guest, struct virtio_vsock_hdr header, const void *data,
                    size_t length)
{
    guest_queue(guest, header, data, length);
    rig_settle(guest->rig);
    driver_collect(&guest->driver, VSOCK_TX);
}

void guest_send(struct guest *guest, const struct link *link, uint16_t op)
{
    guest_send_raw(guest, guest_header(link, op), NULL, 0);
}

void guest_write(struct guest *guest, const struct link *link, const void *data, size_t length)
{
    struct virtio_vsock_hdr header = guest_header(link, VIRTIO_VSOCK_OP_RW);
    header.len = (uint32_t)length;
    guest_send_raw(guest, header, data, length);
}

void guest_shutdown(struct guest *guest, const struct link *link, uint32_t flags)
{
    struct virtio_vsock_hdr header = guest_header(link, VIRTIO_VSOCK_OP_SHUTDOWN);
    header.flags = flags;
    guest_send_raw(guest, header, NULL, 0);
}

bool guest_receive(struct guest *guest, struct virtio_vsock_hdr *header)
{
    if (driver_used_count(&guest->driver, VSOCK_RX) == 0)
        rig_settle(guest->rig);
    if (driver_used_count(&guest->driver, VSOCK_RX) == 0)
        return false;
    struct vring_used_elem used = driver_collect(&guest->driver, VSOCK_RX);
    const uint8_t *buffer = driver_buffer(&guest->driver, VSOCK_RX, used.id);
    memcpy(header, buffer, HEADER_SIZE);
    cr_assert(used.len == HEADER_SIZE + header->len && header->len <= GUEST_RX_PAYLOAD &&
              header->src_cid == 2 && header->dst_cid == 3);
    memcpy(guest->payload, buffer + HEADER_SIZE, header->len);
    add_rx_buffer(guest, guest->driver.queues[VSOCK_RX].ring.desc[used.id].addr);
    return true;
}

struct virtio_vsock_hdr guest_expect(struct guest *guest, const struct link *link, uint16_t op)
{
    struct virtio_vsock_hdr header = {0};
    cr_assert(guest_receive(guest, &header), "no packet came in place of operation %u", op);
    cr_assert_eq(header.op, op, "operation %u came in place of %u", header.op, op);
    cr_assert(header.src_port == link->host_port && header.dst_port == link->guest_port);
    return header;
}

void guest_expect_text(struct guest *guest, const struct link *link, const char *text)
{
    cr_assert_eq(guest_expect(guest, link, VIRTIO_VSOCK_OP_RW).len, strlen(text));
    cr_assert_arr_eq(guest->payload, text, strlen(text));
}

void guest_expect_nothing(struct guest *guest)
{
    struct virtio_vsock_hdr header = {0};
    cr_assert_not(guest_receive(guest, &header), "operation %u came", header.op);
}

struct link host_dial(struct guest *guest, uint32_t guest_port)
{
    struct error err;
    struct link link = {.guest_port = guest_port, .window = GUEST_WINDOW};
    int far;
    cr_assert_eq(socket_pair(SOCK_STREAM | SOCK_NONBLOCK, &link.fd, &far, &err), 0, "%s", err.text);
    bus_vsock_connect(guest->rig->bus, guest_port, far);
    return link;
}

void guest_answer(struct guest *guest, struct link *link)
{
    struct virtio_vsock_hdr header = {0};
    cr_assert(guest_receive(guest, &header));
    cr_assert(header.op == VIRTIO_VSOCK_OP_REQUEST && header.dst_port == link->guest_port);
    link->host_port = header.src_port;
    guest_send(guest, link, VIRTIO_VSOCK_OP_RESPONSE);
}

struct link link_open(struct guest *guest, uint32_t guest_port)
{
    struct link link = host_dial(guest, guest_port);
    guest_answer(guest, &link);
    return link;
}

void host_write(const struct link *link, const char *text)
{
    cr_assert_eq(send(link->fd, text, strlen(text), MSG_NOSIGNAL), (ssize_t)strlen(text));
}

void host_expect_text(const struct link *link, const char *text)
{
    char got[256] = {0};
    cr_assert_gt(read(link->fd, got, sizeof(got) - 1), 0);
    cr_assert_str_eq(got, text);
}

bool host_sees_end(const struct link *link)
{
    char byte;
    ssize_t got = recv(link->fd, &byte, 1, MSG_PEEK);
    return got == 0 || (got < 0 && errno == ECONNRESET);
}
