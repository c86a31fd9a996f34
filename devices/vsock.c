/* virtio-vsock (virtio 1.2, section 5.10): packets to and from the queues.
 *
 * The transmit queue is always drained, whether or not there is a buffer to reply in. Linux stops
 * refilling the receive queue while too many of its own replies wait to be sent, so a device that
 * made one queue wait for the other would deadlock. No reply is queued as a packet: each follows
 * from a stream's state, or is an entry in the bounded list of resets.
 *
 * The event queue is never used. Linux handles its transport-reset event apart from the receive
 * queue, and so may close a connection that was made after it. Resets for the old connections, sent
 * ahead of all else, have no such race. */
#include "devices/vsock.h"

#include <limits.h>

#include "devices/vsock_table.h"

#define HOST_CID 2
#define GUEST_CID 3
#define MAX_PAYLOAD (64 * KIB)
#define READ_BATCH 16 /* Linux's receive buffers hold about 4 KiB each */

enum {
    RECEIVE,
    TRANSMIT,
    EVENT,
    QUEUE_COUNT,
};

struct vsock {
    struct virtio_device device;
    struct virtio_vsock_config config;
    struct vsock_table table;
    struct loop *loop;
    void (*incoming)(void *context, uint32_t port, uint32_t token);
    void *context;
};

/* A receive buffer, with the place for its header set apart. */
struct packet {
    struct chain chain;
    struct span header_room;
    struct iovec header_parts[sizeof(struct virtio_vsock_hdr)];
};

static void handle_request(struct vsock *vsock, const struct virtio_vsock_hdr *header,
                           struct vsock_ports ports)
{
    struct vsock_stream *stream = vsock_table_add_incoming(&vsock->table, ports);
    if (!stream) {
        vsock_table_reset_stray(&vsock->table, ports);
        return;
    }
    stream->guest_window = header->buf_alloc;
    stream->guest_consumed = header->fwd_cnt;
    vsock->incoming(vsock->context, ports.host, stream->token);
}

static void handle_packet(struct vsock *vsock, struct span *bytes)
{
    struct virtio_vsock_hdr header;
    if (span_read(bytes, &header, sizeof(header)) != sizeof(header) ||
        header.src_cid != GUEST_CID || header.dst_cid != HOST_CID)
        return;
    struct vsock_ports ports = {.host = header.dst_port, .guest = header.src_port};
    struct vsock_stream *stream = vsock_table_find(&vsock->table, ports);
    bool is_stream = header.type == VIRTIO_VSOCK_TYPE_STREAM;

    if (header.op == VIRTIO_VSOCK_OP_RST) {
        if (stream)
            vsock_table_detach(stream);
    } else if (stream) {
        if (is_stream && vsock_stream_handle(stream, &header, bytes))
            vsock_table_update(stream);
        else
            vsock_table_reset(stream);
    } else if (is_stream && header.op == VIRTIO_VSOCK_OP_REQUEST) {
        handle_request(vsock, &header, ports);
    } else {
        vsock_table_reset_stray(&vsock->table, ports);
    }
}

static bool take_packet(struct virtqueue *queue, struct packet *packet)
{
    if (!virtqueue_take(queue, &packet->chain))
        return false;
    struct span *room = &packet->chain.writable;
    packet->header_room = span_split(room, sizeof(struct virtio_vsock_hdr), packet->header_parts);
    if (room->length == 0)
        queue->fault = "a receive buffer has no room for data";
    return room->length > 0;
}

static struct virtio_vsock_hdr header_for(struct vsock_ports ports, uint16_t op)
{
    return (struct virtio_vsock_hdr){
        .src_cid = HOST_CID,
        .dst_cid = GUEST_CID,
        .src_port = ports.host,
        .dst_port = ports.guest,
        .type = VIRTIO_VSOCK_TYPE_STREAM,
        .op = op,
    };
}

static void finish_packet(struct virtqueue *queue, struct packet *packet,
                          const struct virtio_vsock_hdr *header)
{
    span_write(&packet->header_room, header, sizeof(*header));
    virtqueue_finish(queue, &packet->chain, sizeof(*header) + header->len);
}

/* This and the next two return false if the guest has no buffer. */
static bool send_reset(struct virtqueue *queue, struct vsock_table *table)
{
    struct packet packet;
    if (!take_packet(queue, &packet))
        return false;
    struct virtio_vsock_hdr header = header_for(vsock_table_pop_reset(table), VIRTIO_VSOCK_OP_RST);
    finish_packet(queue, &packet, &header);
    return true;
}

static bool send_control(struct virtqueue *queue, struct vsock_stream *stream, uint16_t op)
{
    struct packet packet;
    if (!take_packet(queue, &packet))
        return false;
    struct virtio_vsock_hdr header = header_for(stream->ports, op);
    vsock_stream_stamp(stream, &header);
    finish_packet(queue, &packet, &header);
    return true;
}

/* One system call fills several buffers; those that it does not reach are put back. */
static bool send_data(struct virtqueue *queue, struct vsock_stream *stream)
{
    struct packet packets[READ_BATCH];
    size_t sizes[READ_BATCH];
    struct iovec parts[IOV_MAX];
    struct span room = {.parts = parts};
    size_t most = MIN(vsock_stream_credit(stream), MAX_PAYLOAD);
    size_t taken = 0;
    while (taken < READ_BATCH && room.length < most &&
           room.count + VIRTQUEUE_MAX_SIZE <= COUNT_OF(parts) &&
           take_packet(queue, &packets[taken])) {
        struct span payload =
            span_split(&packets[taken].chain.writable, most - room.length, parts + room.count);
        room.count += payload.count;
        room.length += payload.length;
        sizes[taken++] = payload.length;
    }
    if (taken == 0 || queue->fault)
        return false;

    size_t filled = 0;
    for (size_t left = vsock_stream_read(stream, &room); left > 0 && filled < taken; filled++) {
        struct virtio_vsock_hdr header = header_for(stream->ports, VIRTIO_VSOCK_OP_RW);
        header.len = (uint32_t)MIN(left, sizes[filled]);
        vsock_stream_stamp(stream, &header);
        finish_packet(queue, &packets[filled], &header);
        left -= header.len;
    }
    virtqueue_put_back(queue, taken - filled);
    return true;
}

static void send_all_due(struct virtqueue *queue, struct vsock_table *table)
{
    while (table->resets.length > 0) {
        if (!send_reset(queue, table))
            return;
    }
    while (!TAILQ_EMPTY(&table->due)) {
        struct vsock_stream *stream = TAILQ_FIRST(&table->due);
        uint16_t op = vsock_stream_due(stream);
        if (!(op == VIRTIO_VSOCK_OP_RW ? send_data(queue, stream)
                                       : send_control(queue, stream, op)))
            return;
        vsock_table_rotate(stream);
    }
}

static void vsock_serve(struct virtio_device *device)
{
    struct vsock *vsock = (struct vsock *)device;
    struct chain chain;
    while (virtqueue_take(&device->queues[TRANSMIT], &chain)) {
        handle_packet(vsock, &chain.readable);
        virtqueue_finish(&device->queues[TRANSMIT], &chain, 0);
    }
    send_all_due(&device->queues[RECEIVE], &vsock->table);
}

void vsock_connect(struct virtio_device *device, uint32_t port, int fd)
{
    struct vsock *vsock = (struct vsock *)device;
    struct vsock_stream *stream = vsock_table_add_outgoing(&vsock->table, port);
    if (!stream) {
        fd_close(&fd);
        return;
    }
    vsock_stream_join(stream, vsock->loop, fd);
    vsock_table_update(stream);
    virtio_wake(device);
}

void vsock_answer(struct virtio_device *device, uint32_t token, int fd)
{
    struct vsock *vsock = (struct vsock *)device;
    struct vsock_stream *stream = vsock_table_redeem(&vsock->table, token);
    if (stream && stream->phase == VSOCK_INCOMING && fd >= 0) {
        stream->phase = VSOCK_RESPONSE_DUE;
        vsock_stream_join(stream, vsock->loop, fd_take(&fd));
        vsock_table_update(stream);
    } else if (stream) {
        vsock_table_reset(stream);
    }
    fd_close(&fd);
    virtio_wake(device);
}

static int vsock_init(struct virtio_device *device, const struct bus_config *config,
                      UNUSED size_t instance, UNUSED struct error *err)
{
    struct vsock *vsock = (struct vsock *)device;
    vsock_table_init(&vsock->table, device);
    vsock->loop = config->loop;
    vsock->incoming = config->vsock_incoming;
    vsock->context = config->context;
    vsock->config.guest_cid = GUEST_CID;
    device->config = &vsock->config;
    device->config_size = sizeof(vsock->config);
    return 0;
}

static void vsock_reset(struct virtio_device *device)
{
    vsock_table_detach_all(&((struct vsock *)device)->table);
}

static void vsock_state(struct virtio_device *device, struct state *state)
{
    vsock_table_state(&((struct vsock *)device)->table, state);
}

static void vsock_release(struct virtio_device *device)
{
    vsock_table_release(&((struct vsock *)device)->table);
}

const struct virtio_ops virtio_vsock_ops = {
    .name = "vsock",
    .device_id = VIRTIO_ID_VSOCK,
    .queue_count = QUEUE_COUNT,
    .kicked_often = true,
    .size = sizeof(struct vsock),
    .init = vsock_init,
    .serve = vsock_serve,
    .reset = vsock_reset,
    .state = vsock_state,
    .release = vsock_release,
};
