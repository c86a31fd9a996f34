/* The supervisor's end of one carrel-vmm (see vmm/messages.h), whose messages are all hostile.
 *
 * A VM knows nothing of its owner, and reports to it through `struct vm_ops`. Callbacks come from
 * the loop, and may destroy the VM unless they say otherwise. */
#pragma once

#include "base/channel.h"
#include "host/state/disks/set.h"
#include "host/state/origin.h"
#include "host/supervisor/children/children.h"
#include "host/supervisor/children/console.h"
#include "snapshot/working_set.h"
#include "vmm/messages.h"

struct vm;

/* Where VMs run. It is the same for all the VMs of a supervisor. */
struct vm_host {
    struct loop *loop;
    struct children *children;
    int kvm;
    /* Starts a carrel-vmm, and leaves our end of its channel in *channel. */
    struct child *(*start_process)(void *context, child_exited *exited, void *exit_context,
                                   int *channel, struct error *err);
    /* Puts a carrel-vmm's waitpid(2) status into words. */
    void (*describe_exit)(void *context, int status, struct error *how);
    void *context;
};

struct vm_ops {
    /* The guest is connecting to this vsock port of the host. Returns a stream for the VM to take,
     * or -1 to reset the connection. It must not destroy the VM. */
    int (*accept)(void *context, uint32_t port);
    /* The guest has stopped, or the VMM has died, hung or broken the protocol. Destroy the VM. */
    void (*lost)(void *context, const struct error *why);
    /* These must not destroy the VM. */
    struct console_ops console;
    /* The process of a destroyed VM has gone; see vm_destroy(). */
    void (*reaped)(void *context);
};

/* The answer to a request. `reply` is NULL when `failure` is not. */
typedef void vm_done(void *context, const struct message *reply, const struct error *failure);

/* A VM with no process yet. Every callback gets `context`, and its console goes to `log`. */
struct vm *vm_new(struct vm_host host, const struct vm_ops *ops, void *context, struct buffer *log);
/* For a paused VM that nothing depends on yet. On standby it may accept no connection, and if it is
 * lost during a request, that request fails in place of a call to `lost`. */
void vm_set_standby(struct vm *vm, bool standby);
/* Kills it, calling no `done`. Returns whether `reaped` is still to be called. Accepts NULL. */
bool vm_destroy(struct vm *vm);

struct vm_plan {
    const struct origin *origin; /* it boots unless this has a template or a diff */
    const char *kernel;          /* for a boot; NULL for the default */
    bool early_console;          /* likewise; see struct vmm_boot */
    struct disk_set *disks;      /* or NULL */
    uint64_t advance_ns;         /* this and the next are for a restore; see struct vmm_restore */
    bool paused;
    bool records; /* its template's working set */
};

/* Each gives a new VM its process and its guest. After a failure, now or in `done`, destroy it. */
int vm_launch(struct vm *vm, const struct vm_plan *plan, vm_done *done, struct error *err);
int vm_clone(struct vm *vm, struct channel *fork_server, struct vmm_clone clone,
             const struct disk_set *disks, vm_done *done, struct error *err);

/* Gives it the files that its disks have now, for each that has fewer since a merge. */
int vm_shorten_disks(struct vm *vm, struct disk_set *disks, struct error *err);

/* One request at a time. */
void vm_request(struct vm *vm, struct message *message, vm_done *done);
/* The VMM's /proc/PID/pagemap, for one request. */
int vm_open_pagemap(const struct vm *vm, struct error *err);

/* A non-blocking stream to a vsock port of the guest. If nothing listens, it reads as closed. */
int vm_connect(struct vm *vm, uint32_t port, struct error *err);
/* Tells it, once, that its guest is about to need those pages. Accepts NULL. */
void vm_prefault(struct vm *vm, enum working_stage stage);

/* 0 unless its process is running. Accepts NULL. */
pid_t vm_pid(const struct vm *vm);
/* See console_last_kill_ns(). Accepts NULL. */
uint64_t vm_last_memory_kill_ns(struct vm *vm);
/* The host's end of the guest's network card. */
int vm_network(const struct vm *vm);
/* The processor time that it has used. Accepts NULL. */
uint64_t vm_cpu_ns(const struct vm *vm);
