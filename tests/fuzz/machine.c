#include "tests/fuzz/machine.h"

#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/socket.h"

enum {
    RINGS_AT = GUEST_PAGE_SIZE, /* after the generation id */
    RING_ROOM = 2 * GUEST_PAGE_SIZE,
    BUFFERS_AT = RINGS_AT + MACHINE_QUEUES * RING_ROOM,
    DISK_BYTE = 'd',
    SETTLING_ROUNDS = 3,
    MOST_RESTORES = 3, /* in one input; each takes as long as dozens of other steps */
};

static uint8_t readable_copy[MACHINE_HIGH_SIZE], disk_copy[MACHINE_DISK_SIZE];

static struct guest_region guarded_region(uint64_t address, uint64_t size)
{
    uint8_t *map =
        mmap(NULL, size + 2 * GUEST_PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(map != MAP_FAILED && mprotect(map + GUEST_PAGE_SIZE, size, PROT_READ | PROT_WRITE) == 0);
    return (struct guest_region){address, size, map + GUEST_PAGE_SIZE};
}

const struct guest_memory *machine_memory(void)
{
    static struct guest_memory memory;
    if (memory.region_count == 0)
        memory = (struct guest_memory){{guarded_region(0, MACHINE_LOW_SIZE),
                                        guarded_region(MACHINE_HIGH_ADDRESS, MACHINE_HIGH_SIZE)},
                                       2};
    for (size_t i = 0; i < memory.region_count; i++)
        memset(memory.regions[i].host, 0, memory.regions[i].size);
    return &memory;
}

static uint8_t *low_memory(const struct machine *machine)
{
    return machine->config.memory->regions[0].host;
}

static uint8_t *high_memory(const struct machine *machine)
{
    return machine->config.memory->regions[1].host;
}

static void write_register(const struct machine *machine, uint64_t offset, uint32_t value)
{
    bus_mmio(machine->bus, machine->base + offset, &value, sizeof(value), true);
}

static void start_queue(struct machine *machine, uint32_t index, uint32_t size)
{
    uint8_t *memory = low_memory(machine);
    struct machine_queue *queue = &machine->queues[index];
    memset(queue, 0, sizeof(*queue));
    vring_init(&queue->ring, size, memset(memory + RINGS_AT + index * RING_ROOM, 0, RING_ROOM),
               VRING_USED_ALIGN_SIZE);
    write_register(machine, VIRTIO_MMIO_QUEUE_SEL, index);
    write_register(machine, VIRTIO_MMIO_QUEUE_NUM, size);
    write_register(machine, VIRTIO_MMIO_QUEUE_DESC_LOW, (uint8_t *)queue->ring.desc - memory);
    write_register(machine, VIRTIO_MMIO_QUEUE_AVAIL_LOW, (uint8_t *)queue->ring.avail - memory);
    write_register(machine, VIRTIO_MMIO_QUEUE_USED_LOW, (uint8_t *)queue->ring.used - memory);
    write_register(machine, VIRTIO_MMIO_QUEUE_READY, 1);
}

static void start_driver(struct machine *machine, uint32_t refused_features, uint32_t queue_size)
{
    uint32_t offered;
    write_register(machine, VIRTIO_MMIO_STATUS, 0);
    bus_mmio(machine->bus, machine->base + VIRTIO_MMIO_DEVICE_FEATURES, &offered, sizeof(offered),
             false);
    write_register(machine, VIRTIO_MMIO_DRIVER_FEATURES, offered & ~refused_features);
    write_register(machine, VIRTIO_MMIO_DRIVER_FEATURES_SEL, 1);
    write_register(machine, VIRTIO_MMIO_DRIVER_FEATURES, 1U << (VIRTIO_F_VERSION_1 - 32));
    write_register(machine, VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_FEATURES_OK);
    for (uint32_t index = 0; index < MACHINE_QUEUES; index++)
        start_queue(machine, index, queue_size);
    write_register(machine, VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_DRIVER_OK);
    machine->next_readable = 0;
    machine->next_writable = BUFFERS_AT;
}

static void on_vsock_incoming(void *context, UNUSED uint32_t port, uint32_t token)
{
    ((struct machine *)context)->vsock_token = token;
}

static uint64_t find_device(const struct machine *machine)
{
    size_t count;
    size_t index = 0;
    const struct bus_slot *slots = bus_slots(machine->bus, &count);
    while (index < count && strcmp(slots[index].name, machine->target->name) != 0)
        index++;
    CHECK(index + machine->target->instance < count);
    return slots[index + machine->target->instance].address;
}

void machine_start(struct machine *machine, const struct device_target *target)
{
    struct error err;
    struct input disk = {memset(disk_copy, DISK_BYTE, sizeof(disk_copy)), sizeof(disk_copy)};
    memset(readable_copy, 0, sizeof(readable_copy));
    *machine = (struct machine){
        .target = target, .honest = true, .image = input_file(disk), .volume = input_file(disk)};
    struct bus_config *config = &machine->config;
    *config = (struct bus_config){.loop = loop_new(&err),
                                  .memory = machine_memory(),
                                  .image = disk_open(&machine->image, 1, &err),
                                  .disks = {disk_open(&machine->volume, 1, &err)},
                                  .disk_count = 1,
                                  .mtu = MACHINE_MTU,
                                  .vsock_incoming = on_vsock_incoming,
                                  .context = machine};
    CHECK(!socket_pair(SOCK_STREAM | SOCK_NONBLOCK, &machine->console, &config->console_fd, &err));
    CHECK(!socket_pair(SOCK_SEQPACKET, &machine->network, &config->network_fd, &err));
    /* So that a few frames fill it. */
    CHECK(!setsockopt(config->network_fd, SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)));
    machine->bus = bus_new(config, &err);
    CHECK(machine->bus);
    bus_resume(machine->bus);
    machine->base = find_device(machine);
    start_driver(machine, 0, MACHINE_QUEUE_SIZE);
}

void machine_stop(struct machine *machine)
{
    struct bus_config *config = &machine->config;
    uint8_t image[MACHINE_DISK_SIZE + 1];
    CHECK(pread(machine->image, image, sizeof(image), 0) == MACHINE_DISK_SIZE);
    CHECK(memcmp(image, disk_copy, MACHINE_DISK_SIZE) == 0);
    CHECK(lseek(machine->volume, 0, SEEK_END) == MACHINE_DISK_SIZE);
    bus_free(machine->bus);
    loop_free(config->loop);
    disk_close(config->image);
    disk_close(config->disks[0]);
    int *fds[] = {&machine->console, &machine->network, &config->console_fd, &config->network_fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fd_close(fds[i]);
}

static void collect_used(struct machine *machine, uint32_t index)
{
    struct machine_queue *queue = &machine->queues[index];
    while (queue->next_used != queue->ring.used->idx) {
        uint32_t place = queue->next_used++ % queue->ring.num;
        struct vring_used_elem used = queue->ring.used->ring[place];
        CHECK(used.id == queue->ring.avail->ring[place] && used.len <= queue->chains[used.id].room);
        CHECK(queue->chains[used.id].descriptors > 0);
        queue->descriptors_out -= queue->chains[used.id].descriptors;
        queue->chains[used.id].descriptors = 0;
        struct input written = {low_memory(machine) + queue->chains[used.id].address, used.len};
        if (machine->target->used)
            machine->target->used(machine, index, written);
    }
}

void machine_settle(struct machine *machine)
{
    for (int round = 0; round < SETTLING_ROUNDS; round++)
        loop_run_once(machine->config.loop, 0);
    if (!machine->honest)
        return;
    for (uint32_t index = 0; index < MACHINE_QUEUES; index++)
        collect_used(machine, index);
    CHECK(memcmp(high_memory(machine), readable_copy, machine->next_readable) == 0);
}

static void add_descriptor(struct machine_queue *queue, uint64_t address, uint32_t length,
                           uint16_t flags)
{
    uint16_t index = queue->next_descriptor;
    queue->next_descriptor = (index + 1) % queue->ring.num;
    queue->ring.desc[index] = (struct vring_desc){address, length, flags, queue->next_descriptor};
}

void machine_offer(struct machine *machine, uint32_t index, struct input readable, uint32_t room,
                   uint32_t cut)
{
    enum {
        DESCRIPTORS = 4
    };
    struct machine_queue *queue = &machine->queues[index];
    if (queue->descriptors_out + DESCRIPTORS > queue->ring.num ||
        readable.length > MACHINE_HIGH_SIZE - machine->next_readable ||
        room > MACHINE_LOW_SIZE - machine->next_writable)
        return;
    uint16_t head = queue->next_descriptor;
    uint64_t from = MACHINE_HIGH_ADDRESS + machine->next_readable;
    uint64_t to = machine->next_writable;
    uint32_t first = MIN(cut, readable.length);
    add_descriptor(queue, from, first, VRING_DESC_F_NEXT);
    add_descriptor(queue, from + first, readable.length - first, VRING_DESC_F_NEXT);
    first = MIN(cut, room);
    add_descriptor(queue, to, first, VRING_DESC_F_NEXT | VRING_DESC_F_WRITE);
    add_descriptor(queue, to + first, room - first, VRING_DESC_F_WRITE);

    memcpy(high_memory(machine) + machine->next_readable, readable.data, readable.length);
    memcpy(readable_copy + machine->next_readable, readable.data, readable.length);
    machine->next_readable += readable.length;
    machine->next_writable += room;
    queue->chains[head].address = to;
    queue->chains[head].room = room;
    queue->chains[head].descriptors = DESCRIPTORS;
    queue->descriptors_out += machine->honest ? DESCRIPTORS : 0;
    queue->ring.avail->ring[queue->ring.avail->idx++ % queue->ring.num] = head;
    write_register(machine, VIRTIO_MMIO_QUEUE_NOTIFY, index);
}

void machine_save(struct machine *machine, struct buffer *out)
{
    struct error err;
    struct state state = state_saver(out);
    bus_pause(machine->bus);
    bus_state(machine->bus, &state);
    CHECK(state_finish(&state, &err) == 0);
    bus_resume(machine->bus);
}

int machine_load(struct machine *machine, const struct buffer *saved, struct error *err)
{
    bus_free(machine->bus);
    machine->bus = bus_new(&machine->config, err);
    CHECK(machine->bus);
    struct state state = state_loader(saved->data, saved->length);
    bus_state(machine->bus, &state);
    if (state_finish(&state, err))
        return -1;
    bus_resume(machine->bus);
    return 0;
}

static void step_settle(struct machine *machine, UNUSED struct input *input)
{
    machine_settle(machine);
}

static void step_offer(struct machine *machine, struct input *input)
{
    uint32_t queue = take_byte(input) % MACHINE_QUEUES;
    uint32_t room = take_number(input, 2);
    uint32_t cut = take_byte(input);
    machine_offer(machine, queue, take_counted(input), room, cut);
}

static void step_own(struct machine *machine, struct input *input)
{
    if (machine->target->step)
        machine->target->step(machine, input);
}

static void step_restart(struct machine *machine, struct input *input)
{
    uint32_t size = MACHINE_QUEUE_SIZE >> take_byte(input) % 7;
    start_driver(machine, take_number(input, 4), size);
}

/* Whatever a guest has done to a device, what it saves must load, and then save the same. */
static void step_restore(struct machine *machine, UNUSED struct input *input)
{
    struct error err;
    AUTO_BUFFER struct buffer saved = {0};
    AUTO_BUFFER struct buffer again = {0};
    if (machine->restores++ >= MOST_RESTORES)
        return;
    machine_save(machine, &saved);
    CHECK(machine_load(machine, &saved, &err) == 0);
    machine_save(machine, &again);
    CHECK(buffers_equal(&saved, &again));
}

static void step_pause(struct machine *machine, UNUSED struct input *input)
{
    static uint8_t before[MACHINE_LOW_SIZE];
    struct error err;
    bus_pause(machine->bus);
    memcpy(before, low_memory(machine), sizeof(before));
    machine_settle(machine);
    CHECK(memcmp(before, low_memory(machine), sizeof(before)) == 0);
    CHECK(bus_flush(machine->bus, &err) == 0);
    bus_resume(machine->bus);
}

static void step_scribble(struct machine *machine, struct input *input)
{
    uint8_t choice = take_byte(input);
    const struct vring *ring = &machine->queues[choice % MACHINE_QUEUES].ring;
    void *places[] = {ring->desc, ring->avail, ring->used, high_memory(machine)};
    uint8_t *at = (uint8_t *)places[choice / MACHINE_QUEUES % COUNT_OF(places)] + take_byte(input);
    struct input bytes = take_counted(input);
    memcpy(at, bytes.data, bytes.length);
    machine->honest = false;
    write_register(machine, VIRTIO_MMIO_QUEUE_NOTIFY, 0);
}

static void step_register(struct machine *machine, struct input *input)
{
    uint64_t offset = take_byte(input) * sizeof(uint32_t);
    write_register(machine, offset, take_number(input, 4));
    machine->honest = false;
}

void machine_step(struct machine *machine, struct input *input)
{
    static void (*const steps[])(struct machine *, struct input *) = {
        step_settle,  step_offer, step_own,      step_restart,
        step_restore, step_pause, step_scribble, step_register,
    };
    steps[take_byte(input) % COUNT_OF(steps)](machine, input);
}

void machine_run(const struct device_target *target, struct input input)
{
    struct machine machine;
    machine_start(&machine, target);
    while (input.length > 0)
        machine_step(&machine, &input);
    machine_settle(&machine);
    machine_stop(&machine);
}
