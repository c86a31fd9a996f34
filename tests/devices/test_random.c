/* Seeded traffic. The rig's guard pages and the sanitizers catch what the assertions do not. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <zlib.h>

#include "tests/devices/vsock_driver.h"

static const char *const kinds[] = {"vsock", "net", "rng", "balloon", "blk"};

static void assert_still_works(struct rig *rig)
{
    cr_assert(rig_goes_idle(rig));
    struct driver rng = driver_start(rig, "rng", 0, DRIVER_ALL_FEATURES);
    cr_assert_eq(driver_request(&rng, 0, &(struct piece){RIG_HIGH_ADDRESS, 8, true}, 1), 8);
}

/* Mostly plausible, so that the checks behind the first one are reached. */
static struct vring_desc random_descriptor(struct rig *rig)
{
    struct vring_desc descriptor = {
        .addr = RIG_HIGH_ADDRESS + RIG_HIGH_SIZE - rig_random(rig, 256 * KIB),
        .len = rig_random(rig, 1ULL << rig_random(rig, 13)),
        .flags = rig_random(rig, 50) ? rig_random(rig, 4) : rig_random(rig, 8),
        .next = rig_random(rig, DRIVER_QUEUE_SIZE + 1),
    };
    if (rig_random(rig, 100) == 0)
        descriptor.len = rig_random(rig, 1ULL << 32);
    return descriptor;
}

static void offer_random_chain(struct driver *driver)
{
    struct rig *rig = driver->rig;
    uint32_t queue = rig_random(rig, COUNT_OF(driver->queues));
    uint16_t head = rig_random(rig, DRIVER_QUEUE_SIZE);
    for (int i = 0; i < 8; i++)
        driver->queues[queue].ring.desc[(head + i * i) % DRIVER_QUEUE_SIZE] =
            random_descriptor(rig);
    driver_offer(driver, queue, head);
}

Test(random, chains_and_register_writes_harm_nothing)
{
    AUTO_RIG struct rig *rig = rig_new();
    size_t served = 0, broken = 0;
    for (size_t round = 0; round < 500; round++) {
        struct driver driver = driver_start(rig, kinds[round % COUNT_OF(kinds)], 0,
                                            round % 3 ? DRIVER_ALL_FEATURES : 1ULL << 32);
        for (int step = 0; step < 40; step++) {
            offer_random_chain(&driver);
            send(rig->network, rig_at(rig, 0), rig_random(rig, 3000), MSG_DONTWAIT);
            if (rig_random(rig, 10) == 0)
                driver_write(&driver, 4ULL * rig_random(rig, 70), rig_random(rig, 3));
            loop_run_once(rig->config.loop, 0);
        }
        served += driver_used_count(&driver, 0) > 0;
        broken += driver_needs_reset(&driver);
        if (round % 7 == 0)
            rig_restore(rig);
    }
    cr_assert(served > 50 && broken > 50, "%zu served, %zu broken", served, broken);
    assert_still_works(rig);
}

struct vandal {
    struct driver driver;
    atomic_bool stop;
};

/* Racing with the device over the rings is the point. */
__attribute__((no_sanitize("thread"))) static void scribble(struct rig *rig, struct vring *ring)
{
    for (int i = 0; i < 100; i++) {
        ring->desc[0] = random_descriptor(rig);
        ring->avail->idx = ring->used->idx + 4;
    }
}

/* Another vCPU, which rewrites the ring, kicks and resets while the device reads. */
static void *vandalise(void *context)
{
    struct vandal *vandal = context;
    struct driver *driver = &vandal->driver;
    uint64_t rings = driver->rig->next_free;
    for (int round = 0; round < 1000; round++) {
        driver->rig->next_free = rings;
        driver_negotiate(driver, DRIVER_ALL_FEATURES);
        driver_lay_out(driver, 0, DRIVER_QUEUE_SIZE);
        driver_write(driver, VIRTIO_MMIO_QUEUE_READY, 1);
        driver_write(driver, VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_DRIVER_OK);
        for (int kick = 0; kick < 10; kick++) {
            scribble(driver->rig, &driver->queues[0].ring);
            driver_write(driver, VIRTIO_MMIO_QUEUE_NOTIFY, 0);
        }
    }
    vandal->stop = true;
    return NULL;
}

Test(random, ring_that_changes_and_resets_while_read_harms_nothing)
{
    AUTO_RIG struct rig *rig = rig_new();
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct vandal vandal = {.driver = driver_find(rig, kinds[i], 0)};
        pthread_t thread;
        cr_assert_eq(pthread_create(&thread, NULL, vandalise, &vandal), 0);
        while (!vandal.stop)
            loop_run_once(rig->config.loop, 1);
        pthread_join(thread, NULL);
    }
    assert_still_works(rig);
}

/* Changes one byte of one section's fields, and mends its checksum. False past the last byte. */
static bool forge(struct buffer *saved, size_t position, uint8_t flip)
{
    enum {
        LENGTH_AT = 20,
        HEADER_SIZE = 24
    };
    uint32_t length;
    for (size_t at = 0; at < saved->length; at += HEADER_SIZE + length + sizeof(uint32_t)) {
        uint8_t *section = saved->data + at;
        memcpy(&length, section + LENGTH_AT, sizeof(length));
        if (position < length) {
            section[HEADER_SIZE + position] ^= flip;
            uint32_t sum = (uint32_t)crc32(0, section, HEADER_SIZE + length);
            memcpy(section + HEADER_SIZE + length, &sum, sizeof(sum));
            return true;
        }
        position -= length;
    }
    return false;
}

Test(random, forged_state_is_refused_or_harmless)
{
    AUTO_RIG struct rig *rig = rig_new();
    AUTO_BUFFER struct buffer saved = {0};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        driver_start(rig, kinds[i], 0, DRIVER_ALL_FEATURES);
    struct guest guest = guest_start(rig, 4);
    link_open(&guest, 7);
    rig_save(rig, &saved);

    struct error err;
    size_t refused = 0, accepted = 0;
    for (unsigned flip = 1; flip <= UINT8_MAX; flip = flip * 4 + 3) {
        for (size_t position = 0; forge(&saved, position, flip); position++) {
            if (rig_load(rig, &saved, &err)) {
                cr_assert_null(strstr(err.text, "checksum"));
                refused++;
            } else {
                bus_resume(rig->bus);
                rig_settle(rig);
                accepted++;
            }
            forge(&saved, position, flip);
        }
    }
    cr_assert(refused > 100 && accepted > 100, "%zu refused, %zu accepted", refused, accepted);
    cr_assert_eq(rig_load(rig, &saved, &err), 0);
    bus_resume(rig->bus);
    assert_still_works(rig);
}

Test(random, any_vsock_packets_leave_no_stream_behind)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 2);
    struct link links[4];
    for (size_t i = 0; i < COUNT_OF(links); i++)
        links[i] = link_open(&guest, 7);
    for (int step = 0; step < 3000; step++) {
        struct link *link = &links[rig_random(rig, COUNT_OF(links))];
        struct virtio_vsock_hdr header = guest_header(link, 3 + rig_random(rig, 5));
        header.flags = rig_random(rig, 4);
        header.len = rig_random(rig, 110);
        header.buf_alloc = rig_random(rig, 1ULL << rig_random(rig, 33));
        header.fwd_cnt = rig_random(rig, 1ULL << rig_random(rig, 33));
        send(link->fd, guest.payload, rig_random(rig, 100), MSG_NOSIGNAL);
        guest_send_raw(&guest, header, guest.payload, 100);
        bool ended = header.op == VIRTIO_VSOCK_OP_RST;
        while (guest_receive(&guest, &header))
            ended |= header.op == VIRTIO_VSOCK_OP_RST;
        if (ended) {
            cr_assert_eq(send(link->fd, "x", 1, MSG_NOSIGNAL), -1);
            fd_close(&link->fd);
            *link = link_open(&guest, 7);
        }
    }
    assert_still_works(rig);
}

#define FLOW_BYTES MIB
#define FLOW_CHUNK (64 * KIB)

/* One connection that carries the pattern both ways. */
struct flow {
    struct link link;
    size_t host_sent, host_got, guest_sent, guest_got;
    size_t guest_may_send;
};

static void guest_takes_packet(struct guest *guest, struct flow *flows)
{
    struct virtio_vsock_hdr header;
    if (!guest_receive(guest, &header))
        return;
    struct flow *flow = &flows[header.dst_port];
    flow->guest_may_send = (size_t)header.fwd_cnt + header.buf_alloc;
    cr_assert(header.op == VIRTIO_VSOCK_OP_RW || header.op == VIRTIO_VSOCK_OP_CREDIT_UPDATE);
    cr_assert(pattern_matches(guest->payload, flow->guest_got, header.len));
    flow->guest_got += header.len;
    cr_assert_leq(flow->guest_got - flow->link.consumed, flow->link.window);
}

static void step_flow(struct guest *guest, struct flow *flow)
{
    uint8_t bytes[FLOW_CHUNK];
    size_t length = 1 + rig_random(guest->rig, FLOW_CHUNK);
    uint32_t action = rig_random(guest->rig, 8);
    if (action < 3) {
        length = MIN(length, FLOW_BYTES - flow->host_sent);
        pattern_fill(bytes, flow->host_sent, length);
        ssize_t put = write(flow->link.fd, bytes, length);
        flow->host_sent += (size_t)MAX(put, 0);
    } else if (action < 7) {
        length = MIN(length, MIN(FLOW_BYTES, flow->guest_may_send) - flow->guest_sent);
        pattern_fill(bytes, flow->guest_sent, length);
        flow->link.consumed = (uint32_t)flow->guest_got;
        guest_write(guest, &flow->link, bytes, length);
        flow->guest_sent += length;
    } else {
        ssize_t got = read(flow->link.fd, bytes, length);
        cr_assert(pattern_matches(bytes, flow->host_got, (size_t)MAX(got, 0)));
        flow->host_got += (size_t)MAX(got, 0);
    }
}

Test(random, vsock_streams_carry_every_byte_in_any_interleaving)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 24);
    struct flow flows[4];
    for (uint32_t i = 0; i < COUNT_OF(flows); i++) {
        flows[i] = (struct flow){.link = link_open(&guest, i), .guest_may_send = FLOW_CHUNK};
        flows[i].link.window = 30000 << i;
        guest_send(&guest, &flows[i].link, VIRTIO_VSOCK_OP_CREDIT_UPDATE);
    }
    size_t moved = 0;
    for (int step = 0; step < 50000 && moved < 2 * FLOW_BYTES * COUNT_OF(flows); step++) {
        step_flow(&guest, &flows[rig_random(rig, COUNT_OF(flows))]);
        for (uint32_t packets = rig_random(rig, 4); packets > 0; packets--)
            guest_takes_packet(&guest, flows);
        moved = 0;
        for (size_t i = 0; i < COUNT_OF(flows); i++)
            moved += flows[i].host_got + flows[i].guest_got;
    }
    cr_assert_eq(moved, 2 * FLOW_BYTES * COUNT_OF(flows));
}
