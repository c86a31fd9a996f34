/* ticker.c's instructions on arm64. */
#pragma once

#include <sys/syscall.h>
#include <time.h>

#include "base/common.h"

#define REGISTER_COUNT 32
#define EACH_REGISTER(line)                                                                        \
    ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31" \
    "\n" line "\n.endr\n"
#define ALL_REGISTERS                                                                              \
    "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", \
        "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", \
        "v28", "v29", "v30", "v31"

static inline bool has_avx(void)
{
    return false;
}

static inline uint64_t read_counter(void)
{
    uint64_t ticks;
    __asm__ volatile("isb\n mrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
    return ticks;
}

static inline void hold(uint8_t pattern[][32], uint8_t found[][32], const struct timespec *nap)
{
    uint64_t hz;
    __asm__("mrs %0, cntfrq_el0" : "=r"(hz));
    uint64_t end = nap ? 0 : read_counter() + hz / 10;
    /* clang-format off */
    __asm__ volatile(
        EACH_REGISTER("ldr q\\n, [%[in], 32*\\n]")
        "cbz %[nap], 1f\n mov x0, %[nap]\n mov x1, xzr\n mov x8, %[sleep]\n svc 0\n"
        "1: mrs x0, cntvct_el0\n cmp x0, %[end]\n b.lo 1b\n"
        EACH_REGISTER("str q\\n, [%[out], 32*\\n]")
        :
        : [in] "r"(pattern), [out] "r"(found), [end] "r"(end), [nap] "r"(nap),
          [sleep] "i"(SYS_nanosleep)
        : "x0", "x1", "x8", "memory", "cc", ALL_REGISTERS);
    /* clang-format on */
}
