/* A new VM has no page mapped, so each page that its guest touches costs an exit. A template can
 * carry the set of pages that its guest touches on waking, to be mapped in a batch beforehand. */
#pragma once

#include "vmm/kvm/guest.h"
#include "vmm/kvm/vm.h"

/* Adds the pages touched so far to the guest's template, as its working set. `writable` is that
 * file again, and `pagemap` is this process's. */
int prefault_record(const struct guest *guest, int writable, int pagemap, struct error *err);

/* Maps the working set of the guest's template, if there is one. The vCPUs are stopped. Nothing
 * depends on it, so it cannot fail. */
void prefault(const struct guest *guest, const struct vm *vm);
