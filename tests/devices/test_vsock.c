#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/socket.h"
#include "devices/vsock_table.h"
#include "tests/devices/vsock_driver.h"

#define SEND VIRTIO_VSOCK_SHUTDOWN_SEND
#define RCV VIRTIO_VSOCK_SHUTDOWN_RCV
#define CHUNK (32 * KIB)

static struct link guest_dials(struct guest *guest, uint32_t guest_port)
{
    struct link link = {.host_port = 80, .guest_port = guest_port, .window = GUEST_WINDOW};
    guest_send(guest, &link, VIRTIO_VSOCK_OP_REQUEST);
    return link;
}

static void host_accepts(struct rig *rig, struct link *link, uint32_t token)
{
    struct error err;
    int far;
    cr_assert_eq(socket_pair(SOCK_STREAM | SOCK_NONBLOCK, &link->fd, &far, &err), 0);
    bus_vsock_accept(rig->bus, token, far);
}

/* Writes the pattern, within the credit, until the device gives no more. Returns how much. */
static size_t guest_writes_until_stalled(struct guest *guest, const struct link *link)
{
    size_t sent = 0;
    struct virtio_vsock_hdr header = {.buf_alloc = VSOCK_WINDOW};
    while (sent < header.fwd_cnt + header.buf_alloc) {
        uint8_t bytes[CHUNK];
        size_t length = MIN(CHUNK, header.fwd_cnt + header.buf_alloc - sent);
        pattern_fill(bytes, sent, length);
        guest_write(guest, link, bytes, length);
        sent += length;
        while (guest_receive(guest, &header))
            cr_assert_eq(header.op, VIRTIO_VSOCK_OP_CREDIT_UPDATE);
    }
    cr_assert_gt(sent, VSOCK_WINDOW);
    return sent;
}

static void host_reads_pattern(struct rig *rig, const struct link *link, size_t total)
{
    for (size_t done = 0; done < total;) {
        uint8_t bytes[CHUNK];
        ssize_t got = read(link->fd, bytes, sizeof(bytes));
        cr_assert_gt(got, 0, "%zu of %zu bytes came", done, total);
        cr_assert(pattern_matches(bytes, done, (size_t)got));
        done += (size_t)got;
        rig_settle(rig);
    }
}

Test(vsock, host_may_connect_and_write_before_the_guest_has_a_driver)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct link link = host_dial(&(struct guest){.rig = rig}, 7);
    host_write(&link, "ping");
    cr_assert(rig_goes_idle(rig));
    struct guest guest = guest_start(rig, 4);
    guest_answer(&guest, &link);
    guest_expect_text(&guest, &link, "ping");
    guest_write(&guest, &link, "pong", 4);
    host_expect_text(&link, "pong");
    cr_assert(rig_goes_idle(rig));
}

Test(vsock, refusal_by_the_guest_closes_the_socket)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 4);
    struct link link = host_dial(&guest, 7);
    struct virtio_vsock_hdr request = {0};
    cr_assert(guest_receive(&guest, &request));
    link.host_port = request.src_port;
    cr_assert_not(host_sees_end(&link));
    guest_send(&guest, &link, VIRTIO_VSOCK_OP_RST);
    cr_assert(host_sees_end(&link));
    guest_expect_nothing(&guest);
}

Test(vsock, host_accepts_or_refuses_the_guest)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 4);
    struct link refused = guest_dials(&guest, 1000);
    uint32_t token = rig->incoming_token;
    struct link accepted = guest_dials(&guest, 1001);
    cr_assert_eq(rig->incoming_port, 80);
    guest_expect_nothing(&guest);

    host_accepts(rig, &accepted, rig->incoming_token);
    bus_vsock_refuse(rig->bus, rig->incoming_token); /* used up */
    bus_vsock_refuse(rig->bus, 0);
    guest_expect(&guest, &accepted, VIRTIO_VSOCK_OP_RESPONSE);
    bus_vsock_refuse(rig->bus, token);
    guest_expect(&guest, &refused, VIRTIO_VSOCK_OP_RST);
    host_write(&accepted, "hello");
    guest_expect_text(&guest, &accepted, "hello");
}

static void refuse_at_once(void *context, UNUSED uint32_t port, uint32_t token)
{
    bus_vsock_refuse(((struct rig *)context)->bus, token);
}

Test(vsock, host_may_answer_inside_the_callback)
{
    AUTO_RIG struct rig *rig = rig_new();
    rig->config.vsock_incoming = refuse_at_once;
    rig_restore(rig);
    struct guest guest = guest_start(rig, 4);
    struct link link = guest_dials(&guest, 1000);
    guest_expect(&guest, &link, VIRTIO_VSOCK_OP_RST);
}

Test(vsock, unanswered_connections_are_bounded_even_if_abandoned)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 4);
    for (uint32_t port = 0; port < VSOCK_MAX_UNANSWERED; port++) {
        struct link link = guest_dials(&guest, port);
        guest_send(&guest, &link, VIRTIO_VSOCK_OP_RST);
    }
    struct link link = guest_dials(&guest, 5000);
    guest_expect(&guest, &link, VIRTIO_VSOCK_OP_RST);
    cr_assert_eq(rig->incoming_count, VSOCK_MAX_UNANSWERED);

    host_accepts(rig, &link, rig->incoming_token);
    cr_assert(host_sees_end(&link));
    guest_dials(&guest, 5000);
    cr_assert_eq(rig->incoming_count, VSOCK_MAX_UNANSWERED + 1);
    guest_expect_nothing(&guest);
}

Test(vsock, reply_arrives_after_the_host_half_closes)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 4);
    struct link link = link_open(&guest, 7);
    host_write(&link, "question");
    shutdown(link.fd, SHUT_WR);
    guest_expect_text(&guest, &link, "question");
    cr_assert_eq(guest_expect(&guest, &link, VIRTIO_VSOCK_OP_SHUTDOWN).flags, SEND);
    cr_assert(rig_goes_idle(rig));
    guest_write(&guest, &link, "answer", 6);
    host_expect_text(&link, "answer");
    fd_close(&link.fd);
    cr_assert_eq(guest_expect(&guest, &link, VIRTIO_VSOCK_OP_SHUTDOWN).flags, SEND | RCV);
}

Test(vsock, reply_arrives_after_the_guest_half_closes)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 4);
    struct link link = link_open(&guest, 7);
    size_t sent = guest_writes_until_stalled(&guest, &link);
    guest_shutdown(&guest, &link, SEND);
    host_write(&link, "early");
    guest_expect_text(&guest, &link, "early");
    host_reads_pattern(rig, &link, sent);
    cr_assert(host_sees_end(&link));

    struct virtio_vsock_hdr header;
    while (guest_receive(&guest, &header))
        cr_assert_eq(header.op, VIRTIO_VSOCK_OP_CREDIT_UPDATE);
    host_write(&link, "answer");
    guest_expect_text(&guest, &link, "answer");
}

Test(vsock, either_side_may_stop_reading_and_still_write)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 4);
    struct link link = link_open(&guest, 7);
    shutdown(link.fd, SHUT_RD);
    guest_write(&guest, &link, "unread", 6);
    cr_assert_eq(guest_expect(&guest, &link, VIRTIO_VSOCK_OP_SHUTDOWN).flags, RCV);
    host_write(&link, "from the host");
    guest_expect_text(&guest, &link, "from the host");

    link = link_open(&guest, 7);
    guest_shutdown(&guest, &link, RCV);
    cr_assert(send(link.fd, "x", 1, MSG_NOSIGNAL) < 0 && errno == EPIPE);
    guest_write(&guest, &link, "from the guest", 14);
    host_expect_text(&link, "from the guest");
}

Test(vsock, slow_host_gets_every_byte_however_the_guest_leaves)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 4);
    struct link links[3];
    size_t sent[3];
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        links[i] = link_open(&guest, 7);
        sent[i] = guest_writes_until_stalled(&guest, &links[i]);
    }
    guest_shutdown(&guest, &links[0], SEND | RCV);
    guest_expect(&guest, &links[0], VIRTIO_VSOCK_OP_RST);
    guest_send(&guest, &links[1], VIRTIO_VSOCK_OP_RST);
    driver_write(&guest.driver, VIRTIO_MMIO_STATUS, 0);
    cr_assert(rig_goes_idle(rig));
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        host_reads_pattern(rig, &links[i], sent[i]);
        cr_assert(host_sees_end(&links[i]));
    }
}

Test(vsock, slow_guest_gets_every_byte_before_the_close)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 8);
    struct link link = host_dial(&guest, 7);
    uint8_t bytes[CHUNK];
    pattern_fill(bytes, 0, sizeof(bytes));
    cr_assert_eq(write(link.fd, bytes, sizeof(bytes)), sizeof(bytes));
    fd_close(&link.fd);
    link.window = 5000;
    guest_answer(&guest, &link);
    cr_assert(rig_goes_idle(rig));

    struct virtio_vsock_hdr header = {0};
    size_t got = 0;
    while (header.flags != (SEND | RCV)) {
        cr_assert(guest_receive(&guest, &header));
        do {
            cr_assert(pattern_matches(guest.payload, got, header.len));
            got += header.len;
        } while (guest_receive(&guest, &header));
        cr_assert_leq(got - link.consumed, link.window);
        cr_assert_eq(!!(header.flags & SEND), got == sizeof(bytes));
        link.consumed = (uint32_t)got;
        guest_send(&guest, &link, VIRTIO_VSOCK_OP_CREDIT_UPDATE);
    }
}

Test(vsock, host_that_dies_with_a_backlog_ends_the_stream)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 4);
    struct link link = link_open(&guest, 7);
    guest_writes_until_stalled(&guest, &link);
    host_write(&link, "last words");
    fd_close(&link.fd);
    guest_expect_text(&guest, &link, "last words");
    struct virtio_vsock_hdr header = {0};
    while (guest_receive(&guest, &header))
        cr_assert_eq(header.op, VIRTIO_VSOCK_OP_SHUTDOWN);
    cr_assert_eq(header.flags, SEND | RCV);
    cr_assert(rig_goes_idle(rig));
}

Test(vsock, sending_beyond_the_credit_resets_the_stream)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 4);
    struct link link = link_open(&guest, 7);
    guest_writes_until_stalled(&guest, &link);
    guest_send(&guest, &link, VIRTIO_VSOCK_OP_CREDIT_REQUEST);
    cr_assert_eq(guest_expect(&guest, &link, VIRTIO_VSOCK_OP_CREDIT_UPDATE).buf_alloc,
                 VSOCK_WINDOW);
    guest_write(&guest, &link, (uint8_t[CHUNK + 1]){0}, CHUNK + 1);
    guest_expect(&guest, &link, VIRTIO_VSOCK_OP_RST);
}

Test(vsock, packet_that_makes_no_sense_resets_its_stream_alone)
{
    static const struct {
        uint16_t op, type;
        uint32_t length;
    } cases[] = {
        {VIRTIO_VSOCK_OP_REQUEST, VIRTIO_VSOCK_TYPE_STREAM, 0},
        {VIRTIO_VSOCK_OP_RESPONSE, VIRTIO_VSOCK_TYPE_STREAM, 0},
        {99, VIRTIO_VSOCK_TYPE_STREAM, 0},
        {VIRTIO_VSOCK_OP_RW, VIRTIO_VSOCK_TYPE_SEQPACKET, 1},
        {VIRTIO_VSOCK_OP_RW, VIRTIO_VSOCK_TYPE_STREAM, 2},
        {VIRTIO_VSOCK_OP_RW, VIRTIO_VSOCK_TYPE_STREAM, UINT32_MAX},
    };
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 4);
    struct link bystander = link_open(&guest, 7);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct link link = link_open(&guest, 7);
        struct virtio_vsock_hdr header = guest_header(&link, cases[i].op);
        header.type = cases[i].type;
        header.len = cases[i].length;
        guest_send_raw(&guest, header, "x", 1);
        guest_expect(&guest, &link, VIRTIO_VSOCK_OP_RST);
        cr_assert(host_sees_end(&link), "case %zu", i);
    }
    struct virtio_vsock_hdr foreign = guest_header(&bystander, VIRTIO_VSOCK_OP_RST);
    foreign.dst_cid = 4;
    guest_send_raw(&guest, foreign, NULL, 0);
    guest_write(&guest, &bystander, "still here", 10);
    host_expect_text(&bystander, "still here");
}

Test(vsock, transmit_goes_on_with_no_receive_buffer_and_resets_stay_bounded)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 0);
    struct link stray = {.host_port = 80};
    for (; stray.guest_port < VSOCK_MAX_RESETS + 50; stray.guest_port++)
        guest_send(&guest, &stray, VIRTIO_VSOCK_OP_RW);
    rig_restore(rig);
    guest_add_rx_buffers(&guest, DRIVER_QUEUE_SIZE);
    for (stray.guest_port = 0; stray.guest_port < VSOCK_MAX_RESETS; stray.guest_port++)
        guest_expect(&guest, &stray, VIRTIO_VSOCK_OP_RST);
    guest_expect_nothing(&guest);
}

Test(vsock, streams_work_up_to_the_limit)
{
    struct rlimit files;
    cr_assert_eq(getrlimit(RLIMIT_NOFILE, &files), 0);
    files.rlim_cur = files.rlim_max;
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &files), 0);
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 4);
    struct link links[VSOCK_MAX_STREAMS];
    for (size_t i = 0; i < COUNT_OF(links); i++)
        links[i] = link_open(&guest, 7);
    struct link extra = host_dial(&guest, 7);
    cr_assert(host_sees_end(&extra));
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        size_t got = SIZE_MAX;
        guest_write(&guest, &links[i], &i, sizeof(i));
        cr_assert(read(links[i].fd, &got, sizeof(got)) == sizeof(got) && got == i);
    }
    guest_send(&guest, &links[0], VIRTIO_VSOCK_OP_RST);
    extra = link_open(&guest, 7);
    cr_assert_not(host_sees_end(&extra));
}

Test(vsock, busy_stream_does_not_starve_a_quiet_one)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 1);
    struct link busy = link_open(&guest, 7);
    struct link quiet = link_open(&guest, 7);
    cr_assert_eq(write(busy.fd, (uint8_t[CHUNK]){0}, CHUNK), CHUNK);
    rig_settle(rig);
    host_write(&quiet, "me too");
    rig_settle(rig);
    guest_expect(&guest, &busy, VIRTIO_VSOCK_OP_RW);
    guest_expect(&guest, &busy, VIRTIO_VSOCK_OP_RW);
    guest_expect_text(&guest, &quiet, "me too");
}

Test(vsock, broken_device_closes_its_streams)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 1);
    struct link link = link_open(&guest, 7);
    guest.driver.queues[VSOCK_RX].ring.desc[1].len = sizeof(struct virtio_vsock_hdr);
    host_write(&link, "no room");
    cr_assert(rig_goes_idle(rig));
    cr_assert(driver_needs_reset(&guest.driver));
    cr_assert(host_sees_end(&link));
}
