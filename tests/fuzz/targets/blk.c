/* Requests to the read-only image, or to a volume.
 *
 * Covers: devices/blk.c */
#include <linux/virtio_blk.h>
#include <string.h>

#include "tests/fuzz/machine.h"

#define SECTOR_SIZE 512

static void request_sectors(struct machine *machine, struct input *input)
{
    uint8_t bytes[sizeof(struct virtio_blk_outhdr) + 8 * SECTOR_SIZE] = {0};
    struct virtio_blk_outhdr header = {.type = take_byte(input)};
    header.sector = take_number(input, 8);
    uint32_t length = take_byte(input) % 8 * SECTOR_SIZE;
    bool is_write = header.type == VIRTIO_BLK_T_OUT;
    memcpy(bytes, &header, sizeof(header));
    machine_offer(machine, 0, (struct input){bytes, sizeof(header) + (is_write ? length : 0)},
                  1 + (is_write ? 0 : length), take_byte(input));
}

static void check_status(UNUSED struct machine *machine, UNUSED uint32_t queue,
                         struct input written)
{
    CHECK(written.length > 0 && written.length <= MACHINE_DISK_SIZE + 1);
}

void fuzz_one(struct input input)
{
    struct device_target target = {.name = "blk", .step = request_sectors, .used = check_status};
    target.instance = take_byte(&input) % 2;
    machine_run(&target, input);
}
