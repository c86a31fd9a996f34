#include "vmm/arm64/device_tree.h"

#include "vmm/arm64/layout.h"
#include "vmm/fdt_writer.h"

enum {
    GIC_PHANDLE = 1,
    /* An interrupt is three cells: its kind, its number among that kind, and its trigger. */
    SHARED = 0,
    PRIVATE = 1,
    RISING_EDGE = 1,
    HIGH_LEVEL = 4,

    SERIAL_CLOCK_HZ = 1843200,
};

static void add_memory_and_chosen(struct fdt_writer *tree, const struct boot_plan *plan)
{
    tree_begin_at(tree, "memory", LAYOUT_USABLE);
    tree_put_text(tree, "device_type", "memory");
    TREE_PUT_CELLS(tree, "reg", TWO_CELLS(LAYOUT_USABLE),
                   TWO_CELLS(LAYOUT_RAM + plan->memory_size - LAYOUT_USABLE));
    tree_end(tree);

    const struct loaded_kernel *kernel = &plan->kernel;
    tree_begin(tree, "chosen");
    tree_put_text(tree, "bootargs", plan->command_line);
    TREE_PUT_CELLS(tree, "linux,initrd-start", TWO_CELLS(kernel->initramfs));
    TREE_PUT_CELLS(tree, "linux,initrd-end", TWO_CELLS(kernel->initramfs + kernel->initramfs_size));
    tree_end(tree);
}

/* What KVM emulates. */
static void add_platform(struct fdt_writer *tree, uint32_t cpus)
{
    tree_begin(tree, "psci");
    tree_put_text(tree, "compatible", "arm,psci-1.0");
    tree_put_text(tree, "method", "hvc");
    tree_end(tree);

    /* The secure, physical, virtual and hypervisor's timers, at the numbers that KVM gives them. */
    tree_begin(tree, "timer");
    tree_put_text(tree, "compatible", "arm,armv8-timer");
    TREE_PUT_CELLS(tree, "interrupts", PRIVATE, 13, HIGH_LEVEL, PRIVATE, 14, HIGH_LEVEL, PRIVATE,
                   11, HIGH_LEVEL, PRIVATE, 10, HIGH_LEVEL);
    tree_put_flag(tree, "always-on");
    tree_end(tree);

    tree_begin_at(tree, "interrupt-controller", LAYOUT_GIC_DISTRIBUTOR);
    tree_put_text(tree, "compatible", "arm,gic-v3");
    TREE_PUT_CELLS(tree, "reg", TWO_CELLS(LAYOUT_GIC_DISTRIBUTOR),
                   TWO_CELLS(LAYOUT_GIC_DISTRIBUTOR_SIZE), TWO_CELLS(LAYOUT_GIC_REDISTRIBUTORS),
                   TWO_CELLS(cpus * LAYOUT_GIC_REDISTRIBUTOR_SIZE));
    tree_put_flag(tree, "interrupt-controller");
    TREE_PUT_CELLS(tree, "#interrupt-cells", 3);
    TREE_PUT_CELLS(tree, "phandle", GIC_PHANDLE);
    tree_end(tree);
}

static void add_device(struct fdt_writer *tree, const struct bus_slot *slot)
{
    if (slot->kind == BUS_SLOT_SERIAL) {
        tree_begin_device(tree, slot->name, "ns16550a", LAYOUT_PORTS + slot->address, slot->size);
        TREE_PUT_CELLS(tree, "clock-frequency", SERIAL_CLOCK_HZ);
    } else {
        tree_begin_slot(tree, slot);
    }
    if (slot->kind == BUS_SLOT_VIRTIO)
        tree_put_flag(tree, "dma-coherent");
    TREE_PUT_CELLS(tree, "interrupts", SHARED, slot->irq, RISING_EDGE);
    tree_end(tree);
}

int device_tree_build(void *out, size_t size, const struct boot_plan *plan, struct error *err)
{
    struct fdt_writer tree = fdt_writer_start(out, size, GIC_PHANDLE);
    add_memory_and_chosen(&tree, plan);
    tree_add_cpus(&tree, plan->cpus, "psci");
    add_platform(&tree, plan->cpus);
    for (size_t i = 0; i < plan->slot_count; i++)
        add_device(&tree, &plan->slots[i]);
    return fdt_writer_finish(&tree, err);
}
