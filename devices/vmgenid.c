#include "devices/vmgenid.h"

#include <string.h>

#include "base/random.h"

int vmgenid_init(struct vmgenid *vmgenid, const struct guest_memory *memory, uint64_t address,
                 struct error *err)
{
    vmgenid->address = address;
    vmgenid->in_guest = guest_memory_at(memory, address, VMGENID_SIZE);
    if (!vmgenid->in_guest)
        return error_set(err, "the generation id lies outside guest memory");
    return random_fill(vmgenid->id, VMGENID_SIZE, err);
}

void vmgenid_publish(const struct vmgenid *vmgenid)
{
    memcpy(vmgenid->in_guest, vmgenid->id, VMGENID_SIZE);
}

void vmgenid_state(const struct vmgenid *vmgenid, struct state *state)
{
    uint64_t address = vmgenid->address;
    state_begin(state, "vmgenid", 1);
    state_u64(state, &address);
    if (address != vmgenid->address)
        state_fail(state, "the guest looks for the id at another address");
    state_end(state);
}
