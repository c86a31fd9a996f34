#include <criterion/criterion.h>
#include <libfdt.h>

#include "vmm/arm64/device_tree.h"
#include "vmm/arm64/layout.h"

static const struct bus_slot slots[] = {
    {.kind = BUS_SLOT_SERIAL, .name = "serial", .address = 0x3f8, .size = 8, .irq = 4},
    {.kind = BUS_SLOT_VMGENID, .name = "vmgenid", .address = LAYOUT_VMGENID, .size = 16, .irq = 5},
    {.kind = BUS_SLOT_VIRTIO, .name = "blk", .address = BUS_MMIO_BASE, .size = 4096, .irq = 6},
};
static const struct boot_plan plan = {.kernel = {.initramfs = 5 * GIB, .initramfs_size = 100},
                                      .command_line = "quiet",
                                      .memory_size = 16 * GIB,
                                      .cpus = 8,
                                      .slots = slots,
                                      .slot_count = COUNT_OF(slots)};

static uint64_t number_at(const void *tree, const char *path, const char *name, size_t index)
{
    int length;
    const fdt64_t *numbers = fdt_getprop(tree, fdt_path_offset(tree, path), name, &length);
    cr_assert(numbers && (size_t)length >= (index + 1) * sizeof(*numbers), "%s %s", path, name);
    return fdt64_ld(numbers + index);
}

Test(device_tree, describes_the_largest_machine)
{
    uint64_t tree[LAYOUT_DEVICE_TREE_SIZE / 8];
    struct error err;
    cr_assert_gt(device_tree_build(tree, sizeof(tree), &plan, &err), 0);
    cr_assert_eq(fdt_check_full(tree, sizeof(tree)), 0);
    uint64_t start = number_at(tree, "/memory", "reg", 0);
    cr_assert_geq(start, number_at(tree, "/vmgenid", "reg", 0) + 16);
    cr_assert_eq(start + number_at(tree, "/memory", "reg", 1), LAYOUT_RAM + 16 * GIB);
    cr_assert_eq(number_at(tree, "/chosen", "linux,initrd-end", 0), 5 * GIB + 100);
    cr_assert_eq(number_at(tree, "/interrupt-controller", "reg", 3), MIB);
    cr_assert_eq(number_at(tree, "/serial", "reg", 0), LAYOUT_PORTS + 0x3f8);
    cr_assert_eq(number_at(tree, "/blk", "interrupts", 0), 6);
    cr_assert_geq(fdt_path_offset(tree, "/cpus/cpu@7"), 0);
}

Test(device_tree, fails_where_it_has_no_room)
{
    uint64_t tree[64];
    struct error err;
    cr_assert_eq(device_tree_build(tree, sizeof(tree), &plan, &err), -1);
    cr_assert_not_null(strstr(err.text, "cannot build the device tree"));
}
