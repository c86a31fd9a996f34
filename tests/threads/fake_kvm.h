/* KVM's ioctls, answered in this process, with a small guest written in C.
 *
 * The first vCPUs each drive one virtio device: they start it, send requests, reset it in the
 * middle of one, and look at a neighbour's registers. Each prints its own letter, from 'a' on,
 * whenever a request is finished. The last vCPU halts, so only a kick stops it. A guest whose
 * memory and registers are of different moments has a triple fault. */
#pragma once

#include <stdatomic.h>

#define FAKE_DRIVERS 5
#define FAKE_CPUS (FAKE_DRIVERS + 1)

/* Call it before the first fork. Setting the flag gives every driver, in every process, a triple
 * fault. */
atomic_bool *fake_kvm_install(void);
