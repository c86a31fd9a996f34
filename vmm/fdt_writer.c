#include "vmm/fdt_writer.h"

#include <inttypes.h>
#include <libfdt.h>
#include <stdio.h>

static void keep_error(struct fdt_writer *tree, int result)
{
    if (!tree->error)
        tree->error = result;
}

struct fdt_writer fdt_writer_start(void *out, size_t size, uint32_t interrupt_parent)
{
    struct fdt_writer tree = {out, fdt_create(out, (int)size)};
    keep_error(&tree, fdt_finish_reservemap(out));
    tree_begin(&tree, "");
    /* Without this, Linux treats the tree as empty. */
    tree_put_text(&tree, "compatible", "carrel,microvm");
    TREE_PUT_CELLS(&tree, "#address-cells", 2);
    TREE_PUT_CELLS(&tree, "#size-cells", 2);
    TREE_PUT_CELLS(&tree, "interrupt-parent", interrupt_parent);
    return tree;
}

int fdt_writer_finish(struct fdt_writer *tree, struct error *err)
{
    tree_end(tree);
    keep_error(tree, fdt_finish(tree->blob));
    if (tree->error)
        return error_set(err, "cannot build the device tree: %s", fdt_strerror(tree->error));
    return (int)fdt_totalsize(tree->blob);
}

void tree_begin(struct fdt_writer *tree, const char *name)
{
    keep_error(tree, fdt_begin_node(tree->blob, name));
}

void tree_begin_at(struct fdt_writer *tree, const char *kind, uint64_t address)
{
    char name[64];
    snprintf(name, sizeof(name), "%s@%" PRIx64, kind, address);
    tree_begin(tree, name);
}

void tree_begin_device(struct fdt_writer *tree, const char *kind, const char *compatible,
                       uint64_t address, uint64_t size)
{
    tree_begin_at(tree, kind, address);
    tree_put_text(tree, "compatible", compatible);
    TREE_PUT_CELLS(tree, "reg", TWO_CELLS(address), TWO_CELLS(size));
}

void tree_begin_slot(struct fdt_writer *tree, const struct bus_slot *slot)
{
    tree_begin_device(tree, slot->name,
                      slot->kind == BUS_SLOT_VMGENID ? "microsoft,vmgenid" : "virtio,mmio",
                      slot->address, slot->size);
}

void tree_end(struct fdt_writer *tree)
{
    keep_error(tree, fdt_end_node(tree->blob));
}

void tree_put_flag(struct fdt_writer *tree, const char *name)
{
    keep_error(tree, fdt_property(tree->blob, name, "", 0));
}

void tree_put_text(struct fdt_writer *tree, const char *name, const char *text)
{
    keep_error(tree, fdt_property(tree->blob, name, text, (int)strlen(text) + 1));
}

void tree_put_cells(struct fdt_writer *tree, const char *name, const uint32_t *cells, size_t count)
{
    void *value = NULL;
    int length = (int)(count * sizeof(fdt32_t));
    keep_error(tree, fdt_property_placeholder(tree->blob, name, length, &value));
    for (size_t i = 0; value && i < count; i++)
        fdt32_st((fdt32_t *)value + i, cells[i]);
}

void tree_add_cpus(struct fdt_writer *tree, uint32_t cpus, const char *enable_method)
{
    tree_begin(tree, "cpus");
    TREE_PUT_CELLS(tree, "#address-cells", 1);
    TREE_PUT_CELLS(tree, "#size-cells", 0);
    for (uint32_t index = 0; index < cpus; index++) {
        tree_begin_at(tree, "cpu", index);
        tree_put_text(tree, "device_type", "cpu");
        TREE_PUT_CELLS(tree, "reg", index);
        if (enable_method)
            tree_put_text(tree, "enable-method", enable_method);
        tree_end(tree);
    }
    tree_end(tree);
}
