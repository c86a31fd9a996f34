/* All the state of a machine that KVM holds, and its encoding. Nothing here calls KVM. */
#pragma once

#include "snapshot/state.h"

#define CPU_MAX_REGISTERS 1024
/* How many registers gic.c saves of each part. */
#define GIC_DISTRIBUTOR_WORDS 48
#define GIC_REDISTRIBUTOR_WORDS 14
#define GIC_INTERFACE_WORDS 15

struct counter {
    uint32_t hz;
    uint64_t ticks; /* CNTVCT_EL0, which all vCPUs share */
};

struct cpu_register {
    uint64_t id; /* for KVM_SET_ONE_REG; it gives the size */
    uint8_t value[16];
};

struct cpu_state {
    bool powered_off;
    bool has_serror, has_syndrome; /* an asynchronous abort is pending */
    uint64_t syndrome;
    uint32_t register_count;
    struct cpu_register registers[CPU_MAX_REGISTERS];

    /* This vCPU's parts of the GIC. */
    uint32_t redistributor[GIC_REDISTRIBUTOR_WORDS];
    uint64_t interface[GIC_INTERFACE_WORDS];
};

struct board {
    struct counter counter;
    uint32_t distributor[GIC_DISTRIBUTOR_WORDS];
    uint32_t cpu_count;
    struct cpu_state cpus[];
};

/* All zeros but for the count. Release it with free(). */
struct board *board_new(uint32_t cpu_count);
/* Loading checks which registers are named. KVM checks their values. */
void board_encode(struct board *board, struct state *state);

/* The size of a register's value; 0 if a snapshot cannot hold such a register. */
size_t board_register_size(uint64_t id);

/* Moves the counter on by `ns`, or by as much of that as Linux can follow. */
void counter_advance(struct counter *counter, uint64_t ns);
