#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "tests/devices/vsock_driver.h"

static const struct piece entropy = {RIG_HIGH_ADDRESS, 16, true};

/* A guest keeps the layout that it booted with, so changing this breaks every snapshot. */
Test(bus, layout_is_fixed)
{
    static const char *const names[] = {"serial", "vmgenid", "vsock", "net",   "rng",   "balloon",
                                        "blk",    "blk",     "empty", "empty", "empty", "empty"};
    AUTO_RIG struct rig *rig = rig_new();
    size_t count;
    const struct bus_slot *slots = bus_slots(rig->bus, &count);
    cr_assert_eq(count, COUNT_OF(names));
    for (size_t i = 0; i < count; i++) {
        cr_assert_str_eq(slots[i].name, names[i]);
        cr_assert_eq(slots[i].irq, 4 + i);
        cr_assert(i < 2 || slots[i].address == 0xd0000000 + (i - 2) * 0x1000);
    }
}

Test(bus, empty_addresses_read_as_ones)
{
    AUTO_RIG struct rig *rig = rig_new();
    const struct bus_slot *last = rig_slot(rig, "empty", 3);
    uint16_t values[4] = {0};
    cr_assert_not(bus_mmio(rig->bus, BUS_MMIO_BASE - 2, &values[0], 2, false));
    cr_assert_not(bus_mmio(rig->bus, last->address + last->size, &values[1], 2, false));
    cr_assert_not(bus_port(rig->bus, 0x400, &values[2], 2, false));
    cr_assert_not(bus_port(rig->bus, 0x3f8, &values[3], 2, false));
    for (size_t i = 0; i < COUNT_OF(values); i++)
        cr_assert_eq(values[i], UINT16_MAX);
}

Test(bus, an_empty_window_has_the_device_id_0_and_ignores_writes)
{
    AUTO_RIG struct rig *rig = rig_new();
    uint64_t window = rig_slot(rig, "empty", 0)->address;
    uint32_t words[] = {1, 1, 1};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        cr_assert(bus_mmio(rig->bus, window + 4 * i, &words[i], 4, true));
        cr_assert(bus_mmio(rig->bus, window + 4 * i, &words[i], 4, false));
    }
    cr_assert_arr_eq(words, ((uint32_t[]){0x74726976, 2, 0}), sizeof(words));
}

static void assert_cannot_make(const struct bus_config *config, const char *cause)
{
    struct error err;
    int lowest_free = dup(0);
    close(lowest_free);
    cr_assert_null(bus_new(config, &err));
    cr_assert_not_null(strstr(err.text, cause), "%s", err.text);
    AUTO_CLOSE int again = dup(0);
    cr_assert_eq(again, lowest_free);
}

Test(bus, bad_configuration_is_named_and_leaves_nothing_open)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct bus_config config = rig->config;
    config.disk_count = BUS_MAX_DISKS + 1;
    assert_cannot_make(&config, "at most 5 writable disks");
    config.vmgenid_address = RIG_LOW_SIZE - 8;
    assert_cannot_make(&config, "outside guest memory");
}

Test(bus, running_out_of_descriptors_is_an_error_at_each_step)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct rlimit original;
    cr_assert_eq(getrlimit(RLIMIT_NOFILE, &original), 0);
    struct bus *bus = NULL;
    for (rlim_t most = 0; !bus; most++) {
        struct error err;
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, original.rlim_max});
        bus = bus_new(&rig->config, &err);
        setrlimit(RLIMIT_NOFILE, &original);
        cr_assert(bus || strstr(err.text, "Too many open files"));
    }
    bus_free(bus);
}

static void protect_memory(struct rig *rig, int protection)
{
    for (size_t i = 0; i < rig->memory.region_count; i++)
        cr_assert_eq(mprotect(rig->memory.regions[i].host, rig->memory.regions[i].size, protection),
                     0);
}

Test(bus, paused_devices_leave_memory_alone_and_then_catch_up)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver rng = driver_start(rig, "rng", 0, DRIVER_ALL_FEATURES);
    struct driver net = driver_start(rig, "net", 0, DRIVER_ALL_FEATURES);
    struct guest guest = guest_start(rig, 4);
    struct link link = link_open(&guest, 7);
    driver_add(&rng, 0, &entropy, 1);
    driver_add(&net, 0, &(struct piece){RIG_HIGH_ADDRESS, 100, true}, 1);

    bus_pause(rig->bus);
    protect_memory(rig, PROT_NONE);
    host_write(&link, "meanwhile");
    cr_assert_eq(write(rig->network, (uint8_t[60]){0}, 60), 60);
    cr_assert(rig_goes_idle(rig));
    protect_memory(rig, PROT_READ | PROT_WRITE);

    bus_resume(rig->bus);
    guest_expect_text(&guest, &link, "meanwhile");
    cr_assert_eq(driver_used_count(&rng, 0), 1);
    cr_assert_eq(driver_used_count(&net, 0), 1);
}

Test(bus, restoring_idle_devices_writes_to_no_ring)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "rng", 0, DRIVER_ALL_FEATURES);
    driver_request(&driver, 0, &entropy, 1);
    cr_assert_eq(mprotect(driver.queues[0].ring.used, GUEST_PAGE_SIZE, PROT_READ), 0);
    rig_restore(rig);
    cr_assert_eq(driver_used_count(&driver, 0), 0);
}

Test(bus, load_repeats_only_an_interrupt_that_was_not_acknowledged)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "rng", 0, DRIVER_ALL_FEATURES);
    driver_request(&driver, 0, &entropy, 1);
    rig_restore(rig);
    cr_assert(driver_interrupted(&driver));
    driver_write(&driver, VIRTIO_MMIO_INTERRUPT_ACK, VIRTIO_MMIO_INT_VRING);
    rig_restore(rig);
    cr_assert_not(driver_interrupted(&driver));
    cr_assert_eq(driver_request(&driver, 0, &entropy, 1), entropy.length);
}

static void assert_refused(struct rig *rig, const struct buffer *saved, const char *cause)
{
    struct error err;
    cr_assert_eq(rig_load(rig, saved, &err), -1);
    cr_assert_not_null(strstr(err.text, cause), "%s", err.text);
}

Test(bus, state_of_a_different_machine_is_refused_with_the_reason)
{
    AUTO_RIG struct rig *rig = rig_new();
    AUTO_BUFFER struct buffer saved = {0};
    driver_start(rig, "vsock", 0, DRIVER_ALL_FEATURES);
    rig_save(rig, &saved);

    cr_assert_eq(ftruncate(rig->image, 512), 0);
    rig_reopen_disks(rig);
    assert_refused(rig, &saved, "disk 'image' had 2048 sectors, and now has 1");
    rig->config.mtu--;
    assert_refused(rig, &saved, "MAC address or MTU");
    rig->memory.regions[0].size = 4 * GUEST_PAGE_SIZE;
    assert_refused(rig, &saved, "outside memory");
    rig->memory.regions[0].size = RIG_LOW_SIZE;
    rig->config.vmgenid_address = 0;
    assert_refused(rig, &saved, "another address");
    rig->config.disk_count = 0;
    assert_refused(rig, &saved, "the disks differ");
}
