/* One virtual machine: a VM, its vCPUs and its devices, around a guest's memory. */
#pragma once

#include "devices/bus.h"
#include "vmm/guest.h"
#include "vmm/messages.h"

/* A machine's descriptors and callbacks. A fork gets new ones. */
struct machine_links {
    struct loop *loop;
    int console, network;
    void (*incoming)(void *context, uint32_t port, uint32_t token); /* see bus.h */
    void (*ended)(void *context, const char *why);
    void *context;
};

struct machine;

/* Each takes the descriptors in `links`, borrows `guest`, and gives a paused machine. */
struct machine *machine_boot(const struct guest *guest, const struct machine_links *links,
                             int kernel, int initramfs, const struct vmm_boot *request,
                             struct error *err);
/* `saved` is from machine_save(), and hostile. The guest's clocks move on by `advance_ns`. */
struct machine *machine_load(const struct guest *guest, const struct machine_links *links,
                             const struct buffer *saved, uint64_t advance_ns, struct error *err);

/* Releases the copy of a paused machine in the child of a fork, after loop_disown(). The parent's
 * machine and the guest's memory are left as they are. */
void machine_abandon(struct machine *machine);

/* Either may be repeated. While paused, nothing writes to guest memory. */
void machine_pause(struct machine *machine);
void machine_resume(struct machine *machine);
bool machine_running(const struct machine *machine);
/* Stops a running guest for as long as it takes to map its working set up to that stage. */
void machine_prefault(struct machine *machine, enum working_stage stage);

/* Appends the state of a paused machine, all but its memory, and leaves it undisturbed. */
int machine_save(struct machine *machine, struct buffer *saved, struct error *err);

int machine_vm_fd(const struct machine *machine);
struct bus *machine_bus(const struct machine *machine);
