#include "host/cli/kvm_times.h"

#include <fcntl.h>
#include <linux/kvm.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "host/supervisor/children/kvm_check.h"

#define TRIES 3
#define SLOW_MS 5
/* The kernel's wait for a change of cgroup is skipped for a moment after another such change. */
#define REST_MS 100

enum step {
    MAKE_VM,
    MAKE_VCPU,
    CLOSE_VM,
    STEP_COUNT,
};

static void note_step(uint64_t *least_ns, uint64_t *since_ns)
{
    uint64_t now_ns = clock_monotonic_ns();
    *least_ns = MIN(*least_ns, now_ns - *since_ns);
    *since_ns = now_ns;
}

static int try_once(int kvm, uint64_t least_ns[STEP_COUNT], struct error *err)
{
    poll(NULL, 0, REST_MS);
    uint64_t since_ns = clock_monotonic_ns();
    AUTO_CLOSE int vm = ioctl(kvm, KVM_CREATE_VM, 0);
    note_step(&least_ns[MAKE_VM], &since_ns);
    AUTO_CLOSE int vcpu = vm < 0 ? -1 : ioctl(vm, KVM_CREATE_VCPU, 0);
    if (vcpu < 0)
        return error_errno(err, "cannot make a VM");
    note_step(&least_ns[MAKE_VCPU], &since_ns);
    fd_close(&vcpu);
    fd_close(&vm);
    note_step(&least_ns[CLOSE_VM], &since_ns);
    return 0;
}

static bool favours_cgroup_changes(void)
{
    AUTO_BUFFER struct buffer mounts = {0};
    return file_read(AT_FDCWD, "/proc/mounts", 16 * MIB, &mounts, &(struct error){0}) == 0 &&
           strstr(buffer_text(&mounts), "favordynmods");
}

bool kvm_times_describe(struct buffer *detail)
{
    static const char *const names[] = {"making a VM takes", ", a vCPU", ", and closing them"};
    uint64_t least_ns[STEP_COUNT] = {UINT64_MAX, UINT64_MAX, UINT64_MAX};
    uint64_t slow_ns = clock_scaled(SLOW_MS) * NS_PER_MS;
    struct error why;
    AUTO_CLOSE int kvm = kvm_open(&why);
    for (int i = 0; i < TRIES; i++) {
        if (kvm < 0 || try_once(kvm, least_ns, &why)) {
            buffer_format(detail, "not measured: %s", why.text);
            return false;
        }
    }
    bool quick = true;
    for (size_t step = 0; step < STEP_COUNT; step++) {
        buffer_format(detail, "%s %.1f ms", names[step], (double)least_ns[step] / NS_PER_MS);
        quick &= least_ns[step] < slow_ns;
    }
    /* Linux 6.1 to 6.8 move a thread into the caller's cgroup for each VM, and wait for RCU. */
    if (least_ns[MAKE_VM] >= slow_ns && !favours_cgroup_changes())
        buffer_format(detail, "; as root, run `mount -o remount,favordynmods /sys/fs/cgroup`");
    return quick;
}
