/* Where things lie in a guest's physical address space. Snapshots depend on the devices, the start
 * of RAM and the generation id staying where they are. */
#pragma once

#include "base/common.h"

#define LAYOUT_ADDRESS_BITS 36 /* the fewest that a host may have */

#define LAYOUT_GIC_DISTRIBUTOR 0xc0000000ULL
#define LAYOUT_GIC_DISTRIBUTOR_SIZE (64 * KIB)
#define LAYOUT_GIC_REDISTRIBUTORS 0xc0100000ULL
#define LAYOUT_GIC_REDISTRIBUTOR_SIZE (128 * KIB) /* for each vCPU */
/* The bus's I/O ports, one byte each. Its virtio windows follow, at BUS_MMIO_BASE. */
#define LAYOUT_PORTS 0xc1000000ULL

#define LAYOUT_RAM (4 * GIB)
/* Backed by memory, but left out of the guest's map of it. Linux lets no driver claim RAM. */
#define LAYOUT_VMGENID LAYOUT_RAM
#define LAYOUT_USABLE (LAYOUT_RAM + 64 * KIB)
#define LAYOUT_DEVICE_TREE LAYOUT_USABLE
#define LAYOUT_DEVICE_TREE_SIZE (16 * KIB)
/* An Image's offset counts from a multiple of 2 MiB. */
#define LAYOUT_KERNEL (LAYOUT_RAM + 2 * MIB)
