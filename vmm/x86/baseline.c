#include "vmm/x86/baseline.h"

#define FIRST_EXTENDED_COMPONENT 2
#define XSAVE_LEGACY_AND_HEADER 576

/* What each level adds, by the names in features.c. */
/* clang-format off */
static const char *const *const levels[VMM_BASELINE_COUNT] = {
    [VMM_BASELINE_X86_64_V1] = (const char *const[]){
        "cmov", "cx8", "fpu", "fxsr", "mmx", "sse", "sse2", "syscall",
        /* For the kernel: what every 64-bit processor has, and what KVM itself provides. */
        "apic", "clflush", "de", "lm", "msr", "nx", "pae", "pat", "pge", "pse", "sep", "tsc",
        "arat", "hypervisor", "kvm_nop_io_delay", "kvm_pv_eoi", "kvm_pv_ipi", "kvmclock",
        "kvmclock_stable", "tsc_deadline_timer", "x2apic", NULL},
    [VMM_BASELINE_X86_64_V2] = (const char *const[]){
        "cx16", "lahf_lm", "popcnt", "sse3", "sse4_1", "sse4_2", "ssse3", NULL},
    [VMM_BASELINE_X86_64_V3] = (const char *const[]){
        "abm", "avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "movbe", "xsave",
        "x87_state", "sse_state", "avx_state",
        /* Beyond the psABI: servers of this level all have them, and TLS and the kernel gain. */
        "aes", "fsgsbase", "pclmulqdq", "smep", "xsaveopt", NULL},
    [VMM_BASELINE_X86_64_V4] = (const char *const[]){
        "avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl",
        "opmask_state", "zmm_hi256_state", "hi16_zmm_state", "smap", NULL},
};
/* clang-format on */

/* Adds to `kept` the bits of that name which `cpuid` has, and returns whether there were any. AMD
 * lists some features in two leaves. */
static bool keep_feature(const struct cpuid *cpuid, const char *name,
                         uint32_t kept[][CPUID_REGISTERS])
{
    bool found = false;
    for (uint32_t i = 0; i < cpuid->count; i++) {
        const struct cpuid_leaf *leaf = &cpuid->leaves[i];
        for (enum cpuid_register reg = 0; reg < CPUID_REGISTERS; reg++) {
            const struct feature_word *word = feature_word_find(leaf->leaf, leaf->subleaf, reg);
            uint32_t bit = word ? feature_word_bit(word, name) & leaf->regs[reg] : 0;
            kept[i][reg] |= bit;
            found |= bit != 0;
        }
    }
    return found;
}

/* The XSAVE leaf must describe only the components that are left. */
static void trim_xsave_leaf(struct cpuid *cpuid)
{
    uint32_t components = cpuid_xsave_components(cpuid);
    uint32_t size = XSAVE_LEGACY_AND_HEADER;
    struct cpuid_leaf *summary = NULL;
    uint32_t count = 0;
    for (uint32_t i = 0; i < cpuid->count; i++) {
        struct cpuid_leaf leaf = cpuid->leaves[i];
        if (leaf.leaf == LEAF_XSAVE && !(components >> leaf.subleaf & 1))
            continue;
        if (leaf.leaf == LEAF_XSAVE && leaf.subleaf >= FIRST_EXTENDED_COMPONENT)
            size = MAX(size, leaf.regs[CPUID_EBX] + leaf.regs[CPUID_EAX]);
        if (leaf.leaf == LEAF_XSAVE && leaf.subleaf == 0)
            summary = &cpuid->leaves[count];
        cpuid->leaves[count++] = leaf;
    }
    cpuid->count = count;
    if (summary)
        summary->regs[CPUID_EBX] = summary->regs[CPUID_ECX] = size;
}

int baseline_apply(struct cpuid *cpuid, enum vmm_baseline baseline, struct error *err)
{
    if (baseline == VMM_BASELINE_HOST)
        return 0;
    uint32_t kept[CPUID_MAX_LEAVES][CPUID_REGISTERS] = {0};
    AUTO_BUFFER struct buffer missing = {0};
    for (enum vmm_baseline level = VMM_BASELINE_X86_64_V1; level <= baseline; level++) {
        for (const char *const *name = levels[level]; *name; name++) {
            if (!keep_feature(cpuid, *name, kept))
                buffer_format(&missing, "%s%s", missing.length ? ", " : "", *name);
        }
    }
    if (missing.length)
        return error_set(err, "the cpu_baseline needs CPU features that this host lacks: %s",
                         buffer_text(&missing));
    for (uint32_t i = 0; i < cpuid->count; i++) {
        struct cpuid_leaf *leaf = &cpuid->leaves[i];
        for (enum cpuid_register reg = 0; reg < CPUID_REGISTERS; reg++) {
            if (feature_word_find(leaf->leaf, leaf->subleaf, reg))
                leaf->regs[reg] = kept[i][reg];
        }
    }
    trim_xsave_leaf(cpuid);
    return 0;
}
