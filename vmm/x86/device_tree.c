#include "vmm/x86/device_tree.h"

#include "vmm/fdt_writer.h"
#include "vmm/x86/layout.h"

enum {
    IOAPIC_PHANDLE = 1,
    IOAPIC_RISING_EDGE = 3, /* Linux's x86 code numbers the types in its own way */
};

/* The serial port interrupts through the PIC. "intel,virtual-wire-mode" would have Linux mask that.
 */
static void add_interrupt_controllers(struct fdt_writer *tree)
{
    tree_begin_device(tree, "interrupt-controller", "intel,ce4100-lapic", LAYOUT_LAPIC,
                      GUEST_PAGE_SIZE);
    tree_end(tree);

    tree_begin_device(tree, "interrupt-controller", "intel,ce4100-ioapic", LAYOUT_IOAPIC,
                      GUEST_PAGE_SIZE);
    tree_put_flag(tree, "interrupt-controller");
    TREE_PUT_CELLS(tree, "#interrupt-cells", 2);
    TREE_PUT_CELLS(tree, "phandle", IOAPIC_PHANDLE);
    tree_end(tree);
}

static void add_device(struct fdt_writer *tree, const struct bus_slot *slot)
{
    /* Linux always probes a PC's first serial port, and without PCI it cannot take an I/O port from
     * a device tree. */
    if (slot->kind == BUS_SLOT_SERIAL)
        return;
    tree_begin_slot(tree, slot);
    TREE_PUT_CELLS(tree, "interrupts", slot->irq, IOAPIC_RISING_EDGE);
    tree_end(tree);
}

int device_tree_build(void *out, size_t size, uint32_t cpus, const struct bus_slot *slots,
                      size_t slot_count, struct error *err)
{
    struct fdt_writer tree = fdt_writer_start(out, size, IOAPIC_PHANDLE);
    tree_add_cpus(&tree, cpus, NULL);
    add_interrupt_controllers(&tree);
    for (size_t i = 0; i < slot_count; i++)
        add_device(&tree, &slots[i]);
    return fdt_writer_finish(&tree, err);
}
