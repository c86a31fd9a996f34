/* The devices that need nothing but guest memory: rng, balloon and vmgenid. */
#include <linux/virtio_balloon.h>
#include <string.h>

#include "tests/devices/driver.h"

#define PAGE GUEST_PAGE_SIZE
#define REPORTING_QUEUE 2

Test(rng, fills_each_buffer_differently_and_no_further)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "rng", 0, DRIVER_ALL_FEATURES);
    const uint8_t zeros[32] = {0};
    const uint8_t *bytes = rig_at(rig, RIG_HIGH_ADDRESS);
    cr_assert_eq(driver_request(&driver, 0, &(struct piece){RIG_HIGH_ADDRESS, 32, true}, 1), 32);
    cr_assert_arr_neq(bytes, zeros, 32);
    cr_assert_arr_eq(bytes + 32, zeros, 32);
    struct piece large = {RIG_HIGH_ADDRESS + 32, MIB, true};
    cr_assert_eq(driver_request(&driver, 0, &large, 1), 4096);
    cr_assert_arr_neq(bytes, bytes + 32, 32);
}

Test(balloon, offers_reporting_and_never_poisoning)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "balloon", 0, DRIVER_ALL_FEATURES);
    cr_assert_eq(driver.features & 0xffffff, 1U << VIRTIO_BALLOON_F_REPORTING);
    cr_assert_eq(driver_read(&driver, VIRTIO_MMIO_CONFIG), 0);
}

Test(balloon, discards_only_whole_reported_pages)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "balloon", 0, DRIVER_ALL_FEATURES);
    uint8_t *bytes = memset(rig_at(rig, RIG_HIGH_ADDRESS), 1, 8 * PAGE);
    struct piece ranges[] = {{RIG_HIGH_ADDRESS + 1, 3 * PAGE, true},
                             {RIG_HIGH_ADDRESS + 4 * PAGE + 1, PAGE, true},
                             {RIG_HIGH_ADDRESS + 7 * PAGE, PAGE, true}};
    driver_request(&driver, 0, ranges, COUNT_OF(ranges));
    cr_assert_null(memchr(bytes, 0, 8 * PAGE));

    driver_request(&driver, REPORTING_QUEUE, ranges, COUNT_OF(ranges));
    const uint8_t kept[] = {1, 0, 0, 1, 1, 1, 1, 0};
    for (size_t page = 0; page < COUNT_OF(kept); page++)
        cr_assert_null(memchr(bytes + page * PAGE, !kept[page], PAGE), "page %zu", page);
}

Test(vmgenid, changes_on_each_load_and_at_no_other_time)
{
    AUTO_RIG struct rig *rig = rig_new();
    AUTO_BUFFER struct buffer saved = {0};
    struct error err;
    const uint8_t *id = rig_at(rig, RIG_VMGENID_ADDRESS);
    uint8_t before[16] = {0};
    cr_assert_arr_neq(id, before, sizeof(before));
    memcpy(before, id, sizeof(before));
    rig_save(rig, &saved);
    cr_assert_not(rig_interrupted(rig, rig_slot(rig, "vmgenid", 0)));

    for (int clone = 0; clone < 2; clone++) {
        cr_assert_eq(rig_load(rig, &saved, &err), 0);
        cr_assert_arr_eq(id, before, sizeof(before));
        bus_resume(rig->bus);
        cr_assert_arr_neq(id, before, sizeof(before));
        cr_assert(rig_interrupted(rig, rig_slot(rig, "vmgenid", 0)));
        memcpy(before, id, sizeof(before));
        bus_pause(rig->bus);
        bus_resume(rig->bus);
        cr_assert_not(rig_interrupted(rig, rig_slot(rig, "vmgenid", 0)));
    }
}
