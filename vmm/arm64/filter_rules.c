/* The ioctls that this folder makes. See vmm/filter_rules.c. */
#include "vmm/filter_rules.h"
#include "vmm/arch.h"

const struct syscall_rule arch_syscall_rules[] = {
    /* Making and running a VM. */
    ALLOW_IOCTL(KVM_ARM_PREFERRED_TARGET),
    ALLOW_IOCTL(KVM_ARM_VCPU_INIT),
    ALLOW_IOCTL(KVM_CREATE_DEVICE),
    ALLOW_IOCTL(KVM_ENABLE_CAP),
    ALLOW_IOCTL(KVM_IRQ_LINE),

    /* Saving and restoring it. */
    ALLOW_IOCTL(KVM_GET_DEVICE_ATTR),
    ALLOW_IOCTL(KVM_SET_DEVICE_ATTR),
    ALLOW_IOCTL(KVM_GET_MP_STATE),
    ALLOW_IOCTL(KVM_SET_MP_STATE),
    ALLOW_IOCTL(KVM_GET_ONE_REG),
    ALLOW_IOCTL(KVM_SET_ONE_REG),
    ALLOW_IOCTL(KVM_GET_REG_LIST),
    ALLOW_IOCTL(KVM_GET_VCPU_EVENTS),
    ALLOW_IOCTL(KVM_SET_VCPU_EVENTS),
};
const size_t arch_syscall_rule_count = COUNT_OF(arch_syscall_rules);
