/* The offsets and encodings are those of Arm's GICv3 specification, IHI 0069. No line's level is
 * saved: devices give edges, and KVM works the timers' levels out from their registers. */
#include "vmm/arm64/gic.h"

#include <linux/kvm.h>
#include <sys/ioctl.h>

#include "vmm/arm64/layout.h"

enum {
    INTERRUPT_COUNT = GIC_FIRST_SHARED + 32,
    SGI_FRAME = 0x10000,     /* the second half of a redistributor */
    SET_TO_CLEAR = 0x80,     /* from a register that sets bits to the one that clears them */
    PRIORITY_BITS_SHIFT = 8, /* in ICC_CTLR_EL1: their number, less one */
};

/* `count` registers of 32 bits, `stride` bytes apart. */
struct register_run {
    uint32_t offset, count, stride;
    bool only_sets; /* a zero written to it changes nothing, and it starts with bits set */
};

/* Each table is in the order for writing: an interrupt is configured and routed before it becomes
 * pending. Snapshots depend on that order. */
static const struct register_run distributor[] = {
    {0x0008, 1, 0, false},  /* GICD_IIDR, which chooses among KVM's revisions */
    {0x0000, 1, 0, false},  /* GICD_CTLR */
    {0x0084, 1, 0, false},  /* GICD_IGROUPR1 */
    {0x0c08, 2, 4, false},  /* GICD_ICFGR2 and 3 */
    {0x0420, 8, 4, false},  /* GICD_IPRIORITYR8 to 15 */
    {0x6100, 32, 8, false}, /* the low halves of GICD_IROUTER32 to 63; KVM has no high ones */
    {0x0104, 1, 0, false},  /* GICD_ISENABLER1 */
    {0x0204, 1, 0, false},  /* GICD_ISPENDR1 */
    {0x0304, 1, 0, false},  /* GICD_ISACTIVER1 */
    {0},
};

static const struct register_run redistributor[] = {
    {SGI_FRAME + 0x080, 1, 0, false}, /* GICR_IGROUPR0 */
    {SGI_FRAME + 0xc00, 2, 4, false}, /* GICR_ICFGR0 and 1 */
    {SGI_FRAME + 0x400, 8, 4, false}, /* GICR_IPRIORITYR0 to 7 */
    {SGI_FRAME + 0x100, 1, 0, true},  /* GICR_ISENABLER0 */
    {SGI_FRAME + 0x200, 1, 0, false}, /* GICR_ISPENDR0 */
    {SGI_FRAME + 0x300, 1, 0, false}, /* GICR_ISACTIVER0 */
    {0},
};

#define ICC(crn, crm, op2) (3 << 14 | (crn) << 7 | (crm) << 3 | (op2))

static const struct {
    uint16_t encoding;
    uint8_t priority_bits; /* that a GIC needs to have this register */
} interface[GIC_INTERFACE_WORDS] = {
    {ICC(12, 12, 4), 0}, /* ICC_CTLR_EL1, which says how many it has */
    {ICC(12, 12, 5), 0}, /* ICC_SRE_EL1 */
    {ICC(4, 6, 0), 0},   /* ICC_PMR_EL1 */
    {ICC(12, 8, 3), 0},  /* ICC_BPR0_EL1 */
    {ICC(12, 12, 3), 0}, /* ICC_BPR1_EL1 */
    {ICC(12, 12, 6), 0}, /* ICC_IGRPEN0_EL1 */
    {ICC(12, 12, 7), 0}, /* ICC_IGRPEN1_EL1 */
    /* The active priorities: ICC_AP0R0_EL1 to ICC_AP0R3_EL1, then those of group 1. */
    {ICC(12, 8, 4), 0},
    {ICC(12, 8, 5), 6},
    {ICC(12, 8, 6), 7},
    {ICC(12, 8, 7), 7},
    {ICC(12, 9, 0), 0},
    {ICC(12, 9, 1), 6},
    {ICC(12, 9, 2), 7},
    {ICC(12, 9, 3), 7},
};

/* One direction of access to one part of the GIC. */
struct access {
    int gic;
    unsigned long request; /* KVM_GET_DEVICE_ATTR or KVM_SET_DEVICE_ATTR */
    uint32_t cpu;          /* its index, which is also its affinity */
};

static int transfer(struct access access, uint32_t group, uint64_t attribute, void *value)
{
    struct kvm_device_attr argument = {
        .group = group,
        .attr = (uint64_t)access.cpu << KVM_DEV_ARM_VGIC_V3_MPIDR_SHIFT | attribute,
        .addr = (uintptr_t)value};
    return ioctl(access.gic, access.request, &argument);
}

int gic_create(int vm, struct error *err)
{
    struct kvm_create_device device = {.type = KVM_DEV_TYPE_ARM_VGIC_V3};
    if (ioctl(vm, KVM_CREATE_DEVICE, &device) == 0)
        return (int)device.fd;
    if (errno == ENODEV)
        return error_set(err, "this host's interrupt controller is not a GICv3, which guests need");
    return error_errno(err, "cannot make the guest's interrupt controller");
}

int gic_start(int gic, struct error *err)
{
    struct access set = {gic, KVM_SET_DEVICE_ATTR, 0};
    if (transfer(set, KVM_DEV_ARM_VGIC_GRP_ADDR, KVM_VGIC_V3_ADDR_TYPE_DIST,
                 &(uint64_t){LAYOUT_GIC_DISTRIBUTOR}) ||
        transfer(set, KVM_DEV_ARM_VGIC_GRP_ADDR, KVM_VGIC_V3_ADDR_TYPE_REDIST,
                 &(uint64_t){LAYOUT_GIC_REDISTRIBUTORS}) ||
        transfer(set, KVM_DEV_ARM_VGIC_GRP_NR_IRQS, 0, &(uint32_t){INTERRUPT_COUNT}) ||
        transfer(set, KVM_DEV_ARM_VGIC_GRP_CTRL, KVM_DEV_ARM_VGIC_CTRL_INIT, NULL))
        return error_errno(err, "cannot start the guest's interrupt controller");
    return 0;
}

static int transfer_runs(struct access access, uint32_t group, const struct register_run *run,
                         uint32_t *words, size_t count)
{
    for (const uint32_t *end = words + count; run->count; run++) {
        if (run->count > end - words)
            abort(); /* board.h and the table disagree */
        if (run->only_sets && access.request == KVM_SET_DEVICE_ATTR &&
            transfer(access, group, run->offset + SET_TO_CLEAR, &(uint32_t){~*words}))
            return -1;
        for (uint32_t i = 0; i < run->count; i++) {
            if (transfer(access, group, run->offset + i * run->stride, words++))
                return -1;
        }
    }
    return 0;
}

static int transfer_interface(struct access access, uint64_t *words)
{
    for (size_t i = 0; i < COUNT_OF(interface); i++) {
        unsigned priority_bits = (words[0] >> PRIORITY_BITS_SHIFT & 7) + 1;
        if (priority_bits >= interface[i].priority_bits &&
            transfer(access, KVM_DEV_ARM_VGIC_GRP_CPU_SYSREGS, interface[i].encoding, &words[i]))
            return -1;
    }
    return 0;
}

static int transfer_all(struct access access, struct board *board)
{
    if (transfer_runs(access, KVM_DEV_ARM_VGIC_GRP_DIST_REGS, distributor, board->distributor,
                      GIC_DISTRIBUTOR_WORDS))
        return -1;
    for (; access.cpu < board->cpu_count; access.cpu++) {
        struct cpu_state *cpu = &board->cpus[access.cpu];
        if (transfer_runs(access, KVM_DEV_ARM_VGIC_GRP_REDIST_REGS, redistributor,
                          cpu->redistributor, GIC_REDISTRIBUTOR_WORDS) ||
            transfer_interface(access, cpu->interface))
            return -1;
    }
    return 0;
}

int gic_read(int gic, struct board *board, struct error *err)
{
    if (transfer_all((struct access){gic, KVM_GET_DEVICE_ATTR, 0}, board))
        return error_errno(err, "cannot read the interrupt controller");
    return 0;
}

int gic_write(int gic, struct board *board, struct error *err)
{
    if (transfer_all((struct access){gic, KVM_SET_DEVICE_ATTR, 0}, board))
        return error_errno(err, "this host's interrupt controller refuses the snapshot's state");
    return 0;
}
