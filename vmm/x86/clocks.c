#include "vmm/x86/clocks.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "vmm/arch.h"
#include "vmm/uapi.h"
#include "vmm/x86/msr.h"

#define MAX_TSC_KHZ 20000000
/* kvmclock corrects for another frequency. Timers do not, and are off by the same proportion. */
#define TSC_TOLERANCE_PERCENT 1
#define TSC_WRITE_TRIES 5

static int read_tsc(int vcpu, uint64_t *tsc, struct error *err)
{
    struct kvm_msr_entry entry = {.index = MSR_TSC};
    uint32_t count = 1;
    if (msrs_read(vcpu, &entry, &count, err))
        return -1;
    *tsc = entry.data;
    return count ? 0 : error_set(err, "cannot read the guest's TSC");
}

static int read_frequency(int vcpu, uint32_t *khz, struct error *err)
{
    int result = ioctl(vcpu, KVM_GET_TSC_KHZ, 0);
    if (result <= 0)
        return error_set(err, "KVM does not know the frequency of this host's TSC");
    *khz = (uint32_t)result;
    return 0;
}

int clocks_read(struct clocks *clocks, const struct kvm_vm *vm, struct error *err)
{
    struct kvm_clock_data kvmclock = {0};
    if (!clocks->tsc_khz && read_frequency(vm->vcpus[0], &clocks->tsc_khz, err))
        return -1;
    if (ioctl(vm->fd, KVM_GET_CLOCK, &kvmclock))
        return error_errno(err, "cannot read the guest's clock");
    clocks->kvmclock_ns = kvmclock.clock;
    return read_tsc(vm->vcpus[0], &clocks->tsc, err);
}

void clocks_advance(struct clocks *clocks, uint64_t ns)
{
    ns = MIN(ns, MAX_ADVANCE_NS);
    clocks->kvmclock_ns += ns;
    clocks->tsc += (uint64_t)((unsigned __int128)ns * clocks->tsc_khz / NS_PER_MS);
}

static int write_frequency(uint32_t khz, const struct kvm_vm *vm, struct error *err)
{
    uint32_t host_khz = 0;
    if (read_frequency(vm->vcpus[0], &host_khz, err))
        return -1;
    if (khz == host_khz)
        return 0;
    if (ioctl(vm->fd, KVM_CHECK_EXTENSION, KVM_CAP_TSC_CONTROL) <= 0) {
        if (MAX(khz, host_khz) - MIN(khz, host_khz) <= khz / 100 * TSC_TOLERANCE_PERCENT)
            return 0;
        return error_set(err,
                         "the snapshot's TSC runs at %u kHz and this host's at %u kHz, and this "
                         "host lacks TSC scaling",
                         khz, host_khz);
    }
    for (uint32_t i = 0; i < vm->cpus; i++) {
        if (ioctl(vm->vcpus[i], KVM_SET_TSC_KHZ, (unsigned long)khz))
            return error_errno(err, "cannot run the guest's TSC at %u kHz", khz);
    }
    return 0;
}

static int write_tsc_msr(int vcpu, uint64_t tsc, struct error *err)
{
    return msrs_write(vcpu, &(struct kvm_msr_entry){.index = MSR_TSC, .data = tsc}, 1, err);
}

/* KVM takes zero, or a value within a second of where the last one written has got to, as a request
 * to join that TSC. A distant value goes first, so that a young guest does not join the new VM's.
 * The other vCPUs then join the first exactly, unless this process has stalled in between. */
static int write_tsc_msrs(uint64_t tsc, const struct kvm_vm *vm, struct error *err)
{
    for (int tries = 0; tries < TSC_WRITE_TRIES; tries++) {
        uint64_t start = clock_monotonic_ns();
        if (write_tsc_msr(vm->vcpus[0], (tsc ^ 1ULL << 62) | 1, err))
            return -1;
        for (uint32_t i = 0; i < vm->cpus; i++) {
            if (write_tsc_msr(vm->vcpus[i], MAX(tsc, 1), err))
                return -1;
        }
        if (clock_monotonic_ns() - start < NS_PER_SECOND / 2)
            return 0;
    }
    return error_set(err, "this host is too busy to put the guest's TSCs in step");
}

/* One offset for all keeps the vCPUs exactly in step. Linux has that attribute from 5.16. */
static int write_tsc(uint64_t tsc, const struct kvm_vm *vm, struct error *err)
{
    uint64_t offset = 0;
    uint64_t now = 0;
    struct kvm_device_attr attribute = {
        .group = KVM_VCPU_TSC_CTRL, .attr = KVM_VCPU_TSC_OFFSET, .addr = (uintptr_t)&offset};
    if (read_tsc(vm->vcpus[0], &now, err))
        return -1;
    if (ioctl(vm->vcpus[0], KVM_GET_DEVICE_ATTR, &attribute))
        return errno == EINVAL ? write_tsc_msrs(tsc, vm, err)
                               : error_errno(err, "cannot read the offset of the guest's TSC");
    offset += tsc - now;
    for (uint32_t i = 0; i < vm->cpus; i++) {
        if (ioctl(vm->vcpus[i], KVM_SET_DEVICE_ATTR, &attribute))
            return error_errno(err, "cannot restore the guest's TSC");
    }
    return 0;
}

int clocks_write(const struct clocks *clocks, const struct kvm_vm *vm, struct error *err)
{
    struct kvm_clock_data kvmclock = {.clock = clocks->kvmclock_ns};
    if (write_frequency(clocks->tsc_khz, vm, err) || write_tsc(clocks->tsc, vm, err))
        return -1;
    if (ioctl(vm->fd, KVM_SET_CLOCK, &kvmclock))
        return error_errno(err, "cannot restore the guest's clock");
    return 0;
}

void arch_note_pause(const struct kvm_vm *vm)
{
    /* It fails for a vCPU that has not turned kvmclock on, and so has nothing to be told. */
    for (uint32_t i = 0; i < vm->cpus; i++)
        ioctl(vm->vcpus[i], KVM_KVMCLOCK_CTRL, 0);
}

void clocks_encode(struct clocks *clocks, struct state *state)
{
    state_begin(state, "clocks", 1);
    state_u32(state, &clocks->tsc_khz);
    state_u64(state, &clocks->tsc);
    state_u64(state, &clocks->kvmclock_ns);
    if (clocks->tsc_khz == 0 || clocks->tsc_khz > MAX_TSC_KHZ)
        state_fail(state, "no TSC runs at %u kHz", clocks->tsc_khz);
    state_end(state);
}
