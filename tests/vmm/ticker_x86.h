/* ticker.c's instructions on x86-64. */
#pragma once

#include <sys/syscall.h>
#include <time.h>
#include <x86intrin.h>

#include "base/common.h"

#define REGISTER_COUNT 16
#define SPIN_CYCLES 200000000
#define EACH_REGISTER(line) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" line "\n.endr\n"
#define ALL_REGISTERS                                                                        \
    "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
        "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"

/* Loads the registers from `pattern`, sleeps for `nap` or spins until `end`, and stores them. */
#define HOLD(move, kind)                                                                          \
    __asm__ volatile(                                                                             \
        EACH_REGISTER(move                                                                        \
                      " 32*\\n(%[in]), %%" kind                                                   \
                      "\\n") "test %%rdi, %%rdi\n jz 1f\n mov %[sleep], %%eax\n syscall\n"        \
                             "1: rdtsc\n shl $32, %%rdx\n or %%rdx, %%rax\n cmp %[end], %%rax\n " \
                             "jb 1b\n" EACH_REGISTER(move " %%" kind "\\n, 32*\\n(%[out])")       \
        :                                                                                         \
        : [in] "r"(pattern), [out] "r"(found), [end] "r"(end), [sleep] "i"(SYS_nanosleep),        \
          "D"(nap), "S"(0L)                                                                       \
        : "rax", "rcx", "rdx", "r11", "memory", "cc", ALL_REGISTERS)

static inline bool has_avx(void)
{
    return __builtin_cpu_supports("avx");
}

static inline uint64_t read_counter(void)
{
    _mm_lfence();
    return __rdtsc();
}

static inline void hold(uint8_t pattern[][32], uint8_t found[][32], const struct timespec *nap)
{
    uint64_t end = nap ? 0 : read_counter() + SPIN_CYCLES;
    if (has_avx())
        HOLD("vmovdqu", "ymm");
    else
        HOLD("movdqu", "xmm");
}
