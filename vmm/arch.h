/* All that the VMM asks of a processor architecture. The files in vmm/ reach one only through this
 * header, and its folder (vmm/x86/ or vmm/arm64/) defines everything that is declared here.
 *
 * To boot:     arch_machine_new(), arch_set_baseline(), arch_load_kernel(), kvm_vm_create(),
 *              arch_boot().
 * To restore:  arch_machine_new(), arch_decode(), arch_accept(), kvm_vm_create(), arch_restore().
 * To save:     stop the vCPUs, arch_save(). */
#pragma once

#include <linux/kvm.h>

#include "base/buffer.h"
#include "base/confine.h"
#include "devices/bus.h"
#include "vmm/messages.h"

struct kvm_vm;
/* The processor that this host can offer a guest. */
struct arch_host;
/* What the architecture keeps for one machine, such as the processor that its guest sees. */
struct arch_machine;

/* `kvm` is /dev/kvm. Release the result with free(). */
struct arch_host *arch_host_read(int kvm, struct error *err);
/* Borrows `host`. */
struct arch_machine *arch_machine_new(const struct arch_host *host, uint32_t cpus);
void arch_machine_free(struct arch_machine *arch);

/* Whether `kvm` can run Linux. Some hosts run a trivial guest, but not a kernel's privileged
 * instructions, so this runs a few of those. Needs kick_install(). */
int arch_probe(int kvm, struct error *err);

/* Memory. */

/* The guest-physical addresses of `size` bytes of RAM that are mapped at `host`. */
struct guest_memory arch_place_ram(uint8_t *host, uint64_t size);
/* For bus_config.vmgenid_address. */
extern const uint64_t arch_vmgenid_address;

/* Making a VM: kvm_vm_create() uses these. */

/* For KVM_CREATE_VM. */
extern const unsigned long arch_vm_type;
/* How much of a vCPU's descriptor to map, for struct kvm_run and the data of its exits. */
extern const size_t arch_run_size;
/* The VM has its memory, and no vCPU yet. */
int arch_set_up_vm(const struct kvm_vm *vm, struct error *err);
int arch_set_up_vcpu(const struct arch_machine *arch, int vcpu, uint32_t index, struct error *err);

/* Booting. */

/* Offers the guest only the features of that level. Fails if this host lacks any, or the level is
 * another architecture's. It goes before kvm_vm_create(). */
int arch_set_baseline(struct arch_machine *arch, enum vmm_baseline baseline, struct error *err);
/* Copies both files, which are hostile, into memory that is still zeros. */
int arch_load_kernel(struct arch_machine *arch, const struct guest_memory *memory, int kernel,
                     int initramfs, struct error *err);
/* Describes the machine to that kernel, and sets the vCPUs to start it. */
int arch_boot(const struct arch_machine *arch, const struct kvm_vm *vm,
              const struct guest_memory *memory, const struct bus *bus,
              const struct vmm_boot *request, struct error *err);

/* Running. */

/* For bus_config.interrupt, with a struct kvm_vm as its context. */
void arch_interrupt(void *context, uint32_t irq);

/* On the first vCPU's thread, each time before it runs. */
void arch_prepare_first_vcpu(const struct kvm_vm *vm);

struct arch_exit {
    bool used_console;
    bool needs_first_vcpu; /* arch_prepare_first_vcpu() has work to do */
    const char *end;       /* why the guest has ended, or NULL if it runs on */
};

/* Sees each exit first, on the vCPU's thread. Serves it if it is of a kind, or to an address, that
 * only this architecture has, and else returns false. */
bool arch_serve_exit(const struct kvm_vm *vm, struct kvm_run *run, struct bus *bus,
                     const struct guest_memory *memory, struct arch_exit *result);
/* What a fatal exit that only this architecture has means. NULL for any other. */
const char *arch_describe_exit(const struct kvm_run *run);
/* Appends the registers that say where a vCPU was at a fatal exit. It leaves out the general ones,
 * which may hold the guest's secrets. */
void arch_describe_registers(int vcpu, struct buffer *text);
/* Whether the guest has yet to start this vCPU. KVM_RUN fails with EAGAIN when such a one wakes. */
bool arch_vcpu_awaits_start(int vcpu);
/* Whether a stopped vCPU would never run again by itself, as after a halt or a power-off. */
bool arch_vcpu_is_off(int vcpu);
/* Tells the guest that it was paused, so that its watchdogs do not report a lock-up. */
void arch_note_pause(const struct kvm_vm *vm);

/* Saving and restoring what KVM holds: the vCPUs, interrupt controllers and clocks. */

/* Reads it from a VM whose vCPUs are stopped, and encodes it. */
int arch_save(struct arch_machine *arch, const struct kvm_vm *vm, struct state *state,
              struct error *err);
/* Decodes hostile bytes, and passes nothing to KVM. state_finish() has the result. */
void arch_decode(struct arch_machine *arch, struct state *state);
/* Fails if this host cannot run what was decoded. Moves its clocks on by `advance_ns`. */
int arch_accept(struct arch_machine *arch, uint64_t advance_ns, struct error *err);
/* Writes what was accepted into a new VM. */
int arch_restore(struct arch_machine *arch, const struct kvm_vm *vm, struct error *err);

/* The system calls that all of the above make. Only filter_rules.c, which runs at build time, is
 * linked with these. */
extern const struct syscall_rule arch_syscall_rules[];
extern const size_t arch_syscall_rule_count;
