#include <linux/virtio_net.h>
#include <string.h>
#include <sys/socket.h>

#include "tests/devices/driver.h"

#define HEADER_SIZE sizeof(struct virtio_net_hdr_v1)
#define FULL_FRAME (ETH_HLEN + RIG_MTU)
#define BUFFER_SIZE 1536

enum {
    RX,
    TX
};

/* Frame number N holds the pattern from offset N. */
static uint8_t *guest_sends(struct driver *driver, struct virtio_net_hdr_v1 header, size_t number,
                            size_t length)
{
    struct piece piece = {rig_allocate(driver->rig, HEADER_SIZE + length), HEADER_SIZE + length,
                          false};
    uint8_t *bytes = memcpy(rig_at(driver->rig, piece.address), &header, HEADER_SIZE);
    pattern_fill(bytes + HEADER_SIZE, number, length);
    driver_add(driver, TX, &piece, 1);
    return bytes + HEADER_SIZE;
}

static void guest_sends_plain(struct driver *driver, size_t number, size_t length)
{
    guest_sends(driver, (struct virtio_net_hdr_v1){0}, number, length);
}

static void peer_expects(struct rig *rig, size_t number, size_t length)
{
    uint8_t frame[FULL_FRAME + 100];
    rig_settle(rig);
    cr_assert_eq(recv(rig->network, frame, sizeof(frame), MSG_DONTWAIT), (ssize_t)length);
    cr_assert(pattern_matches(frame, number, length));
}

static bool peer_sends(struct rig *rig, size_t number, size_t length)
{
    uint8_t frame[FULL_FRAME + 100];
    pattern_fill(frame, number, length);
    return send(rig->network, frame, length, MSG_DONTWAIT) == (ssize_t)length;
}

static void add_buffers(struct driver *driver, size_t count, uint32_t size)
{
    for (size_t i = 0; i < count; i++)
        driver_add(driver, RX, &(struct piece){rig_allocate(driver->rig, size), size, true}, 1);
}

static struct virtio_net_hdr_v1 guest_expects(struct driver *driver, size_t number, size_t length)
{
    AUTO_BUFFER struct buffer got = {0};
    struct virtio_net_hdr_v1 header = {.num_buffers = 1};
    rig_settle(driver->rig);
    for (size_t i = 0; i < header.num_buffers; i++) {
        struct vring_used_elem used = driver_collect(driver, RX);
        buffer_append(&got, driver_buffer(driver, RX, used.id), used.len);
        memcpy(&header, got.data, HEADER_SIZE);
    }
    cr_assert_eq(got.length, HEADER_SIZE + length);
    cr_assert(pattern_matches(got.data + HEADER_SIZE, number, length));
    return header;
}

Test(net, tells_its_address_and_mtu)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "net", 0, DRIVER_ALL_FEATURES);
    struct virtio_net_config config;
    for (size_t i = 0; i < sizeof(config); i++)
        bus_mmio(rig->bus, driver.base + VIRTIO_MMIO_CONFIG + i, (uint8_t *)&config + i, 1, false);
    cr_assert_arr_eq(config.mac, rig->config.mac, sizeof(config.mac));
    cr_assert_eq(config.mtu, RIG_MTU);
    cr_assert(driver.features & (1ULL << VIRTIO_NET_F_MTU));
}

Test(net, transmit_waits_for_a_peer_that_is_not_reading)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "net", 0, DRIVER_ALL_FEATURES);
    for (size_t i = 0; i < 100; i++)
        guest_sends_plain(&driver, i, FULL_FRAME);
    cr_assert(rig_goes_idle(rig));
    cr_assert_lt(driver_used_count(&driver, TX), 100);
    for (size_t i = 0; i < 100; i++) {
        if (i == 50)
            rig_restore(rig);
        peer_expects(rig, i, FULL_FRAME);
    }
    cr_assert_eq(driver_used_count(&driver, TX), 100);
}

Test(net, checksum_is_completed)
{
    static const struct {
        uint8_t bytes[9], sum[2];
    } cases[] = {
        {{0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7, 0x00}, {0x22, 0x0d}}, /* RFC 1071 */
        {{0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7, 0x01}, {0x21, 0x0d}},
        {{0xff, 0xff}, {0xff, 0xff}},
    };
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "net", 0, DRIVER_ALL_FEATURES);
    struct virtio_net_hdr_v1 header = {
        .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM, .csum_start = 15, .csum_offset = 2};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t frame[15 + 9];
        memcpy(guest_sends(&driver, header, 0, sizeof(frame)) + 15, cases[i].bytes, 9);
        rig_settle(rig);
        cr_assert_eq(recv(rig->network, frame, sizeof(frame), MSG_DONTWAIT), sizeof(frame));
        cr_assert_arr_eq(frame + 17, cases[i].sum, 2, "case %zu", i);
    }
}

Test(net, malformed_frames_from_the_guest_are_dropped)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "net", 0, DRIVER_ALL_FEATURES);
    struct virtio_net_hdr_v1 past_end = {.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM, .csum_start = 59};
    struct virtio_net_hdr_v1 wrapping = past_end;
    wrapping.csum_offset = UINT16_MAX;
    guest_sends(&driver, past_end, 0, 60);
    guest_sends(&driver, wrapping, 0, 60);
    guest_sends(&driver, (struct virtio_net_hdr_v1){.gso_type = VIRTIO_NET_HDR_GSO_TCPV4}, 0, 60);
    guest_sends_plain(&driver, 0, ETH_HLEN - 1);
    guest_sends_plain(&driver, 0, FULL_FRAME + 5);
    driver_add(&driver, TX, &(struct piece){RIG_HIGH_ADDRESS, HEADER_SIZE - 1, false}, 1);
    guest_sends_plain(&driver, 7, FULL_FRAME + 4); /* room for a VLAN tag */
    peer_expects(rig, 7, FULL_FRAME + 4);
    cr_assert_eq(driver_used_count(&driver, TX), 7);
}

Test(net, large_frame_waits_until_there_are_buffers_for_all_of_it)
{
    AUTO_RIG struct rig *rig = rig_new();
    cr_assert(peer_sends(rig, 1, FULL_FRAME) && peer_sends(rig, 2, 60));
    cr_assert(rig_goes_idle(rig));
    struct driver driver = driver_start(rig, "net", 0, DRIVER_ALL_FEATURES);
    add_buffers(&driver, 42, BUFFER_SIZE);
    cr_assert(rig_goes_idle(rig));
    cr_assert_eq(driver_used_count(&driver, RX), 0);
    add_buffers(&driver, 2, BUFFER_SIZE);
    cr_assert_eq(guest_expects(&driver, 1, FULL_FRAME).num_buffers, 43);
    cr_assert_eq(guest_expects(&driver, 2, 60).flags, VIRTIO_NET_HDR_F_DATA_VALID);
}

Test(net, slow_guest_holds_the_peer_back_and_loses_nothing)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "net", 0, DRIVER_ALL_FEATURES);
    size_t sent = 0;
    for (; sent < 500 && peer_sends(rig, sent, 30000); sent++)
        rig_settle(rig);
    cr_assert_lt(sent, 500);
    for (size_t i = 0; i < sent; i++) {
        add_buffers(&driver, 20, BUFFER_SIZE);
        guest_expects(&driver, i, 30000);
    }
}

Test(net, frame_that_can_never_fit_does_not_block_the_next)
{
    const uint64_t plain = 1ULL << VIRTIO_F_VERSION_1;
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "net", 0, plain);
    add_buffers(&driver, 2, BUFFER_SIZE);
    cr_assert(peer_sends(rig, 0, BUFFER_SIZE) && peer_sends(rig, 1, 60));
    cr_assert_eq(guest_expects(&driver, 1, 60).flags, 0);

    driver = driver_start(rig, "net", 0, DRIVER_ALL_FEATURES);
    add_buffers(&driver, DRIVER_QUEUE_SIZE, 16);
    cr_assert(peer_sends(rig, 0, FULL_FRAME) && peer_sends(rig, 2, 60));
    guest_expects(&driver, 2, 60);
}

Test(net, malformed_packets_from_the_peer_are_dropped)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "net", 0, DRIVER_ALL_FEATURES);
    add_buffers(&driver, 100, BUFFER_SIZE);
    cr_assert(peer_sends(rig, 0, 0) && peer_sends(rig, 0, ETH_HLEN - 1));
    cr_assert(peer_sends(rig, 0, FULL_FRAME + 5) && peer_sends(rig, 3, 60));
    guest_expects(&driver, 3, 60);
}

Test(net, buffer_too_small_for_a_header_needs_a_reset)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "net", 0, DRIVER_ALL_FEATURES);
    add_buffers(&driver, 1, HEADER_SIZE - 1);
    cr_assert(peer_sends(rig, 0, 60));
    cr_assert(rig_goes_idle(rig));
    cr_assert(driver_needs_reset(&driver));
}

Test(net, dead_peer_drops_new_frames_and_its_own_still_arrive)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "net", 0, DRIVER_ALL_FEATURES);
    for (size_t i = 0; i < 100; i++)
        guest_sends_plain(&driver, i, FULL_FRAME);
    cr_assert(peer_sends(rig, 1, 60) && peer_sends(rig, 2, 60));
    rig_settle(rig);
    fd_close(&rig->network);
    cr_assert(rig_goes_idle(rig));
    cr_assert_eq(driver_used_count(&driver, TX), 100);
    add_buffers(&driver, 3, BUFFER_SIZE);
    guest_expects(&driver, 1, 60);
    guest_expects(&driver, 2, 60);
    cr_assert(rig_goes_idle(rig));
}
