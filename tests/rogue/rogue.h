/* A guest kernel that misbehaves on request, for tests/e2e/vm/test_rogue_guest.py.
 *
 * It has no library and no paging but the loader's, so a pointer is a physical address. It speaks
 * enough of carrel-init's protocol to be a session that forks, and a command names a misdeed. */
#pragma once

#include <linux/virtio_ring.h>

#include "base/common.h"

#define QUEUE_SIZE 256
#define MEMORY_SIZE (64 * MIB)
#define ADDRESS(pointer) ((uint64_t)(uintptr_t)(pointer))

/* In the order of their windows. */
enum device {
    VSOCK,
    NET,
    RNG,
    BALLOON,
    BLK,
    DEVICE_COUNT,
};

/* cpu.c */

void cpu_set_up(void);
/* Sleeps until a device interrupts. */
void cpu_nap(void);
/* Starts the second vCPU afresh. It halts when `work` returns. */
void cpu_start_second(void (*work)(void));
void port_write(uint16_t port, uint8_t byte);
void bytes_copy(volatile void *to, const volatile void *from, size_t length);
void bytes_fill(volatile void *to, uint8_t byte, size_t length);
uint32_t random_next(void);

/* driver.c */

struct queue {
    _Alignas(16) volatile struct vring_desc table[QUEUE_SIZE];
    volatile struct {
        uint16_t flags, index, ring[QUEUE_SIZE], event;
    } available;
    volatile struct {
        uint16_t flags, index;
        struct vring_used_elem ring[QUEUE_SIZE];
        uint16_t event;
    } used;
};

/* What the device is told of a queue. */
struct layout {
    uint32_t size;
    uint64_t table, available, used;
};

volatile uint32_t *device_register(enum device device, unsigned offset);
void device_reset(enum device device);
/* After a reset, in this order. */
void device_negotiate(enum device device);
void device_add_queue(enum device device, unsigned number, struct layout layout);
void device_start(enum device device);
void device_kick(enum device device);
bool device_is_broken(enum device device);

/* Empties its rings. */
struct layout queue_prepare(struct queue *queue);
void queue_describe(struct queue *queue, uint16_t index, const volatile void *bytes,
                    uint32_t length, uint16_t flags);
void queue_offer(struct queue *queue, uint16_t head);
/* Kicks, and waits until all that was offered is used. False if the device breaks instead. */
bool queue_drain(struct queue *queue, enum device device);

/* link.c */

#define UNASKED_JOB 7 /* that it claims to have whenever it wakes */

void link_set_up(void);
/* Connects if need be, and serves a message. Returns whether anything had arrived. */
bool link_serve(void (*run)(uint32_t job, const char *const words[3]));
void link_send(uint16_t type, uint32_t id, const void *data, uint32_t length);
/* Bytes with no frame around them. */
void link_write(const void *data, uint32_t length);
/* Asks for a connection, and thinks no more of it. */
void link_dial(uint32_t host_port);

/* rings.c. Each returns what to print. */

const char *rings_break(enum device device, const char *trick);
const char *rings_race(enum device device);
const char *rings_reset_in_mid_request(void);
const char *rings_poke_registers(void);
const char *rings_check_health(void);
/* Keeps the device's ring full, and kicks it whether or not there is news. */
void rings_flood(enum device device);

/* main.c */

bool same(const char *one, const char *other);
void rogue_main(void);
