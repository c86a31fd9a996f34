/* The CPU features that a guest may be offered, by name.
 *
 * This is an allow-list. A feature is on it only if a snapshot holds all of its state, so a new
 * processor's features stay hidden until someone has checked that. Left out on purpose: nested
 * virtualization, performance counters, machine checks, MTRRs, AMX, shadow stacks, speculation
 * controls, the invariant TSC (a snapshot may move), and asynchronous page faults. */
#pragma once

#include "base/common.h"

enum cpuid_register {
    CPUID_EAX,
    CPUID_EBX,
    CPUID_ECX,
    CPUID_EDX,
    CPUID_REGISTERS,
};

/* One register of CPUID whose bits are features. */
struct feature_word {
    uint32_t leaf, subleaf;
    enum cpuid_register reg;
    const char *names[32]; /* NULL: never offered */
};

/* NULL if that register holds something other than features. */
const struct feature_word *feature_word_find(uint32_t leaf, uint32_t subleaf,
                                             enum cpuid_register reg);
uint32_t feature_word_mask(const struct feature_word *word);
/* The mask of one feature; 0 if the word has none of that name. */
uint32_t feature_word_bit(const struct feature_word *word, const char *name);
