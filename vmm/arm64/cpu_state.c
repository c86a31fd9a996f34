#include "vmm/arm64/cpu_state.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/alloc.h"

#define PHYSICAL_COUNTER ARM64_SYS_REG(3, 3, 14, 0, 1)
#define MAIN_ID ARM64_SYS_REG(3, 0, 0, 0, 0)

int cpu_get(int vcpu, uint64_t id, void *value)
{
    return ioctl(vcpu, KVM_GET_ONE_REG, &(struct kvm_one_reg){id, (uintptr_t)value});
}

int cpu_set(int vcpu, uint64_t id, const void *value)
{
    return ioctl(vcpu, KVM_SET_ONE_REG, &(struct kvm_one_reg){id, (uintptr_t)value});
}

int cpu_power_off(int vcpu)
{
    return ioctl(vcpu, KVM_SET_MP_STATE, &(struct kvm_mp_state){KVM_MP_STATE_STOPPED});
}

bool cpu_is_powered_off(int vcpu)
{
    struct kvm_mp_state state = {0};
    return ioctl(vcpu, KVM_GET_MP_STATE, &state) == 0 && state.mp_state == KVM_MP_STATE_STOPPED;
}

/* The virtual counter is saved once for all vCPUs. Linux does not use the physical one, and moving
 * that would have KVM trap every access to its timer. */
static bool is_a_counter(uint64_t id)
{
    return id == KVM_REG_ARM_TIMER_CNT || id == PHYSICAL_COUNTER;
}

static int read_registers(struct cpu_state *cpu, int vcpu, struct error *err)
{
    AUTO_FREE struct kvm_reg_list *list =
        alloc_zeroed(1, sizeof(*list) + CPU_MAX_REGISTERS * sizeof(list->reg[0]));
    list->n = CPU_MAX_REGISTERS;
    if (ioctl(vcpu, KVM_GET_REG_LIST, list))
        return error_errno(err, "cannot list a vCPU's registers");
    for (size_t i = 0; i < list->n; i++) {
        if (is_a_counter(list->reg[i]))
            continue;
        struct cpu_register *each = &cpu->registers[cpu->register_count++];
        each->id = list->reg[i];
        if (!board_register_size(each->id))
            return error_set(err, "Carrel cannot save this host's register %#" PRIx64, each->id);
        if (cpu_get(vcpu, each->id, each->value))
            return error_errno(err, "cannot read a vCPU's register %#" PRIx64, each->id);
    }
    return 0;
}

int cpu_state_read(struct cpu_state *cpu, int vcpu, struct error *err)
{
    struct kvm_vcpu_events events = {0};
    if (read_registers(cpu, vcpu, err))
        return -1;
    if (ioctl(vcpu, KVM_GET_VCPU_EVENTS, &events))
        return error_errno(err, "cannot read a vCPU's pending exceptions");
    cpu->has_serror = events.exception.serror_pending;
    cpu->has_syndrome = events.exception.serror_has_esr;
    cpu->syndrome = events.exception.serror_esr;
    cpu->powered_off = cpu_is_powered_off(vcpu);
    return 0;
}

static int explain_refusal(uint64_t id, struct error *err)
{
    /* The registers that identify a processor and its features differ only in CRm and Op2. */
    uint64_t varying = KVM_REG_ARM64_SYSREG_CRM_MASK | KVM_REG_ARM64_SYSREG_OP2_MASK;
    if (id == MAIN_ID)
        return error_set(err, "the snapshot was made on another model of processor");
    if ((id & ~varying) == MAIN_ID)
        return error_set(err,
                         "the snapshot's processor has other features than this host offers "
                         "(register %#" PRIx64 ")",
                         id);
    if (errno == ENOENT)
        return error_set(
            err, "the snapshot has a register that this host's KVM lacks (%#" PRIx64 ")", id);
    return error_errno(err, "cannot restore a vCPU's register %#" PRIx64, id);
}

int cpu_state_write(const struct cpu_state *cpu, int vcpu, struct error *err)
{
    for (const struct cpu_register *each = cpu->registers;
         each < cpu->registers + cpu->register_count; each++) {
        if (cpu_set(vcpu, each->id, each->value))
            return explain_refusal(each->id, err);
    }
    struct kvm_vcpu_events events = {.exception = {.serror_pending = true,
                                                   .serror_has_esr = cpu->has_syndrome,
                                                   .serror_esr = cpu->syndrome}};
    if ((cpu->has_serror && ioctl(vcpu, KVM_SET_VCPU_EVENTS, &events)) ||
        (cpu->powered_off && cpu_power_off(vcpu)))
        return error_errno(err, "cannot restore a vCPU's state");
    return 0;
}
