/* The rings, through the simplest device. */
#include <string.h>

#include "devices/virtqueue.h"
#include "tests/devices/driver.h"

#define NEXT VRING_DESC_F_NEXT
#define WRITE VRING_DESC_F_WRITE
#define INDIRECT VRING_DESC_F_INDIRECT
#define DATA RIG_HIGH_ADDRESS
#define TABLE (RIG_HIGH_ADDRESS + MIB + 1) /* it need not be aligned */

static const struct piece entropy = {DATA, 16, true};

static void offer_table(struct driver *driver, const struct vring_desc *table, size_t count)
{
    memcpy(rig_at(driver->rig, TABLE), table, count * sizeof(*table));
    driver->queues[0].ring.desc[0] =
        (struct vring_desc){TABLE, (uint32_t)(count * sizeof(*table)), INDIRECT, 0};
    driver_offer(driver, 0, 0);
    rig_settle(driver->rig);
}

Test(virtqueue, indirect_table_follows_direct_descriptors)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "rng", 0, DRIVER_ALL_FEATURES);
    struct vring_desc table[] = {
        {DATA, 10, WRITE | NEXT, 2}, {DATA, 20, WRITE, 0}, {0, 0, NEXT, 1}};
    memcpy(rig_at(rig, TABLE), table, sizeof(table));
    driver.queues[0].ring.desc[0] = (struct vring_desc){DATA, 5, WRITE | NEXT, 9};
    driver.queues[0].ring.desc[9] = (struct vring_desc){TABLE, sizeof(table), INDIRECT, 0};
    driver_offer(&driver, 0, 0);
    rig_settle(rig);
    cr_assert_eq(driver_collect(&driver, 0).len, 35);
}

Test(virtqueue, chain_is_limited_in_buffers_and_in_bytes)
{
    static const struct {
        uint16_t count;
        uint32_t length;
        bool allowed;
    } cases[] = {{256, 1, true}, {257, 1, false}, {63, 64 * MIB, true}, {64, 64 * MIB, false}};
    AUTO_RIG struct rig *rig = rig_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct driver driver = driver_start(rig, "rng", 0, DRIVER_ALL_FEATURES);
        struct vring_desc table[257];
        for (uint16_t j = 0; j < cases[i].count; j++)
            table[j] = (struct vring_desc){DATA, cases[i].length, NEXT, j + 1};
        table[cases[i].count - 1].flags = 0;
        offer_table(&driver, table, cases[i].count);
        cr_assert_eq(driver_used_count(&driver, 0), cases[i].allowed, "case %zu", i);
        cr_assert_eq(driver_needs_reset(&driver), !cases[i].allowed, "case %zu", i);
    }
}

static void assert_broken(struct driver *driver, const char *why)
{
    rig_settle(driver->rig);
    cr_assert(driver_needs_reset(driver), "%s", why);
    cr_assert(driver_interrupted(driver), "%s", why);
    cr_assert_eq(driver_read(driver, VIRTIO_MMIO_INTERRUPT_STATUS), VIRTIO_MMIO_INT_CONFIG);
    driver_add(driver, 0, &entropy, 1);
    driver_write(driver, VIRTIO_MMIO_QUEUE_NOTIFY, 0);
    rig_settle(driver->rig);
    cr_assert_eq(driver_used_count(driver, 0), 0, "%s", why);
}

Test(virtqueue, malformed_chain_stops_the_device_until_reset)
{
    static const struct {
        const char *why;
        struct vring_desc ring[2], table[1];
    } cases[] = {
        {"loop", .ring = {{DATA, 1, NEXT, 1}, {DATA, 1, NEXT, 0}}},
        {"loop of empty buffers", .ring = {{DATA, 0, NEXT, 0}}},
        {"next outside the ring", .ring = {{DATA, 1, NEXT, DRIVER_QUEUE_SIZE}}},
        {"address wraps", .ring = {{UINT64_MAX - 3, 8, WRITE, 0}}},
        {"huge length", .ring = {{DATA, UINT32_MAX, WRITE, 0}}},
        {"one byte past memory", .ring = {{RIG_LOW_SIZE - 8, 9, WRITE, 0}}},
        {"in the hole", .ring = {{2 * GIB, 1, WRITE, 0}}},
        {"readable after writable", .ring = {{DATA, 1, WRITE | NEXT, 1}, {DATA, 1, 0, 0}}},
        {"empty table", .ring = {{TABLE, 0, INDIRECT, 0}}},
        {"ragged table", .ring = {{TABLE, 17, INDIRECT, 0}}},
        {"table outside memory", .ring = {{RIG_LOW_SIZE - 16, 32, INDIRECT, 0}}},
        {"chained table", .ring = {{TABLE, 16, INDIRECT | NEXT, 1}}},
        {"nested table", {{TABLE, 16, INDIRECT, 0}}, {{TABLE, 16, INDIRECT, 0}}},
        {"loop in a table", {{TABLE, 16, INDIRECT, 0}}, {{DATA, 1, NEXT, 0}}},
        {"next outside the table", {{TABLE, 16, INDIRECT, 0}}, {{DATA, 1, NEXT, 1}}},
    };
    AUTO_RIG struct rig *rig = rig_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct driver driver = driver_start(rig, "rng", 0, DRIVER_ALL_FEATURES);
        driver_request(&driver, 0, &entropy, 1);
        driver_write(&driver, VIRTIO_MMIO_INTERRUPT_ACK, VIRTIO_MMIO_INT_VRING);
        cr_assert(driver_interrupted(&driver));
        memcpy(driver.queues[0].ring.desc, cases[i].ring, sizeof(cases[i].ring));
        memcpy(rig_at(rig, TABLE), cases[i].table, sizeof(cases[i].table));
        driver_offer(&driver, 0, 0);
        assert_broken(&driver, cases[i].why);
    }
    cr_assert(rig_goes_idle(rig));
}

Test(virtqueue, malformed_available_ring_stops_the_device)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "rng", 0, DRIVER_ALL_FEATURES);
    driver_offer(&driver, 0, DRIVER_QUEUE_SIZE);
    assert_broken(&driver, "head outside the ring");

    driver = driver_start(rig, "rng", 0, DRIVER_ALL_FEATURES);
    driver.queues[0].ring.avail->idx = DRIVER_QUEUE_SIZE + 1;
    driver_write(&driver, VIRTIO_MMIO_QUEUE_NOTIFY, 0);
    assert_broken(&driver, "index too far ahead");

    rig_restore(rig);
    assert_broken(&driver, "restored");
}

Test(virtqueue, event_index_holds_back_interrupts)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "rng", 0, DRIVER_ALL_FEATURES);
    vring_used_event(&driver.queues[0].ring) = 2;
    for (int i = 0; i < 5; i++) {
        driver_add(&driver, 0, &entropy, 1);
        rig_settle(rig);
        cr_assert_eq(driver_used_count(&driver, 0), i + 1);
        cr_assert_eq(driver_interrupted(&driver), i == 2);
    }
}

Test(virtqueue, flag_holds_back_interrupts_without_event_index)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "rng", 0, 1ULL << VIRTIO_F_VERSION_1);
    driver.queues[0].ring.avail->flags = VRING_AVAIL_F_NO_INTERRUPT;
    driver_request(&driver, 0, &entropy, 1);
    cr_assert_not(driver_interrupted(&driver));
    driver.queues[0].ring.avail->flags = 0;
    driver_request(&driver, 0, &entropy, 1);
    cr_assert(driver_interrupted(&driver));
}

Test(virtqueue, indexes_wrap)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "balloon", 0, DRIVER_ALL_FEATURES);
    for (int batch = 0; batch < 300; batch++) {
        for (int i = 0; i < 251; i++)
            driver_add(&driver, 0, &entropy, 1);
        rig_settle(rig);
        cr_assert_eq(driver_used_count(&driver, 0), 251);
        cr_assert(driver_interrupted(&driver));
        driver.queues[0].next_used += 250;
        driver_collect(&driver, 0);
    }
}

Test(virtqueue, heavy_queue_shares_the_loop_and_needs_no_second_kick)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver heavy = driver_start(rig, "rng", 0, DRIVER_ALL_FEATURES);
    struct driver light = driver_start(rig, "balloon", 0, DRIVER_ALL_FEATURES);
    for (int i = 0; i < 10; i++)
        driver_add(&heavy, 0, &(struct piece){DATA, 4 * MIB, true}, 1);
    driver_add(&light, 0, &entropy, 1);
    while (driver_used_count(&light, 0) == 0)
        loop_run_once(rig->config.loop, 0);
    cr_assert_lt(driver_used_count(&heavy, 0), 10);
    rig_settle(rig);
    cr_assert_eq(driver_used_count(&heavy, 0), 10);
}

Test(virtqueue, turn_ends_with_the_chain_that_brings_it_to_4_mib)
{
    AUTO_RIG struct rig *rig = rig_new();
    for (uint32_t less = 0; less <= 1; less++) {
        struct virtqueue queue = {.size = 4, .available_address = 0x2000, .used_address = 0x3000};
        struct chain chain;
        *(struct vring_desc *)rig_at(rig, 0) = (struct vring_desc){DATA, 2 * MIB - less, 0, 0};
        ((struct vring_avail *)rig_at(rig, queue.available_address))->idx = 4;
        virtqueue_enable(&queue, &rig->memory);
        virtqueue_begin_turn(&queue, true);
        while (virtqueue_take(&queue, &chain)) {
        }
        cr_assert_eq(queue.next, 2 + less);
        cr_assert(virtqueue_wants_turn(&queue));
    }
}

Test(virtqueue, turn_ends_though_the_driver_keeps_adding)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct virtqueue queue = {.size = 4, .available_address = 0x2000, .used_address = 0x3000};
    struct vring_avail *available = rig_at(rig, queue.available_address);
    struct chain chain;
    virtqueue_enable(&queue, &rig->memory);
    virtqueue_begin_turn(&queue, true);
    for (available->idx = 1; available->idx < 1000 && virtqueue_take(&queue, &chain);)
        available->idx++;
    cr_assert_eq(queue.next, VIRTQUEUE_MAX_SIZE);
    cr_assert(virtqueue_wants_turn(&queue));
}
