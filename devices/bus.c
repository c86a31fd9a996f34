#include "devices/bus.h"

#include <linux/virtio_mmio.h>
#include <string.h>

#include "base/alloc.h"
#include "devices/serial.h"
#include "devices/virtio_mmio.h"
#include "devices/vmgenid.h"
#include "devices/vsock.h"

/* Every virtio device. The order gives each its address and interrupt, which snapshots rely on. */
static const struct virtio_ops *const virtio_kinds[] = {
    &virtio_vsock_ops, &virtio_net_ops, &virtio_rng_ops, &virtio_balloon_ops, &virtio_blk_ops,
};

enum {
    SERIAL_SLOT,
    VMGENID_SLOT,
    FIRST_VIRTIO_SLOT,
    MAX_VIRTIO = COUNT_OF(virtio_kinds) + BUS_MAX_DISKS,
    FIRST_IRQ = 4, /* where a PC has its serial port; the other slots follow */
};

struct bus {
    struct bus_slot slots[FIRST_VIRTIO_SLOT + MAX_VIRTIO];
    struct serial serial;
    struct vmgenid vmgenid;
    struct interrupt vmgenid_interrupt;
    struct virtio_device *virtio[MAX_VIRTIO];
    size_t virtio_count;
    struct virtio_device *vsock;
    bool loaded, started;
};

static struct bus_slot plain_slot(enum bus_slot_kind kind, const char *name, size_t index,
                                  uint64_t address, uint64_t size)
{
    return (struct bus_slot){
        .kind = kind,
        .name = name,
        .address = address,
        .size = size,
        .irq = (uint32_t)(FIRST_IRQ + index),
        .kick_fd = -1,
    };
}

static struct interrupt line_of(const struct bus_slot *slot, const struct bus_config *config)
{
    return (struct interrupt){config->interrupt, config->interrupt_context, slot->irq};
}

static int add_plain_devices(struct bus *bus, const struct bus_config *config, struct error *err)
{
    bus->slots[SERIAL_SLOT] =
        plain_slot(BUS_SLOT_SERIAL, "serial", SERIAL_SLOT, SERIAL_PORT, SERIAL_PORT_COUNT);
    bus->slots[VMGENID_SLOT] = plain_slot(BUS_SLOT_VMGENID, "vmgenid", VMGENID_SLOT,
                                          config->vmgenid_address, VMGENID_SIZE);
    serial_init(&bus->serial, config->console_fd, line_of(&bus->slots[SERIAL_SLOT], config));
    bus->vmgenid_interrupt = line_of(&bus->slots[VMGENID_SLOT], config);
    return vmgenid_init(&bus->vmgenid, config->memory, config->vmgenid_address, err);
}

static void plug_in(struct bus *bus, const struct bus_config *config, struct virtio_device *device)
{
    struct bus_slot *slot = &bus->slots[FIRST_VIRTIO_SLOT + bus->virtio_count];
    slot->name = device->ops->name;
    device->interrupt = line_of(slot, config);
    slot->kick_fd = device->ops->kicked_often ? device->kick_fd : -1;
    slot->kick_address = slot->address + VIRTIO_MMIO_QUEUE_NOTIFY;
    bus->virtio[bus->virtio_count++] = device;
    if (device->ops == &virtio_vsock_ops)
        bus->vsock = device;
}

static int add_virtio_devices(struct bus *bus, const struct bus_config *config, struct error *err)
{
    if (config->disk_count > BUS_MAX_DISKS)
        return error_set(err, "a machine can have at most %d writable disks", BUS_MAX_DISKS);
    for (size_t i = 0; i < MAX_VIRTIO; i++)
        bus->slots[FIRST_VIRTIO_SLOT + i] =
            plain_slot(BUS_SLOT_VIRTIO, "empty", FIRST_VIRTIO_SLOT + i,
                       BUS_MMIO_BASE + i * VIRTIO_MMIO_WINDOW_SIZE, VIRTIO_MMIO_WINDOW_SIZE);
    for (size_t kind = 0; kind < COUNT_OF(virtio_kinds); kind++) {
        const struct virtio_ops *ops = virtio_kinds[kind];
        size_t count = ops->count ? ops->count(config) : 1;
        for (size_t instance = 0; instance < count; instance++) {
            struct virtio_device *device = virtio_new(ops, config, instance, err);
            if (!device)
                return -1;
            plug_in(bus, config, device);
        }
    }
    return 0;
}

struct bus *bus_new(const struct bus_config *config, struct error *err)
{
    struct bus *bus = NEW(struct bus);
    if (add_plain_devices(bus, config, err) || add_virtio_devices(bus, config, err)) {
        bus_free(bus);
        return NULL;
    }
    return bus;
}

void bus_free(struct bus *bus)
{
    if (!bus)
        return;
    for (size_t i = 0; i < bus->virtio_count; i++)
        virtio_free(bus->virtio[i]);
    free(bus);
}

const struct bus_slot *bus_slots(const struct bus *bus, size_t *count)
{
    *count = COUNT_OF(bus->slots);
    return bus->slots;
}

static bool access_nothing(void *data, size_t length, bool is_write)
{
    if (!is_write)
        memset(data, UINT8_MAX, length);
    return false;
}

bool bus_mmio(struct bus *bus, uint64_t address, void *data, size_t length, bool is_write)
{
    uint64_t index = (address - BUS_MMIO_BASE) / VIRTIO_MMIO_WINDOW_SIZE;
    if (address < BUS_MMIO_BASE || index >= MAX_VIRTIO)
        return access_nothing(data, length, is_write);
    virtio_mmio_access(bus->virtio[index], address % VIRTIO_MMIO_WINDOW_SIZE, data, length,
                       is_write);
    return true;
}

bool bus_port(struct bus *bus, uint16_t port, void *data, size_t length, bool is_write)
{
    uint8_t *byte = data;
    if (port < SERIAL_PORT || port >= SERIAL_PORT + SERIAL_PORT_COUNT || length != 1)
        return access_nothing(data, length, is_write);
    if (is_write)
        serial_write(&bus->serial, port - SERIAL_PORT, *byte);
    else
        *byte = serial_read(&bus->serial, port - SERIAL_PORT);
    return true;
}

void bus_pause(struct bus *bus)
{
    for (size_t i = 0; i < bus->virtio_count; i++)
        virtio_pause(bus->virtio[i]);
}

void bus_resume(struct bus *bus)
{
    bool after_load = bus->loaded && !bus->started;
    if (!bus->started)
        vmgenid_publish(&bus->vmgenid);
    if (after_load) {
        interrupt_raise(&bus->vmgenid_interrupt);
        serial_repeat_interrupt(&bus->serial);
    }
    for (size_t i = 0; i < bus->virtio_count; i++)
        virtio_resume(bus->virtio[i], after_load);
    bus->started = true;
}

void bus_state(struct bus *bus, struct state *state)
{
    uint32_t count = (uint32_t)bus->virtio_count;
    state_begin(state, "bus", 1);
    state_u32(state, &count);
    if (count < COUNT_OF(virtio_kinds) || count > bus->virtio_count)
        state_fail(state, "it has %u virtio devices and this machine has %zu: the disks differ",
                   count, bus->virtio_count);
    state_end(state);

    serial_state(&bus->serial, state);
    vmgenid_state(&bus->vmgenid, state);
    for (size_t i = 0; i < MIN(count, bus->virtio_count); i++)
        virtio_state(bus->virtio[i], state);
    bus->loaded |= state->loading;
}

int bus_flush(struct bus *bus, struct error *err)
{
    int result = 0;
    for (size_t i = 0; i < bus->virtio_count; i++) {
        struct virtio_device *device = bus->virtio[i];
        if (device->ops->flush && device->ops->flush(device, err))
            result = -1;
    }
    return result;
}

void bus_vsock_connect(struct bus *bus, uint32_t port, int fd)
{
    vsock_connect(bus->vsock, port, fd);
}

void bus_vsock_accept(struct bus *bus, uint32_t token, int fd)
{
    vsock_answer(bus->vsock, token, fd);
}

void bus_vsock_refuse(struct bus *bus, uint32_t token)
{
    vsock_answer(bus->vsock, token, -1);
}
