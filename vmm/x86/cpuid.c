#include "vmm/x86/cpuid.h"

#include <string.h>
#include <sys/ioctl.h>

#include "base/alloc.h"

#define LEAF_VENDOR 0x0
#define LEAF_FEATURES 0x1
#define LEAF_CACHES 0x4
#define LEAF_MORE_FEATURES 0x7
#define LEAF_TOPOLOGY 0xb
#define LEAF_EXTENDED 0x80000000
#define LEAF_SIZES 0x80000008

#define FEATURE_TSC_DEADLINE (1U << 24)
#define FEATURE_XSAVE (1U << 26)
#define FEATURE_HYPERVISOR (1U << 31)
#define FEATURE_SEVERAL_CORES (1U << 28)

enum {
    CORE_ID_BITS = 3, /* of an APIC id */
    MOST_SUPPORTED = 256,
    VENDOR_SIZE = 13, /* with a NUL */
};

/* Any other leaf reads as zeros. */
static const struct {
    uint32_t first, last;
    uint32_t subleaves; /* a bit for each; 0 if the leaf has none */
} offered_leaves[] = {
    {LEAF_VENDOR, 0x2, 0},
    {LEAF_CACHES, LEAF_CACHES, 0x1f},
    {0x6, 0x6, 0},
    {LEAF_MORE_FEATURES, LEAF_MORE_FEATURES, 0x3},
    {LEAF_XSAVE, LEAF_XSAVE, 0x2e7}, /* the state components that features.c names */
    {0x40000000, 0x40000001, 0},
    {LEAF_EXTENDED, 0x80000006, 0},
    {LEAF_SIZES, LEAF_SIZES, 0},
};

static uint32_t subleaves_of(uint32_t leaf, bool *offered)
{
    for (size_t i = 0; i < COUNT_OF(offered_leaves); i++) {
        *offered = leaf >= offered_leaves[i].first && leaf <= offered_leaves[i].last;
        if (*offered)
            return offered_leaves[i].subleaves;
    }
    return 0;
}

static bool is_offered(uint32_t leaf, uint32_t subleaf)
{
    bool offered;
    uint32_t subleaves = subleaves_of(leaf, &offered);
    return offered && subleaf < 32 && ((subleaves | 1) >> subleaf & 1);
}

static const struct cpuid_leaf *find(const struct cpuid *cpuid, uint32_t leaf, uint32_t subleaf)
{
    static const struct cpuid_leaf zeros;
    for (uint32_t i = 0; i < cpuid->count; i++) {
        if (cpuid->leaves[i].leaf == leaf && cpuid->leaves[i].subleaf == subleaf)
            return &cpuid->leaves[i];
    }
    return &zeros;
}

static void restrict_leaf(struct cpuid_leaf *leaf)
{
    uint32_t *regs = leaf->regs;
    for (enum cpuid_register reg = 0; reg < CPUID_REGISTERS; reg++) {
        const struct feature_word *word = feature_word_find(leaf->leaf, leaf->subleaf, reg);
        if (word)
            regs[reg] &= feature_word_mask(word);
    }
    if (leaf->leaf == LEAF_VENDOR)
        regs[CPUID_EAX] = MIN(regs[CPUID_EAX], LEAF_XSAVE);
    if (leaf->leaf == LEAF_EXTENDED)
        regs[CPUID_EAX] = MIN(regs[CPUID_EAX], LEAF_SIZES);
    if (leaf->leaf == LEAF_MORE_FEATURES && leaf->subleaf == 0)
        regs[CPUID_EAX] = MIN(regs[CPUID_EAX], 1);
    /* KVM's local APIC always has the deadline timer, though older kernels do not list it. */
    if (leaf->leaf == LEAF_FEATURES)
        regs[CPUID_ECX] |= FEATURE_HYPERVISOR | FEATURE_TSC_DEADLINE;
}

void cpuid_filter(const struct kvm_cpuid_entry2 *supported, size_t count, struct cpuid *offer)
{
    offer->count = 0;
    for (size_t i = 0; i < count && offer->count < CPUID_MAX_LEAVES; i++) {
        const struct kvm_cpuid_entry2 *entry = &supported[i];
        struct cpuid_leaf leaf = {
            entry->function, entry->index, {entry->eax, entry->ebx, entry->ecx, entry->edx}};
        if (!is_offered(leaf.leaf, leaf.subleaf))
            continue;
        restrict_leaf(&leaf);
        offer->leaves[offer->count++] = leaf;
    }
}

int cpuid_of_host(int kvm, struct cpuid *offer, struct error *err)
{
    AUTO_FREE struct kvm_cpuid2 *supported =
        alloc_zeroed(1, sizeof(*supported) + MOST_SUPPORTED * sizeof(supported->entries[0]));
    supported->nent = MOST_SUPPORTED;
    if (ioctl(kvm, KVM_GET_SUPPORTED_CPUID, supported))
        return error_errno(err, "cannot ask KVM for its CPU features");
    cpuid_filter(supported->entries, supported->nent, offer);
    return 0;
}

static void vendor_of(const struct cpuid *cpuid, char vendor[VENDOR_SIZE])
{
    const uint32_t *regs = find(cpuid, LEAF_VENDOR, 0)->regs;
    uint32_t in_order[] = {regs[CPUID_EBX], regs[CPUID_EDX], regs[CPUID_ECX]};
    memcpy(vendor, in_order, sizeof(in_order));
    vendor[sizeof(in_order)] = '\0';
}

static void name_missing(const struct cpuid_leaf *wanted, const struct cpuid_leaf *offered,
                         struct buffer *names)
{
    for (enum cpuid_register reg = 0; reg < CPUID_REGISTERS; reg++) {
        const struct feature_word *word = feature_word_find(wanted->leaf, wanted->subleaf, reg);
        uint32_t missing = word ? wanted->regs[reg] & ~offered->regs[reg] : 0;
        for (; missing; missing &= missing - 1) {
            int bit = __builtin_ctz(missing);
            buffer_format(names, "%s", names->length ? ", " : "");
            if (word->names[bit])
                buffer_format(names, "%s", word->names[bit]);
            else
                buffer_format(names, "CPUID %#x.%u e%cx bit %d", word->leaf, word->subleaf,
                              'a' + reg, bit);
        }
    }
}

int cpuid_check(const struct cpuid *guest, const struct cpuid *offer, struct error *err)
{
    char made_on[VENDOR_SIZE];
    char here[VENDOR_SIZE];
    vendor_of(guest, made_on);
    vendor_of(offer, here);
    if (strcmp(made_on, here) != 0)
        return error_set(err, "the snapshot was made on a %s CPU, and this host's is %s", made_on,
                         here);
    AUTO_BUFFER struct buffer names = {0};
    for (uint32_t i = 0; i < guest->count; i++) {
        const struct cpuid_leaf *wanted = &guest->leaves[i];
        name_missing(wanted, find(offer, wanted->leaf, wanted->subleaf), &names);
    }
    if (names.length)
        return error_set(err,
                         "the snapshot uses CPU features that this host lacks: %s; "
                         "a template that is booted with cpu_baseline needs fewer",
                         (const char *)names.data);
    return 0;
}

uint32_t cpuid_xsave_components(const struct cpuid *cpuid)
{
    bool has_xsave = find(cpuid, LEAF_FEATURES, 0)->regs[CPUID_ECX] & FEATURE_XSAVE;
    return has_xsave ? find(cpuid, LEAF_XSAVE, 0)->regs[CPUID_EAX] : 0;
}

static void add_topology(struct kvm_cpuid_entry2 *entry, uint32_t index, uint32_t cpus)
{
    uint32_t ids = 1U << CORE_ID_BITS;
    if (entry->function == LEAF_FEATURES) {
        entry->ebx = (entry->ebx & 0xffff) | ids << 16 | index << 24;
        entry->edx |= FEATURE_SEVERAL_CORES;
    } else if (entry->function == LEAF_CACHES && entry->eax) {
        bool shared = (entry->eax >> 5 & 0x7) >= 3; /* the cache's level */
        entry->eax = (entry->eax & 0x3fff) | (shared ? ids - 1 : 0) << 14 | (ids - 1) << 26;
    } else if (entry->function == LEAF_SIZES) {
        entry->ecx = CORE_ID_BITS << 12 | (cpus - 1);
    }
}

/* Level 0 is a thread, level 1 a core, and level 2 ends the list. */
static struct kvm_cpuid_entry2 topology_level(uint32_t level, uint32_t index, uint32_t cpus)
{
    const uint32_t members[] = {1, cpus, 0};
    return (struct kvm_cpuid_entry2){.function = LEAF_TOPOLOGY,
                                     .index = level,
                                     .flags = KVM_CPUID_FLAG_SIGNIFCANT_INDEX,
                                     .eax = level == 1 ? CORE_ID_BITS : 0,
                                     .ebx = members[level],
                                     .ecx = (members[level] ? level + 1 : 0) << 8 | level,
                                     .edx = index};
}

uint32_t cpuid_for_vcpu(const struct cpuid *cpuid, uint32_t index, uint32_t cpus,
                        struct kvm_cpuid_entry2 entries[CPUID_MAX_ENTRIES])
{
    uint32_t count = 0;
    for (; count < cpuid->count; count++) {
        const struct cpuid_leaf *leaf = &cpuid->leaves[count];
        bool offered;
        entries[count] = (struct kvm_cpuid_entry2){
            .function = leaf->leaf,
            .index = leaf->subleaf,
            .flags = subleaves_of(leaf->leaf, &offered) ? KVM_CPUID_FLAG_SIGNIFCANT_INDEX : 0,
            .eax = leaf->regs[CPUID_EAX],
            .ebx = leaf->regs[CPUID_EBX],
            .ecx = leaf->regs[CPUID_ECX],
            .edx = leaf->regs[CPUID_EDX]};
        add_topology(&entries[count], index, cpus);
    }
    for (uint32_t level = 0; level < CPUID_MAX_ENTRIES - CPUID_MAX_LEAVES; level++)
        entries[count++] = topology_level(level, index, cpus);
    return count;
}

int cpuid_apply(const struct cpuid *cpuid, int vcpu, uint32_t index, uint32_t cpus,
                struct error *err)
{
    struct {
        uint32_t count, padding;
        struct kvm_cpuid_entry2 entries[CPUID_MAX_ENTRIES];
    } request = {0};
    request.count = cpuid_for_vcpu(cpuid, index, cpus, request.entries);
    if (ioctl(vcpu, KVM_SET_CPUID2, &request))
        return error_errno(err, "cannot set a vCPU's features");
    return 0;
}

void cpuid_encode(struct cpuid *cpuid, struct state *state)
{
    state_begin(state, "cpuid", 1);
    state_count(state, &cpuid->count, CPUID_MAX_LEAVES);
    for (uint32_t i = 0; i < cpuid->count; i++) {
        struct cpuid_leaf *leaf = &cpuid->leaves[i];
        state_u32(state, &leaf->leaf);
        state_u32(state, &leaf->subleaf);
        for (size_t reg = 0; reg < CPUID_REGISTERS; reg++)
            state_u32(state, &leaf->regs[reg]);
        if (!is_offered(leaf->leaf, leaf->subleaf))
            state_fail(state, "no guest is offered leaf %#x.%u", leaf->leaf, leaf->subleaf);
    }
    state_end(state);
}
