/* A session's VMs: its own, and during a rollback the one that will replace it. This file adds what
 * a VM (children/vm.h) does not know: verified files, the tenant's limits, the session's log, and
 * that the session fails when its own VM is lost. Each `done` gets the session as its context. */
#pragma once

#include "host/supervisor/children/vm.h"
#include "host/supervisor/session.h"

struct vm_host tree_vm_host(struct tree *tree);

/* Verifies the origin's files, then boots or restores it. It and the disks, which may be NULL,
 * must last until `done`. If `done` gets a failure, destroy the VM. A session makes one such VM at
 * a time. */
struct vm *session_vm_launch(struct session *session, const struct origin *origin,
                             struct disk_set *disks, uint64_t advance_ns, bool paused,
                             vm_done *done, struct error *err);
/* Asks a fork server for a copy of its guest. */
struct vm *session_vm_clone(struct session *session, struct channel *fork_server,
                            struct vmm_clone clone, vm_done *done, struct error *err);
/* Whether its own VM is waiting for an image or a template to be verified. */
bool session_vm_is_verifying(const struct session *session);

/* Writes the session's guest to a new file in `directory`, left in session->draft. If that is
 * durable, its disks are frozen with it. */
int session_vm_snapshot(struct session *session, int directory, struct vmm_snapshot how,
                        vm_done *done, struct error *err);

/* Destroys `vm`, which counts in session->dying_vms until it is reaped. Accepts NULL. */
void session_vm_destroy(struct session *session, struct vm *vm);
/* The `reaped` callback of such a VM. */
void session_vm_reaped(void *context);
/* Destroys its own VM, and all that was connected to it. Call life_move() first. */
void session_drop_vm(struct session *session);
