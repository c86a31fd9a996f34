/* devices/ is the virtual hardware in carrel-vmm: the virtio devices, the serial port and the
 * generation id. It may include snapshot/ and base/. It makes no call to KVM, opens no file, and
 * treats all that is in guest memory as hostile.
 *
 * The bus is all of a machine's devices, and the VMM's only way to them.
 *
 * Everything here belongs to the thread that runs the loop, except bus_mmio() and bus_port(), which
 * any thread may call. Queues are served from the loop.
 *
 * To start:  bus_new(), bus_state() if restoring, connect each slot's eventfd, bus_resume().
 * To save:   stop the vCPUs, bus_pause(), bus_state(), and bus_resume() to carry on.
 * To clone:  in the child of a paused process, loop_disown(), bus_free(), and start as above.
 *
 * System calls made: close, epoll_ctl, eventfd2, fdatasync, futex, getrandom, lseek, madvise,
 * pread64, preadv, pwrite64, pwritev, read, recvfrom, recvmsg, sendmsg, sendto, shutdown, write,
 * and malloc's. */
#pragma once

#include "base/loop.h"
#include "devices/guest_memory.h"
#include "snapshot/disk/disk.h"
#include "snapshot/state.h"

#define BUS_MAX_DISKS 5
#define BUS_MMIO_BASE 0xd0000000ULL /* the virtio windows start here, so RAM must not cover it */

struct bus_config {
    struct loop *loop;
    const struct guest_memory *memory; /* outlives the bus */
    uint64_t vmgenid_address; /* 16 bytes of `memory` that the guest is told are not usable RAM */

    /* The bus borrows these: close them after bus_free(). */
    int console_fd;     /* non-blocking; what does not fit is dropped. Ignore SIGPIPE. */
    int network_fd;     /* SOCK_SEQPACKET, one Ethernet frame a packet */
    struct disk *image; /* the first disk, read-only */
    struct disk *disks[BUS_MAX_DISKS];
    size_t disk_count;

    uint8_t mac[6];
    uint16_t mtu;

    /* Gives that pin one rising edge. Any thread may call it, but not before bus_resume(). */
    void (*interrupt)(void *context, uint32_t irq);
    void *interrupt_context;

    /* The guest is connecting to a host port. Answer each call, inside it or later, with
     * bus_vsock_accept() or bus_vsock_refuse(). */
    void (*vsock_incoming)(void *context, uint32_t port, uint32_t token);
    void *context;
};

enum bus_slot_kind {
    BUS_SLOT_SERIAL,  /* a PC's first serial port; the address is an I/O port */
    BUS_SLOT_VMGENID, /* "microsoft,vmgenid"; the address is in guest memory */
    BUS_SLOT_VIRTIO,  /* "virtio,mmio" */
};

/* Where the guest finds one device. The bus owns the eventfd. */
struct bus_slot {
    enum bus_slot_kind kind;
    const char *name;
    uint64_t address, size;
    uint32_t irq; /* an IOAPIC pin of its own, rising edge */
    /* An ioeventfd for 4-byte writes of any value to `kick_address`; it serves all of the device's
     * queues. It is -1 where kicks are too rare to be worth an ioeventfd. bus_mmio() takes kicks
     * too. */
    int kick_fd;
    uint64_t kick_address;
};

struct bus;

/* The new bus is paused. */
struct bus *bus_new(const struct bus_config *config, struct error *err);
/* Only frees memory and closes descriptors, so a process that shares them notices nothing. Accepts
 * NULL. */
void bus_free(struct bus *bus);

/* In the order for the device tree, which decides the names of the guest's disks. There are slots
 * for BUS_MAX_DISKS, so that a guest which is loaded into a bus with more disks can find them. */
const struct bus_slot *bus_slots(const struct bus *bus, size_t *count);

/* One access by a vCPU. False if no device is there: a read then gives all ones. */
bool bus_mmio(struct bus *bus, uint64_t address, void *data, size_t length, bool is_write);
bool bus_port(struct bus *bus, uint16_t port, void *data, size_t length, bool is_write);

/* While paused, no device touches guest memory, and no request is half done. */
void bus_pause(struct bus *bus);
/* Polls every queue. The first resume after a load also changes the generation id and repeats any
 * interrupt that may have been lost, so restore the interrupt controllers before it. */
void bus_resume(struct bus *bus);

/* Saves a paused bus without disturbing it, or loads into a new one; state_finish() has the result.
 * After a failed load, only free the bus. */
void bus_state(struct bus *bus, struct state *state);
/* Makes all that the guest has written to its disks durable. */
int bus_flush(struct bus *bus, struct error *err);

/* Joins a Unix stream socket to a port in the guest, once the guest runs and has a driver. Takes
 * `fd`, blocking or not, and closes it if the guest refuses or there are too many streams. */
void bus_vsock_connect(struct bus *bus, uint32_t port, int fd);
/* Takes `fd`. An unknown token is ignored. */
void bus_vsock_accept(struct bus *bus, uint32_t token, int fd);
void bus_vsock_refuse(struct bus *bus, uint32_t token);
