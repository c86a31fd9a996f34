/* Whether this host's KVM can run a guest. Some hosts have a /dev/kvm that opens, and cannot. */
#pragma once

#include "host/state/store.h"

/* Opens /dev/kvm (or $CARREL_KVM_DEVICE), or says why it is of no use. Where the processor itself
 * can virtualize, that is all; elsewhere a test guest runs first. */
int kvm_open(struct error *err);

/* Decides by a test guest alone, and remembers the verdict in the store's home until the host
 * reboots. Unless `afresh`, a remembered verdict stands. */
int kvm_check(const struct store *store, bool afresh, struct error *err);

/* Whether the host's processor is an emulator's, so that no time measured on it is hardware's. */
bool host_is_emulated(void);
