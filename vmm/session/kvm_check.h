/* Whether this host's KVM can run a guest. */
#pragma once

#include "vmm/session/store/store.h"

/* Opens /dev/kvm, or says why it is of no use. */
int kvm_open(const struct store *store, struct error *err);
