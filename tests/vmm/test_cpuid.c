#include <criterion/criterion.h>
#include <string.h>

#include "vmm/x86/baseline.h"

#define ALL .eax = ~0U, .ebx = ~0U, .ecx = ~0U, .edx = ~0U

/* What is offered on a host that claims everything. */
static struct cpuid lavish_offer(void)
{
    static const struct kvm_cpuid_entry2 supported[] = {
        {.function = 0, .eax = 0x24, .ebx = 0x756e6547, .edx = 0x49656e69, .ecx = 0x6c65746e},
        {.function = 1, ALL},
        {.function = 7, ALL},
        {.function = 7, .index = 2, ALL},
        {.function = 0xa, ALL},
        {.function = 0xd, ALL},
        {.function = 0x40000001, ALL},
        {.function = 0x80000001, ALL},
        {.function = 0x80000007, ALL},
        {.function = 0x8000000a, ALL},
    };
    struct cpuid offer;
    cpuid_filter(supported, COUNT_OF(supported), &offer);
    return offer;
}

static uint32_t *regs_of(struct cpuid *cpuid, uint32_t leaf)
{
    for (uint32_t i = 0; i < cpuid->count; i++) {
        if (cpuid->leaves[i].leaf == leaf)
            return cpuid->leaves[i].regs;
    }
    return NULL;
}

Test(cpuid, offers_nothing_whose_state_a_snapshot_would_lose)
{
    struct cpuid offer = lavish_offer();
    cr_assert_eq(regs_of(&offer, 1)[CPUID_ECX] & (1U << 5 | 1U << 15), 0, "VMX, PDCM");
    cr_assert_eq(regs_of(&offer, 0x80000001)[CPUID_ECX] & (1U << 2 | 1U << 23), 0, "SVM, counters");
    cr_assert_eq(regs_of(&offer, 0xd)[CPUID_EAX], 0x2e7, "AMX, MPX");
    cr_assert_eq(regs_of(&offer, 0x40000001)[CPUID_EAX] & 1U << 4, 0, "asynchronous faults");
    cr_assert_null(regs_of(&offer, 0xa), "counters");
    cr_assert_null(regs_of(&offer, 0x80000007), "invariant TSC");
    cr_assert_null(regs_of(&offer, 0x8000000a), "SVM");
    cr_assert_eq(offer.count, 6);
    cr_assert(regs_of(&offer, 7)[CPUID_EBX] & 1U << 5, "AVX2");
}

Test(cpuid, a_host_that_lacks_features_names_them)
{
    struct cpuid guest = lavish_offer();
    struct cpuid host = guest;
    struct error err;
    regs_of(&host, 1)[CPUID_ECX] &= ~(1U << 28);
    regs_of(&host, 7)[CPUID_EBX] &= ~(1U << 16);
    cr_assert_eq(cpuid_check(&guest, &host, &err), -1);
    cr_assert_not_null(strstr(err.text, "features that this host lacks: avx, avx512f;"));
    cr_assert_eq(cpuid_check(&host, &guest, &err), 0);
}

Test(cpuid, a_missing_leaf_is_a_lack_of_all_its_features)
{
    struct cpuid guest = lavish_offer();
    struct cpuid host = guest;
    struct error err;
    host.count--;
    cr_assert_eq(cpuid_check(&guest, &host, &err), -1);
    cr_assert_not_null(strstr(err.text, "rdtscp"));
}

Test(cpuid, a_snapshot_cannot_give_itself_nested_virtualization)
{
    struct cpuid host = lavish_offer();
    struct cpuid guest = host;
    struct error err;
    regs_of(&guest, 1)[CPUID_ECX] |= 1U << 5;
    cr_assert_eq(cpuid_check(&guest, &host, &err), -1);
    cr_assert_not_null(strstr(err.text, "CPUID 0x1.0 ecx bit 5"));
}

Test(cpuid, another_vendor_is_refused)
{
    struct cpuid host = lavish_offer();
    struct cpuid guest = host;
    struct error err;
    memcpy(regs_of(&guest, 0) + CPUID_EBX, (const uint32_t[]){0x68747541, 0x444d4163, 0x69746e65},
           12);
    cr_assert_eq(cpuid_check(&guest, &host, &err), -1);
    cr_assert(strstr(err.text, "AuthenticAMD") && strstr(err.text, "GenuineIntel"));
}

Test(cpuid, each_vcpu_has_its_own_apic_id)
{
    struct cpuid offer = lavish_offer();
    struct kvm_cpuid_entry2 entries[CPUID_MAX_ENTRIES];
    uint32_t count = cpuid_for_vcpu(&offer, 5, 6, entries);
    cr_assert_eq(entries[1].ebx >> 24, 5);
    const struct kvm_cpuid_entry2 *cores = &entries[count - 2];
    cr_assert(cores->function == 0xb && cores->index == 1);
    cr_assert(cores->edx == 5 && cores->ebx == 6);
}

static struct cpuid newest_server(void)
{
    struct cpuid offer = lavish_offer();
    const struct cpuid_leaf more[] = {{6, 0, {1U << 2}},
                                      {0xd, 1, {0xf}},
                                      {0xd, 2, {256, 576}},
                                      {0xd, 7, {1024, 1664}},
                                      {0xd, 9, {8, 2688}}};
    for (size_t i = 0; i < COUNT_OF(more); i++)
        offer.leaves[offer.count++] = more[i];
    return offer;
}

/* No AVX-512, protection keys, SHA or SMAP. */
static struct cpuid haswell(void)
{
    struct cpuid offer = newest_server();
    regs_of(&offer, 7)[CPUID_EBX] = 0x7a9;
    regs_of(&offer, 7)[CPUID_ECX] = regs_of(&offer, 7)[CPUID_EDX] = 0;
    regs_of(&offer, 0xd)[CPUID_EAX] = 0x7;
    offer.count -= 2;
    return offer;
}

Test(baseline, lets_an_older_host_take_a_newer_ones_guest)
{
    struct cpuid guest = newest_server();
    struct cpuid older = haswell();
    struct error err;
    cr_assert_eq(cpuid_check(&guest, &older, &err), -1);
    cr_assert_eq(baseline_apply(&guest, VMM_BASELINE_X86_64_V3, &err), 0, "%s", err.text);
    cr_assert_eq(cpuid_check(&guest, &older, &err), 0, "%s", err.text);
    cr_assert(regs_of(&guest, 7)[CPUID_EBX] & 1U << 5, "AVX2");
    cr_assert_eq(cpuid_xsave_components(&guest), 0x7);
    cr_assert_eq(regs_of(&guest, 0xd)[CPUID_ECX], 832, "the size of the XSAVE area");
    cr_assert_eq(guest.count, older.count);
}

Test(baseline, each_level_has_more_than_the_one_before)
{
    struct error err;
    struct cpuid lower = {0};
    for (enum vmm_baseline level = VMM_BASELINE_X86_64_V1; level < VMM_BASELINE_COUNT; level++) {
        struct cpuid guest = newest_server();
        cr_assert_eq(baseline_apply(&guest, level, &err), 0, "%s", err.text);
        cr_assert_eq(regs_of(&guest, 0xd) != NULL, level >= VMM_BASELINE_X86_64_V3);
        cr_assert(!lower.count ||
                  (cpuid_check(&lower, &guest, &err) == 0 && cpuid_check(&guest, &lower, &err)));
        lower = guest;
    }
}

Test(baseline, a_host_below_the_level_names_what_it_lacks)
{
    struct cpuid older = haswell();
    struct error err;
    cr_assert_eq(baseline_apply(&older, VMM_BASELINE_X86_64_V4, &err), -1);
    cr_assert_not_null(strstr(err.text, "this host lacks: avx512bw, avx512cd"), "%s", err.text);
}
