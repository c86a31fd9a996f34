#include "vmm/x86/cpu_state.h"

#include <asm/kvm_para.h>
#include <string.h>
#include <sys/ioctl.h>

#include "vmm/x86/state_fields.h"

_Static_assert(sizeof(struct kvm_xsave) == CPU_XSAVE_SIZE, "no offered feature needs more");

/* The MSRs of the features in features.c. KVM keeps EFER, the APIC base and the segment bases with
 * the system registers. */
static const uint32_t saved_msrs[] = {
    MSR_SYSENTER_CS,
    MSR_SYSENTER_ESP,
    MSR_SYSENTER_EIP,
    MSR_STAR,
    MSR_LSTAR,
    MSR_CSTAR,
    MSR_SYSCALL_MASK,
    MSR_KERNEL_GS_BASE,
    MSR_TSC_AUX,
    MSR_PAT,
    MSR_DEBUGCTL,
    MSR_MISC_ENABLE,
    MSR_MISC_FEATURES_ENABLES,
    MSR_AMD_HWCR,
    MSR_KVM_SYSTEM_TIME_NEW,
    MSR_KVM_PV_EOI_EN,
    MSR_TSC_DEADLINE,
};

#define SAVED_EVENTS (KVM_VCPUEVENT_VALID_NMI_PENDING | KVM_VCPUEVENT_VALID_SHADOW)

#define XSAVE_COMPONENTS_AT 512 /* in its header: the components that the area holds */
#define XSAVE_X87_AND_SSE 0x3

struct register_set {
    const char *name;
    unsigned long get, set;
    size_t offset;
};

/* In the order for both directions:
 * - reading the activity makes KVM take in a waiting INIT or SIPI, which changes the rest;
 * - writing the registers drops a pending exception, so the events follow them;
 * - the system registers hold the local APIC's mode, so the APIC follows them. */
static const struct register_set register_sets[] = {
    {"activity", KVM_GET_MP_STATE, KVM_SET_MP_STATE, offsetof(struct cpu_state, activity)},
    {"registers", KVM_GET_REGS, KVM_SET_REGS, offsetof(struct cpu_state, regs)},
    {"system registers", KVM_GET_SREGS, KVM_SET_SREGS, offsetof(struct cpu_state, sregs)},
    {"vector registers", KVM_GET_XSAVE, KVM_SET_XSAVE, offsetof(struct cpu_state, xsave)},
    {"XCR0", KVM_GET_XCRS, KVM_SET_XCRS, offsetof(struct cpu_state, xcrs)},
    {"debug registers", KVM_GET_DEBUGREGS, KVM_SET_DEBUGREGS, offsetof(struct cpu_state, debug)},
    {"local APIC", KVM_GET_LAPIC, KVM_SET_LAPIC, offsetof(struct cpu_state, lapic)},
    {"events", KVM_GET_VCPU_EVENTS, KVM_SET_VCPU_EVENTS, offsetof(struct cpu_state, events)},
};

int cpu_state_read(struct cpu_state *cpu, int vcpu, struct error *err)
{
    /* A timer that falls due meanwhile moves from the deadline MSR into the APIC. With the MSRs
     * read first it may be seen twice, which is harmless, but cannot be missed. */
    cpu->msr_count = COUNT_OF(saved_msrs);
    for (size_t i = 0; i < COUNT_OF(saved_msrs); i++)
        cpu->msrs[i] = (struct kvm_msr_entry){.index = saved_msrs[i]};
    if (msrs_read(vcpu, cpu->msrs, &cpu->msr_count, err))
        return -1;
    for (size_t i = 0; i < COUNT_OF(register_sets); i++) {
        if (ioctl(vcpu, register_sets[i].get, (char *)cpu + register_sets[i].offset))
            return error_errno(err, "cannot read a vCPU's %s", register_sets[i].name);
    }
    cpu->events.flags &= SAVED_EVENTS;
    return 0;
}

void cpu_state_rearm_timer(struct cpu_state *cpu, uint64_t tsc)
{
    for (uint32_t i = 0; i < cpu->msr_count; i++) {
        if (cpu->msrs[i].index == MSR_TSC_DEADLINE && cpu->msrs[i].data == 0)
            cpu->msrs[i].data = tsc;
    }
}

void cpu_state_keep_components(struct cpu_state *cpu, uint32_t components)
{
    uint64_t held;
    memcpy(&held, cpu->xsave + XSAVE_COMPONENTS_AT, sizeof(held));
    held &= components | XSAVE_X87_AND_SSE;
    memcpy(cpu->xsave + XSAVE_COMPONENTS_AT, &held, sizeof(held));
    if (components == 0)
        cpu->xcrs.nr_xcrs = 0;
}

/* Two are zero in a new vCPU already. On some AMD hosts KVM logs every write to DEBUGCTL, and it
 * saves TSC_AUX even for a guest without one, which a processor without one would refuse. */
static int write_msrs(const struct cpu_state *cpu, int vcpu, struct error *err)
{
    struct kvm_msr_entry entries[COUNT_OF(cpu->msrs)];
    uint32_t count = 0;
    for (uint32_t i = 0; i < cpu->msr_count; i++) {
        uint32_t index = cpu->msrs[i].index;
        if (cpu->msrs[i].data != 0 || (index != MSR_DEBUGCTL && index != MSR_TSC_AUX))
            entries[count++] = cpu->msrs[i];
    }
    return msrs_write(vcpu, entries, count, err);
}

int cpu_state_write(const struct cpu_state *cpu, int vcpu, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(register_sets); i++) {
        if (register_sets[i].set == KVM_SET_XCRS && cpu->xcrs.nr_xcrs == 0)
            continue; /* a host without XSAVE refuses even an empty list */
        if (ioctl(vcpu, register_sets[i].set, (const char *)cpu + register_sets[i].offset))
            return error_errno(err, "cannot restore a vCPU's %s", register_sets[i].name);
    }
    /* KVM ignores the deadline until the APIC's timer is in deadline mode. */
    return write_msrs(cpu, vcpu, err);
}

static void encode_regs(struct kvm_regs *regs, struct state *state)
{
    STATE_U64S(state, &regs->rax, &regs->rbx, &regs->rcx, &regs->rdx, &regs->rsi, &regs->rdi,
               &regs->rsp, &regs->rbp, &regs->r8, &regs->r9, &regs->r10, &regs->r11, &regs->r12,
               &regs->r13, &regs->r14, &regs->r15, &regs->rip, &regs->rflags);
}

static void encode_segment(struct state *state, struct kvm_segment *segment)
{
    state_kvm_u64(state, &segment->base);
    state_u32(state, &segment->limit);
    state_u16(state, &segment->selector);
    STATE_U8S(state, &segment->type, &segment->present, &segment->dpl, &segment->db, &segment->s,
              &segment->l, &segment->g, &segment->avl, &segment->unusable);
}

static void encode_table(struct state *state, struct kvm_dtable *table)
{
    state_kvm_u64(state, &table->base);
    state_u16(state, &table->limit);
}

/* The interrupt bitmap repeats what the events say. */
static void encode_sregs(struct kvm_sregs *sregs, struct state *state)
{
    STATE_FIELDS(state, struct kvm_segment, encode_segment, &sregs->cs, &sregs->ds, &sregs->es,
                 &sregs->fs, &sregs->gs, &sregs->ss, &sregs->tr, &sregs->ldt);
    encode_table(state, &sregs->gdt);
    encode_table(state, &sregs->idt);
    STATE_U64S(state, &sregs->cr0, &sregs->cr2, &sregs->cr3, &sregs->cr4, &sregs->cr8, &sregs->efer,
               &sregs->apic_base);
}

static void encode_events(struct kvm_vcpu_events *events, struct state *state)
{
    STATE_U8S(state, &events->exception.injected, &events->exception.nr,
              &events->exception.has_error_code, &events->interrupt.injected, &events->interrupt.nr,
              &events->interrupt.soft, &events->interrupt.shadow, &events->nmi.injected,
              &events->nmi.pending, &events->nmi.masked);
    state_u32(state, &events->exception.error_code);
    state_u32(state, &events->flags);
    if (events->flags & ~SAVED_EVENTS)
        state_fail(state, "it has events of an unknown kind (%#x)", events->flags);
}

static void encode_xcrs(struct kvm_xcrs *xcrs, struct state *state)
{
    state_count(state, &xcrs->nr_xcrs, KVM_MAX_XCRS);
    for (uint32_t i = 0; i < xcrs->nr_xcrs; i++) {
        state_u32(state, &xcrs->xcrs[i].xcr);
        state_kvm_u64(state, &xcrs->xcrs[i].value);
    }
}

static bool is_saved(uint32_t msr)
{
    for (size_t i = 0; i < COUNT_OF(saved_msrs); i++) {
        if (saved_msrs[i] == msr)
            return true;
    }
    return false;
}

/* KVM lets the host write MSRs that it keeps from a guest, so a snapshot may not choose them. */
static void encode_msrs(struct cpu_state *cpu, struct state *state)
{
    state_count(state, &cpu->msr_count, MSRS_MAX);
    for (uint32_t i = 0; i < cpu->msr_count; i++) {
        state_u32(state, &cpu->msrs[i].index);
        state_kvm_u64(state, &cpu->msrs[i].data);
        if (!is_saved(cpu->msrs[i].index))
            state_fail(state, "MSR %#x is not one that Carrel saves", cpu->msrs[i].index);
    }
}

void cpu_state_encode(struct cpu_state *cpu, struct state *state)
{
    struct kvm_debugregs *debug = &cpu->debug;
    state_begin(state, "vcpu", 1);
    state_count(state, &cpu->activity.mp_state, KVM_MP_STATE_HALTED);
    encode_regs(&cpu->regs, state);
    encode_sregs(&cpu->sregs, state);
    STATE_U64S(state, &debug->db[0], &debug->db[1], &debug->db[2], &debug->db[3], &debug->dr6,
               &debug->dr7);
    encode_events(&cpu->events, state);
    encode_xcrs(&cpu->xcrs, state);
    encode_msrs(cpu, state);
    /* The architecture fixes both of these layouts. */
    state_bytes(state, cpu->lapic.regs, sizeof(cpu->lapic.regs));
    state_bytes(state, cpu->xsave, sizeof(cpu->xsave));
    state_end(state);
}
