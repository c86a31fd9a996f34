#include <linux/virtio_blk.h>
#include <string.h>

#include "base/file.h"
#include "tests/devices/driver.h"

#define SECTOR 512ULL
#define SECTORS (RIG_DISK_SIZE / SECTOR)
#define HEADER RIG_HIGH_ADDRESS
#define STATUS (HEADER + 64)
#define DATA (HEADER + GUEST_PAGE_SIZE)

enum {
    IMAGE,
    VOLUME
};

static uint8_t request(struct driver *driver, uint32_t type, uint64_t sector, uint32_t length)
{
    struct virtio_blk_outhdr *header = rig_at(driver->rig, HEADER);
    uint8_t *status = rig_at(driver->rig, STATUS);
    *header = (struct virtio_blk_outhdr){.type = type, .sector = sector};
    *status = UINT8_MAX;
    struct piece pieces[] = {{HEADER, sizeof(*header), false},
                             {DATA, length, type != VIRTIO_BLK_T_OUT},
                             {STATUS, 1, true}};
    driver_request(driver, 0, pieces, COUNT_OF(pieces));
    return *status;
}

static bool disk_is_untouched(int fd)
{
    AUTO_BUFFER struct buffer bytes = {0};
    return lseek(fd, 0, SEEK_SET) == 0 && fd_read_all(fd, 2 * RIG_DISK_SIZE, &bytes) == 0 &&
           bytes.length == RIG_DISK_SIZE && pattern_matches(bytes.data, 0, bytes.length);
}

Test(blk, image_is_read_to_its_last_sector)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "blk", IMAGE, DRIVER_ALL_FEATURES);
    cr_assert_eq(driver_read(&driver, VIRTIO_MMIO_CONFIG), SECTORS);
    cr_assert_eq(request(&driver, VIRTIO_BLK_T_IN, 1, RIG_DISK_SIZE - SECTOR), VIRTIO_BLK_S_OK);
    cr_assert(pattern_matches(rig_at(rig, DATA), SECTOR, RIG_DISK_SIZE - SECTOR));
}

Test(blk, request_may_be_cut_anywhere)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "blk", IMAGE, DRIVER_ALL_FEATURES);
    *(struct virtio_blk_outhdr *)rig_at(rig, HEADER) = (struct virtio_blk_outhdr){.sector = 3};
    uint8_t *data = rig_at(rig, DATA);
    data[2000 + 412] = UINT8_MAX;
    struct piece pieces[] = {
        {HEADER, 9, false}, {HEADER + 9, 7, false}, {DATA, 100, true}, {DATA + 2000, 413, true}};
    cr_assert_eq(driver_request(&driver, 0, pieces, COUNT_OF(pieces)), SECTOR + 1);
    cr_assert(pattern_matches(data, 3 * SECTOR, 100));
    cr_assert(pattern_matches(data + 2000, 3 * SECTOR + 100, 412));
    cr_assert_eq(data[2000 + 412], VIRTIO_BLK_S_OK);
}

Test(blk, image_refuses_writes_though_its_descriptor_would_not)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "blk", IMAGE, DRIVER_ALL_FEATURES);
    cr_assert(driver.features & (1ULL << VIRTIO_BLK_F_RO));
    cr_assert_eq(request(&driver, VIRTIO_BLK_T_OUT, 0, SECTOR), VIRTIO_BLK_S_IOERR);
    cr_assert(disk_is_untouched(rig->image));
}

Test(blk, volume_keeps_what_is_written)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "blk", VOLUME, DRIVER_ALL_FEATURES);
    struct error err;
    char sector[SECTOR];
    memcpy(rig_at(rig, DATA), "kept", 5);
    cr_assert_not(driver.features & (1ULL << VIRTIO_BLK_F_RO));
    cr_assert_eq(request(&driver, VIRTIO_BLK_T_OUT, 7, SECTOR), VIRTIO_BLK_S_OK);
    cr_assert_eq(request(&driver, VIRTIO_BLK_T_FLUSH, 0, 0), VIRTIO_BLK_S_OK);
    cr_assert_eq(bus_flush(rig->bus, &err), 0);
    cr_assert_eq(fd_read_at(rig->volume, sector, SECTOR, 7 * SECTOR), 0);
    cr_assert_str_eq(sector, "kept");
}

Test(blk, request_may_be_as_large_as_is_offered_and_no_larger)
{
    const uint32_t most = 254 * (256 * KIB);
    AUTO_RIG struct rig *rig = rig_new();
    cr_assert_eq(ftruncate(rig->volume, 2 * (off_t)most), 0);
    bus_free(rig->bus);
    rig_reopen_disks(rig);
    rig->bus = bus_new(&rig->config, &(struct error){0});
    bus_resume(rig->bus);
    struct driver driver = driver_start(rig, "blk", VOLUME, DRIVER_ALL_FEATURES);
    cr_assert_eq(request(&driver, VIRTIO_BLK_T_IN, 0, most), VIRTIO_BLK_S_OK);
    cr_assert_eq(request(&driver, VIRTIO_BLK_T_IN, 0, most + SECTOR), VIRTIO_BLK_S_IOERR);
}

Test(blk, access_outside_the_disk_fails)
{
    static const struct {
        uint64_t sector;
        uint32_t length;
    } cases[] = {{SECTORS, SECTOR},
                 {SECTORS - 1, 2 * SECTOR},
                 {UINT64_MAX, SECTOR},
                 {1ULL << 55, SECTOR},
                 {0, SECTOR - 1}};
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "blk", VOLUME, DRIVER_ALL_FEATURES);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (uint32_t type = VIRTIO_BLK_T_IN; type <= VIRTIO_BLK_T_OUT; type++)
            cr_assert_eq(request(&driver, type, cases[i].sector, cases[i].length),
                         VIRTIO_BLK_S_IOERR, "case %zu", i);
    }
    cr_assert(disk_is_untouched(rig->volume));
}

Test(blk, file_that_shrank_gives_an_error)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "blk", IMAGE, DRIVER_ALL_FEATURES);
    cr_assert_eq(ftruncate(rig->image, SECTOR), 0);
    cr_assert_eq(request(&driver, VIRTIO_BLK_T_IN, 0, 2 * SECTOR), VIRTIO_BLK_S_IOERR);
}

Test(blk, failed_flush_is_never_forgotten)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "blk", VOLUME, DRIVER_ALL_FEATURES);
    struct error err;
    int volume = rig->volume;
    AUTO_CLOSE int real = dup(volume);
    dup2(rig->console, volume); /* a pipe cannot be flushed */
    cr_assert_eq(request(&driver, VIRTIO_BLK_T_FLUSH, 0, 0), VIRTIO_BLK_S_IOERR);
    dup2(real, volume);
    cr_assert_eq(request(&driver, VIRTIO_BLK_T_FLUSH, 0, 0), VIRTIO_BLK_S_IOERR);
    cr_assert_eq(bus_flush(rig->bus, &err), -1);
    cr_assert_not_null(strstr(err.text, "cannot flush disk 'volume0'"));

    /* A write fails now only for a driver that relies on it being flushed. */
    cr_assert_eq(request(&driver, VIRTIO_BLK_T_OUT, 0, SECTOR), VIRTIO_BLK_S_OK);
    driver = driver_start(rig, "blk", VOLUME, ~(1ULL << VIRTIO_BLK_F_FLUSH));
    cr_assert_eq(request(&driver, VIRTIO_BLK_T_OUT, 0, SECTOR), VIRTIO_BLK_S_IOERR);
}

Test(blk, disk_tells_its_name_and_declines_other_commands)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "blk", VOLUME, DRIVER_ALL_FEATURES);
    cr_assert_eq(request(&driver, VIRTIO_BLK_T_GET_ID, 0, VIRTIO_BLK_ID_BYTES), VIRTIO_BLK_S_OK);
    cr_assert_str_eq(rig_at(rig, DATA), "volume0");
    cr_assert_eq(request(&driver, VIRTIO_BLK_T_DISCARD, 0, 0), VIRTIO_BLK_S_UNSUPP);
}

Test(blk, short_header_fails_and_missing_status_needs_a_reset)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct driver driver = driver_start(rig, "blk", IMAGE, DRIVER_ALL_FEATURES);
    struct piece pieces[] = {{HEADER, 15, false}, {STATUS, 1, true}};
    cr_assert_eq(driver_request(&driver, 0, pieces, 2), 1);
    cr_assert_eq(*(uint8_t *)rig_at(rig, STATUS), VIRTIO_BLK_S_IOERR);
    driver_add(&driver, 0, pieces, 1);
    rig_settle(rig);
    cr_assert(driver_needs_reset(&driver));
}
