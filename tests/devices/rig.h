/* A machine without a CPU: memory, a bus, and the far ends of its descriptors. */
#pragma once

#include <criterion/criterion.h>

#include "devices/bus.h"

#define RIG_LOW_SIZE (64 * MIB) /* drivers allocate from here */
#define RIG_HIGH_ADDRESS (4 * GIB)
#define RIG_HIGH_SIZE (64 * MIB)
#define RIG_VMGENID_ADDRESS 0x1000
#define RIG_DISK_SIZE MIB
#define RIG_MTU 65520

struct rig {
    struct guest_memory memory;
    struct bus_config config;
    struct bus *bus;
    int console, network; /* the host's ends */
    int image, volume;    /* their disks own these */
    uint64_t next_free;
    uint64_t seed;
    _Atomic uint32_t raised;    /* a bit for each pin */
    void (*on_interrupt)(void); /* optional */
    /* What the guest has asked of vsock, and the latest such request. */
    size_t incoming_count;
    uint32_t incoming_port, incoming_token;
};

/* A running machine with one volume. Byte N of each disk is pattern_at(N). */
struct rig *rig_new(void);
void rig_free(struct rig *rig);
#define AUTO_RIG __attribute__((cleanup(rig_free_at)))
void rig_free_at(struct rig **rig);

/* Has the next bus see a new size of either file. */
void rig_reopen_disks(struct rig *rig);

/* Lets the devices do what they can. */
void rig_settle(struct rig *rig);
/* Whether the loop then sleeps. One that spins comes back early; a slow host only adds time. */
bool rig_goes_idle(struct rig *rig);
void rig_save(struct rig *rig, struct buffer *out);
/* Replaces the bus with a paused one that has loaded `saved`. */
int rig_load(struct rig *rig, const struct buffer *saved, struct error *err);
/* Saves, loads, resumes and settles. */
void rig_restore(struct rig *rig);

/* The slot of that name; `instance` counts from 0. */
const struct bus_slot *rig_slot(const struct rig *rig, const char *name, size_t instance);
/* Whether the slot has interrupted since the last call. */
bool rig_interrupted(struct rig *rig, const struct bus_slot *slot);

uint64_t rig_allocate(struct rig *rig, size_t size);
void *rig_at(const struct rig *rig, uint64_t address);
/* A seeded number below `bound`. */
uint32_t rig_random(struct rig *rig, uint64_t bound);

uint8_t pattern_at(size_t offset);
void pattern_fill(uint8_t *out, size_t offset, size_t length);
bool pattern_matches(const uint8_t *bytes, size_t offset, size_t length);
