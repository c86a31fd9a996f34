/* What a driver can do to a device through its rings and registers. */
#include <linux/virtio_mmio.h>

#include "devices/bus.h"
#include "devices/virtio_mmio.h"
#include "tests/rogue/rogue.h"

enum {
    OUTCOMES_WANTED = 10,
    RESETS = 20,
    POKES = 2000,
    POISON = 0xa5,
    REPLY_SIZE = 513, /* a sector, and a status */
};

static struct queue queues[DEVICE_COUNT];
static uint8_t request[16], reply[REPLY_SIZE]; /* to a disk, zeros mean "read sector 0" */
static volatile uint8_t target[16 * KIB + 1];  /* only a misdeed has a device write here */
static volatile enum device victim;
static volatile bool meddling;

/* The queue in which a request needs nothing from the host. */
static void start_with(enum device device, struct layout layout)
{
    device_negotiate(device);
    device_add_queue(device, device == VSOCK || device == NET, layout);
    device_start(device);
}

static void describe_request(struct queue *queue, volatile void *into, uint32_t length)
{
    queue_describe(queue, 0, request, sizeof(request), VRING_DESC_F_NEXT);
    queue_describe(queue, 1, into, length, VRING_DESC_F_WRITE);
}

static bool serves(enum device device, volatile void *into)
{
    struct queue *queue = &queues[device];
    device_reset(device);
    struct layout layout = queue_prepare(queue);
    describe_request(queue, into, REPLY_SIZE);
    queue_offer(queue, 0);
    start_with(device, layout);
    return queue_drain(queue, device);
}

static void spoil_layout(struct layout *layout, const char *trick)
{
    if (same(trick, "ring outside"))
        layout->table = MEMORY_SIZE;
    if (same(trick, "ring over the end"))
        layout->used = MEMORY_SIZE - 8;
    if (same(trick, "ring that wraps"))
        layout->available = UINT64_MAX - 1;
    if (same(trick, "ring on a device"))
        layout->used = BUS_MMIO_BASE;
    if (same(trick, "huge ring"))
        layout->size = 1U << 31;
}

static void spoil_chain(struct queue *queue, const char *trick)
{
    if (same(trick, "loop"))
        queue->table[0].next = 0;
    if (same(trick, "loop of empty buffers"))
        queue->table[0] = (struct vring_desc){.flags = VRING_DESC_F_NEXT};
    if (same(trick, "loop of tables"))
        queue_describe(queue, 0, queue->table, sizeof(queue->table), VRING_DESC_F_INDIRECT);
    if (same(trick, "table over the end"))
        queue_describe(queue, 0, queue->table, UINT32_MAX - 15, VRING_DESC_F_INDIRECT);
    if (same(trick, "next outside"))
        queue->table[0].next = QUEUE_SIZE;
    if (same(trick, "head outside"))
        queue->available.ring[0] = UINT16_MAX;
    if (same(trick, "index that leaps"))
        queue->available.index = QUEUE_SIZE + 1;
    if (same(trick, "buffer that wraps"))
        queue->table[1].addr = UINT64_MAX - 8;
    if (same(trick, "buffer over the end"))
        queue->table[1].addr = MEMORY_SIZE - REPLY_SIZE + 1;
    for (uint16_t i = 0; same(trick, "total that wraps") && i < 4 * GIB / MEMORY_SIZE + 1; i++)
        queue_describe(queue, i, NULL, MEMORY_SIZE, VRING_DESC_F_NEXT);
}

const char *rings_break(enum device device, const char *trick)
{
    struct queue *queue = &queues[device];
    device_reset(device);
    struct layout layout = queue_prepare(queue);
    describe_request(queue, target, REPLY_SIZE);
    queue_offer(queue, 0);
    spoil_layout(&layout, trick);
    spoil_chain(queue, trick);
    start_with(device, layout);
    if (queue_drain(queue, device))
        return "served";
    return serves(device, reply) ? "refused until reset" : "refused for good";
}

static void dawdle(void)
{
    for (volatile uint32_t left = random_next() % 64; left > 0; left--) {
    }
}

/* Each field in turn is bad for a moment. */
static void rewrite_request(void)
{
    volatile struct vring_desc *table = queues[victim].table;
    while (meddling) {
        uint32_t choice = random_next() % 4;
        if (choice == 0)
            table[1].len = UINT32_MAX / 2;
        else if (choice == 1)
            table[1].addr = UINT64_MAX - 8;
        else if (choice == 2)
            table[0].next = 0;
        else
            queues[victim].available.ring[0] = UINT16_MAX;
        dawdle();
        describe_request(&queues[victim], target, REPLY_SIZE);
        queues[victim].available.ring[0] = 0;
        dawdle();
    }
}

/* The race has been run once each side has won it several times. */
const char *rings_race(enum device device)
{
    struct queue *queue = &queues[device];
    unsigned outcomes[2] = {0};
    victim = device;
    meddling = true;
    describe_request(queue, target, REPLY_SIZE);
    cpu_start_second(rewrite_request);
    while (MIN(outcomes[false], outcomes[true]) < OUTCOMES_WANTED) {
        device_reset(device);
        struct layout layout = queue_prepare(queue);
        queue->available.index = 1;
        start_with(device, layout);
        outcomes[queue_drain(queue, device)]++;
    }
    meddling = false;
    return "served some and refused some";
}

static void fill_ring(struct queue *queue)
{
    while ((uint16_t)(queue->available.index - queue->used.index) < QUEUE_SIZE)
        queue_offer(queue, 0);
}

static bool target_is_all(uint8_t byte)
{
    size_t at = 0;
    while (at < sizeof(target) && target[at] == byte)
        at++;
    return at == sizeof(target);
}

static void keep_disk_busy(void)
{
    while (meddling) {
        fill_ring(&queues[BLK]);
        device_kick(BLK);
    }
}

/* Once a reset has returned, the buffers are the driver's again. A request to another device gives
 * the VMM's loop the turn in which it would touch them. */
const char *rings_reset_in_mid_request(void)
{
    struct queue *queue = &queues[BLK];
    device_reset(BLK);
    describe_request(queue, target, sizeof(target));
    meddling = true;
    for (unsigned round = 0; round < RESETS && meddling; round++) {
        start_with(BLK, queue_prepare(queue));
        if (round == 0)
            cpu_start_second(keep_disk_busy);
        while (target[sizeof(target) - 1] == POISON && !device_is_broken(BLK))
            cpu_nap();
        device_reset(BLK);
        bytes_fill(target, POISON, sizeof(target));
        meddling = serves(RNG, reply) && target_is_all(POISON);
    }
    bool untouched = meddling;
    meddling = false;
    return untouched ? "untouched after each reset" : "written after a reset";
}

/* Every width and alignment, in the windows and in the nothing beyond them. */
const char *rings_poke_registers(void)
{
    for (unsigned i = 0; i < POKES; i++) {
        enum device device = NET + random_next() % DEVICE_COUNT;
        unsigned offset = random_next() % (i % 2 ? VIRTIO_MMIO_WINDOW_SIZE : VIRTIO_MMIO_CONFIG);
        volatile void *place = device_register(device, i % 3 ? offset & ~3U : offset);
        uint32_t width = random_next() % 4;
        if (width == 0)
            *(volatile uint8_t *)place += (uint8_t)random_next();
        else if (width == 1)
            *(volatile uint64_t *)place += random_next();
        else
            *(volatile uint32_t *)place += random_next();
    }
    return "poked";
}

const char *rings_check_health(void)
{
    for (enum device device = NET; device < DEVICE_COUNT; device++) {
        if (!serves(device, reply))
            return "a device refuses";
    }
    return target_is_all(0) ? "well" : "well, with marks";
}

/* To the network, the request is a frame of zeros. */
void rings_flood(enum device device)
{
    static uint8_t zeros[128];
    struct queue *queue = &queues[device];
    if (queue->table[0].addr != ADDRESS(zeros)) {
        device_reset(device);
        start_with(device, queue_prepare(queue));
        describe_request(queue, target, REPLY_SIZE);
        queue_describe(queue, 0, zeros, sizeof(zeros), VRING_DESC_F_NEXT);
    }
    fill_ring(queue);
    for (unsigned i = 0; i < 16; i++)
        device_kick(device);
}
