/* The interrupt controller: KVM's GICv3, with 32 shared interrupts and no ITS. Without an ITS it
 * keeps nothing in guest memory. */
#pragma once

#include "vmm/arm64/board.h"

#define GIC_FIRST_SHARED 32

/* Before there are vCPUs. Returns the device's descriptor. */
int gic_create(int vm, struct error *err);
/* After the last vCPU. */
int gic_start(int gic, struct error *err);

/* The vCPUs are stopped. */
int gic_read(int gic, struct board *board, struct error *err);
/* Into a started GIC whose vCPUs have never run. */
int gic_write(int gic, struct board *board, struct error *err);
