/* Nothing here takes a lock, since that would order the VMM's threads and hide their races. It
 * relies on no order of ioctls, and one that it does not know succeeds. */
#include "tests/threads/fake_kvm.h"

#include <linux/kvm.h>
#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>
#include <linux/virtio_ring.h>
#include <linux/virtio_vsock.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "devices/bus.h"
#include "devices/serial.h"
#include "devices/virtio_mmio.h"
#include "tests/base/wrap.h"

enum {
    MAX_FDS = 1024,
    RUN_SIZE = 3 * GUEST_PAGE_SIZE,
    TSC_KHZ = 2000000,
    QUEUE_SIZE = 4,
    REQUESTS_BETWEEN_RESETS = 5,
};

#define DRIVERS_AT (32 * MIB)
#define DRIVER_ROOM (64 * KIB)

/* In guest memory. */
struct driver {
    struct vring_desc descriptors[QUEUE_SIZE];
    struct {
        uint16_t flags, index, ring[QUEUE_SIZE], event;
    } available;
    struct {
        uint16_t flags, index;
        struct vring_used_elem ring[QUEUE_SIZE];
        uint16_t event;
    } used;
    struct virtio_vsock_hdr request; /* the other devices find no sense in it, and answer anyway */
    uint8_t answer[513];
    uint64_t exits;
};

struct vcpu {
    uint32_t index;
    struct kvm_run *run;
    struct kvm_regs regs; /* rip is the next step, and rax counts exits */
};

static struct vcpu vcpus[MAX_FDS];
static uint8_t *ram;
static atomic_bool *crash;

atomic_bool *fake_kvm_install(void)
{
    crash = mmap(NULL, sizeof(*crash), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return crash;
}

static void exit_for_register(struct kvm_run *run, uint32_t device, uint64_t offset, uint32_t value,
                              bool is_write)
{
    run->exit_reason = KVM_EXIT_MMIO;
    run->mmio.phys_addr = BUS_MMIO_BASE + device * VIRTIO_MMIO_WINDOW_SIZE + offset;
    run->mmio.len = sizeof(value);
    run->mmio.is_write = is_write;
    memcpy(run->mmio.data, &value, sizeof(value));
}

static void exit_to_print(struct kvm_run *run, char letter)
{
    run->exit_reason = KVM_EXIT_IO;
    run->io.direction = KVM_EXIT_IO_OUT;
    run->io.port = SERIAL_PORT;
    run->io.size = run->io.count = 1;
    run->io.data_offset = GUEST_PAGE_SIZE;
    ((char *)run)[GUEST_PAGE_SIZE] = letter;
}

static uint32_t address_of(const void *field)
{
    return (uint32_t)((const uint8_t *)field - ram);
}

/* A real guest's accesses to its rings are not seen by the sanitizer either. */
#define UNSEEN __attribute__((no_sanitize("thread"), noinline))

UNSEEN static void clear_rings(volatile struct driver *driver)
{
    driver->available.index = driver->used.index = 0;
    driver->descriptors[0] = (struct vring_desc){address_of((void *)&driver->request),
                                                 sizeof(driver->request), VRING_DESC_F_NEXT, 1};
    driver->descriptors[1] = (struct vring_desc){address_of((void *)driver->answer),
                                                 sizeof(driver->answer), VRING_DESC_F_WRITE, 0};
    driver->request.src_cid = 3;
    driver->request.dst_cid = 2;
    driver->request.type = VIRTIO_VSOCK_TYPE_STREAM;
    driver->request.op = VIRTIO_VSOCK_OP_REQUEST;
}

UNSEEN static uint16_t offer_request(volatile struct driver *driver)
{
    return ++driver->available.index;
}

UNSEEN static bool is_answered(const volatile struct driver *driver)
{
    return driver->used.index == driver->available.index;
}

/* Returns false once the device has been started. */
static bool step_of_start(struct vcpu *vcpu, struct driver *driver)
{
    const uint32_t steps[][2] = {
        {VIRTIO_MMIO_STATUS, 0},
        {VIRTIO_MMIO_DRIVER_FEATURES_SEL, 1},
        {VIRTIO_MMIO_DRIVER_FEATURES, 1U << (VIRTIO_F_VERSION_1 - 32)},
        {VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_FEATURES_OK},
        {VIRTIO_MMIO_QUEUE_SEL, vcpu->index < 2}, /* vsock and net transmit on their second */
        {VIRTIO_MMIO_QUEUE_NUM, QUEUE_SIZE},
        {VIRTIO_MMIO_QUEUE_DESC_LOW, address_of(driver->descriptors)},
        {VIRTIO_MMIO_QUEUE_AVAIL_LOW, address_of(&driver->available)},
        {VIRTIO_MMIO_QUEUE_USED_LOW, address_of(&driver->used)},
        {VIRTIO_MMIO_QUEUE_READY, 1},
        {VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_DRIVER_OK},
    };
    uint64_t step = vcpu->regs.rip;
    if (step >= COUNT_OF(steps))
        return false;
    if (step == 1)
        clear_rings(driver);
    exit_for_register(vcpu->run, vcpu->index, steps[step][0], steps[step][1], true);
    vcpu->regs.rip++;
    return true;
}

/* rbx is the place within a request. */
static void step_of_request(struct vcpu *vcpu, struct driver *driver)
{
    struct kvm_regs *regs = &vcpu->regs;
    if (regs->rbx == 0) {
        bool resets = offer_request(driver) > REQUESTS_BETWEEN_RESETS;
        exit_for_register(vcpu->run, vcpu->index, VIRTIO_MMIO_QUEUE_NOTIFY, 0, true);
        regs->rip = resets ? 0 : regs->rip;
        regs->rbx = !resets;
    } else if (regs->rbx == 1 && !is_answered(driver)) {
        usleep(100);
        exit_for_register(vcpu->run, regs->rax % FAKE_DRIVERS, VIRTIO_MMIO_INTERRUPT_STATUS, 0,
                          false);
    } else if (regs->rbx == 1) {
        exit_for_register(vcpu->run, vcpu->index, VIRTIO_MMIO_INTERRUPT_ACK, UINT32_MAX, true);
        regs->rbx = 2;
    } else {
        exit_to_print(vcpu->run, (char)('a' + vcpu->index));
        regs->rbx = 0;
    }
}

static bool is_asked_to_stop(const struct vcpu *vcpu)
{
    return __atomic_load_n(&vcpu->run->immediate_exit, __ATOMIC_RELAXED);
}

static void halt(const struct vcpu *vcpu)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (!is_asked_to_stop(vcpu))
        sigsuspend(&before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static int run(struct vcpu *vcpu)
{
    if (vcpu->index == FAKE_DRIVERS)
        halt(vcpu);
    if (vcpu->index == FAKE_DRIVERS || is_asked_to_stop(vcpu)) {
        errno = EINTR;
        return -1;
    }
    struct driver *driver = (struct driver *)(ram + DRIVERS_AT + vcpu->index * DRIVER_ROOM);
    if (driver->exits == 0)
        vcpu->regs.rip = 0;
    if (driver->exits++ != vcpu->regs.rax++ || atomic_load_explicit(crash, memory_order_relaxed))
        vcpu->run->exit_reason = KVM_EXIT_SHUTDOWN;
    else if (!step_of_start(vcpu, driver))
        step_of_request(vcpu, driver);
    return 0;
}

static int create_vcpu(uint32_t index)
{
    int fd = memfd_create("vcpu", MFD_CLOEXEC);
    if (fd < 0 || fd >= MAX_FDS || ftruncate(fd, RUN_SIZE))
        abort();
    vcpus[fd] = (struct vcpu){
        .index = index, .run = mmap(NULL, RUN_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)};
    return fd;
}

WRAPS(ioctl);
int WRAP(ioctl)(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    const struct kvm_userspace_memory_region *region = argument;
    switch (request) {
    case KVM_CREATE_VM:
        return memfd_create("vm", MFD_CLOEXEC);
    case KVM_CREATE_VCPU:
        return create_vcpu((uint32_t)(uintptr_t)argument);
    case KVM_SET_USER_MEMORY_REGION:
        if (region->guest_phys_addr == 0)
            ram = (uint8_t *)(uintptr_t)region->userspace_addr;
        return 0;
    case KVM_RUN:
        return run(&vcpus[fd]);
    case KVM_GET_REGS:
        *(struct kvm_regs *)argument = vcpus[fd].regs;
        return 0;
    case KVM_SET_REGS:
        vcpus[fd].regs = *(struct kvm_regs *)argument;
        return 0;
    case KVM_GET_MP_STATE:
        ((struct kvm_mp_state *)argument)->mp_state = KVM_MP_STATE_RUNNABLE;
        return 0;
    case KVM_GET_MSRS:
    case KVM_SET_MSRS:
        return (int)((struct kvm_msrs *)argument)->nmsrs;
    case KVM_GET_SUPPORTED_CPUID:
        ((struct kvm_cpuid2 *)argument)->nent = 0;
        return 0;
    case KVM_GET_TSC_KHZ:
        return TSC_KHZ;
    default:
        return 0;
    }
}
