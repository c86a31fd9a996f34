/* Packets from the guest, on a few connections whose host ends read, write, stall and close.
 *
 * Covers: devices/vsock.c devices/vsock_stream.c devices/vsock_table.c */
#include <linux/virtio_vsock.h>
#include <string.h>
#include <sys/socket.h>

#include "base/socket.h"
#include "tests/fuzz/machine.h"

enum {
    RECEIVE,
    TRANSMIT,
    HOST_CID = 2,
    GUEST_CID = 3,
    LINKS = 4,
    HOST_BYTE = 'h',
    MAX_WRITE = 32 * KIB,
};

/* A link's number is its port in the guest. */
struct link {
    int fd;
    uint32_t host_port;
};

static void send_packet(struct machine *machine, uint32_t number, struct input *input)
{
    static uint8_t bytes[sizeof(struct virtio_vsock_hdr) + MAX_WRITE];
    const struct link *links = machine->target->context;
    struct virtio_vsock_hdr header = {.src_cid = GUEST_CID,
                                      .dst_cid = HOST_CID,
                                      .src_port = number,
                                      .dst_port = links[number].host_port,
                                      .type = VIRTIO_VSOCK_TYPE_STREAM,
                                      .op = take_byte(input) % 9};
    header.flags = take_byte(input);
    header.len = take_number(input, 2) % MAX_WRITE;
    header.buf_alloc = take_number(input, 4);
    header.fwd_cnt = take_number(input, 4);
    memcpy(bytes, &header, sizeof(header));
    machine_offer(machine, TRANSMIT, (struct input){bytes, sizeof(header) + header.len}, 0,
                  header.flags);
}

/* Returns the device's end, which a few packets fill. */
static int join(struct link *link)
{
    struct error err;
    int theirs;
    fd_close(&link->fd);
    CHECK(socket_pair(SOCK_STREAM, &link->fd, &theirs, &err) == 0);
    CHECK(setsockopt(theirs, SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)) == 0);
    return theirs;
}

static void step(struct machine *machine, struct input *input)
{
    static uint8_t bytes[MAX_WRITE];
    uint8_t choice = take_byte(input);
    uint32_t number = choice / 8 % LINKS;
    struct link *link = (struct link *)machine->target->context + number;
    size_t length;
    switch (choice % 8) {
    case 0:
        send_packet(machine, number, input);
        break;
    case 1:
        bus_vsock_connect(machine->bus, number, join(link));
        break;
    case 2:
        bus_vsock_accept(machine->bus, machine->vsock_token, join(link));
        break;
    case 3:
        bus_vsock_refuse(machine->bus, machine->vsock_token - number);
        break;
    case 4:
        length = take_number(input, 2) % MAX_WRITE;
        send_what_fits(link->fd, (struct input){memset(bytes, HOST_BYTE, length), length});
        break;
    case 5:
        receive_what_waits(link->fd, NULL);
        break;
    case 6:
        shutdown(link->fd, take_byte(input) % 3);
        break;
    default:
        fd_close(&link->fd);
    }
}

static void check_packet(struct machine *machine, uint32_t queue, struct input written)
{
    struct link *links = machine->target->context;
    struct virtio_vsock_hdr header;
    if (queue != RECEIVE)
        return;
    CHECK(written.length >= sizeof(header));
    memcpy(&header, take_bytes(&written, sizeof(header)).data, sizeof(header));
    CHECK(header.src_cid == HOST_CID && header.dst_cid == GUEST_CID);
    CHECK(header.len == written.length && (header.len > 0) == (header.op == VIRTIO_VSOCK_OP_RW));
    CHECK(header.len == 0 || (written.data[0] == HOST_BYTE &&
                              memcmp(written.data, written.data + 1, header.len - 1) == 0));
    if (header.op == VIRTIO_VSOCK_OP_REQUEST) {
        CHECK(header.dst_port < LINKS);
        links[header.dst_port].host_port = header.src_port;
    }
}

void fuzz_one(struct input input)
{
    struct link links[LINKS];
    for (size_t i = 0; i < LINKS; i++)
        links[i] = (struct link){.fd = -1};
    machine_run(&(struct device_target){"vsock", 0, step, check_packet, links}, input);
    for (size_t i = 0; i < LINKS; i++)
        fd_close(&links[i].fd);
}
