/* What is newer than the oldest kernel headers that Carrel builds with. */
#pragma once

#include <linux/kvm.h>

#ifndef KVM_PRE_FAULT_MEMORY /* Linux 6.11 */
struct kvm_pre_fault_memory {
    __u64 gpa, size, flags;
    __u64 padding[5];
};
#define KVM_PRE_FAULT_MEMORY _IOWR(KVMIO, 0xd5, struct kvm_pre_fault_memory)
#endif

#ifndef KVM_PMU_CAP_DISABLE /* Linux 5.18 */
#define KVM_CAP_PMU_CAPABILITY 212
#define KVM_PMU_CAP_DISABLE (1 << 0)
#endif

#ifndef KVM_VCPU_TSC_CTRL /* Linux 5.16, on x86 */
#define KVM_VCPU_TSC_CTRL 0
#define KVM_VCPU_TSC_OFFSET 0
#endif
