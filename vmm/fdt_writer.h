/* Writes a flattened device tree whose addresses and sizes have two cells. It keeps the first
 * error, so that only fdt_writer_finish() needs a check. */
#pragma once

#include "base/error.h"
#include "devices/bus.h"

struct fdt_writer {
    void *blob;
    int error;
};

/* Begins the root node. `interrupt_parent` is the phandle of the devices' interrupt controller. */
struct fdt_writer fdt_writer_start(void *out, size_t size, uint32_t interrupt_parent);
/* Ends the root node. Returns the tree's length. */
int fdt_writer_finish(struct fdt_writer *tree, struct error *err);

void tree_begin(struct fdt_writer *tree, const char *name);
void tree_begin_at(struct fdt_writer *tree, const char *kind, uint64_t address);
/* Also gives it "compatible" and "reg". */
void tree_begin_device(struct fdt_writer *tree, const char *kind, const char *compatible,
                       uint64_t address, uint64_t size);
/* The same for the generation id or a virtio device. */
void tree_begin_slot(struct fdt_writer *tree, const struct bus_slot *slot);
void tree_end(struct fdt_writer *tree);

void tree_put_flag(struct fdt_writer *tree, const char *name);
void tree_put_text(struct fdt_writer *tree, const char *name, const char *text);
void tree_put_cells(struct fdt_writer *tree, const char *name, const uint32_t *cells, size_t count);
#define TREE_PUT_CELLS(tree, name, ...)                         \
    tree_put_cells(tree, name, (const uint32_t[]){__VA_ARGS__}, \
                   COUNT_OF(((const uint32_t[]){__VA_ARGS__})))
/* A 64-bit number, among the arguments of TREE_PUT_CELLS. */
#define TWO_CELLS(number) (uint32_t)((uint64_t)(number) >> 32), (uint32_t)(number)

/* The node "cpus", in which each one's address is its index. `enable_method` may be NULL. */
void tree_add_cpus(struct fdt_writer *tree, uint32_t cpus, const char *enable_method);
