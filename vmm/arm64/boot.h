/* Starting a kernel, as Linux's Documentation/arch/arm64/booting.rst asks. */
#pragma once

#include "vmm/kvm_vm.h"

/* Puts the first vCPU at `entry`, with the device tree's address in x0. The others wait for the
 * guest to start them. */
int boot_enter(const struct kvm_vm *vm, uint64_t entry, struct error *err);
