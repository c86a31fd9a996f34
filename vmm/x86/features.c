#include "vmm/x86/features.h"

#include <string.h>

/* clang-format off */
static const struct feature_word words[] = {
    {0x1, 0, CPUID_ECX, {
        [0] = "sse3", [1] = "pclmulqdq", [9] = "ssse3", [12] = "fma", [13] = "cx16", [17] = "pcid",
        [19] = "sse4_1", [20] = "sse4_2", [21] = "x2apic", [22] = "movbe", [23] = "popcnt",
        [24] = "tsc_deadline_timer", [25] = "aes", [26] = "xsave", [28] = "avx", [29] = "f16c",
        [30] = "rdrand", [31] = "hypervisor",
    }},
    {0x1, 0, CPUID_EDX, {
        [0] = "fpu", [1] = "vme", [2] = "de", [3] = "pse", [4] = "tsc", [5] = "msr", [6] = "pae",
        [8] = "cx8", [9] = "apic", [11] = "sep", [13] = "pge", [15] = "cmov", [16] = "pat",
        [17] = "pse36", [19] = "clflush", [23] = "mmx", [24] = "fxsr", [25] = "sse", [26] = "sse2",
    }},
    {0x6, 0, CPUID_EAX, {
        [2] = "arat",
    }},
    {0x7, 0, CPUID_EBX, {
        [0] = "fsgsbase", [3] = "bmi1", [5] = "avx2", [7] = "smep", [8] = "bmi2", [9] = "erms",
        [10] = "invpcid", [16] = "avx512f", [17] = "avx512dq", [18] = "rdseed", [19] = "adx",
        [20] = "smap", [21] = "avx512ifma", [23] = "clflushopt", [24] = "clwb", [28] = "avx512cd",
        [29] = "sha_ni", [30] = "avx512bw", [31] = "avx512vl",
    }},
    {0x7, 0, CPUID_ECX, {
        [1] = "avx512vbmi", [2] = "umip", [3] = "pku", [6] = "avx512_vbmi2", [8] = "gfni",
        [9] = "vaes", [10] = "vpclmulqdq", [11] = "avx512_vnni", [12] = "avx512_bitalg",
        [14] = "avx512_vpopcntdq", [22] = "rdpid", [27] = "movdiri", [28] = "movdir64b",
    }},
    {0x7, 0, CPUID_EDX, {
        [4] = "fsrm", [14] = "serialize", [23] = "avx512_fp16",
    }},
    {0x7, 1, CPUID_EAX, {
        [4] = "avx_vnni", [5] = "avx512_bf16", [10] = "fzrm", [11] = "fsrs", [12] = "fsrc",
        [23] = "avx_ifma",
    }},
    {0x7, 1, CPUID_EBX, {NULL}},
    {0x7, 1, CPUID_ECX, {NULL}},
    {0x7, 1, CPUID_EDX, {NULL}},
    {0xd, 0, CPUID_EAX, {
        [0] = "x87_state", [1] = "sse_state", [2] = "avx_state", [5] = "opmask_state",
        [6] = "zmm_hi256_state", [7] = "hi16_zmm_state", [9] = "pkru_state",
    }},
    {0xd, 0, CPUID_EDX, {NULL}},
    {0xd, 1, CPUID_EAX, {
        [0] = "xsaveopt", [1] = "xsavec", [2] = "xgetbv1", [3] = "xsaves",
    }},
    {0xd, 1, CPUID_ECX, {NULL}},
    {0xd, 1, CPUID_EDX, {NULL}},
    {0x40000001, 0, CPUID_EAX, {
        [1] = "kvm_nop_io_delay", [3] = "kvmclock", [6] = "kvm_pv_eoi", [11] = "kvm_pv_ipi",
        [24] = "kvmclock_stable",
    }},
    {0x40000001, 0, CPUID_EDX, {NULL}},
    {0x80000001, 0, CPUID_ECX, {
        [0] = "lahf_lm", [4] = "cr8_legacy", [5] = "abm", [6] = "sse4a", [7] = "misalignsse",
        [8] = "3dnowprefetch",
    }},
    {0x80000001, 0, CPUID_EDX, {
        [0] = "fpu", [1] = "vme", [2] = "de", [3] = "pse", [4] = "tsc", [5] = "msr", [6] = "pae",
        [8] = "cx8", [9] = "apic", [11] = "syscall", [13] = "pge", [15] = "cmov", [16] = "pat",
        [17] = "pse36", [20] = "nx", [22] = "mmxext", [23] = "mmx", [24] = "fxsr", [26] = "pdpe1gb",
        [27] = "rdtscp", [29] = "lm",
    }},
    {0x80000008, 0, CPUID_EBX, {
        [0] = "clzero", [2] = "xsaveerptr",
    }},
};
/* clang-format on */

const struct feature_word *feature_word_find(uint32_t leaf, uint32_t subleaf,
                                             enum cpuid_register reg)
{
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (words[i].leaf == leaf && words[i].subleaf == subleaf && words[i].reg == reg)
            return &words[i];
    }
    return NULL;
}

uint32_t feature_word_mask(const struct feature_word *word)
{
    uint32_t mask = 0;
    for (unsigned bit = 0; bit < COUNT_OF(word->names); bit++)
        mask |= word->names[bit] ? 1U << bit : 0;
    return mask;
}

uint32_t feature_word_bit(const struct feature_word *word, const char *name)
{
    for (unsigned bit = 0; bit < COUNT_OF(word->names); bit++) {
        if (word->names[bit] && strcmp(word->names[bit], name) == 0)
            return 1U << bit;
    }
    return 0;
}
