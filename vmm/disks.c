#include "vmm/disks.h"

int disks_take_layers(struct disks *disks, struct message *request, struct error *err)
{
    struct vmm_layers layers;
    if (!message_copy(request, &layers, sizeof(layers)) || layers.disk > disks->count ||
        layers.disk == VMM_MAX_DISKS)
        return error_set(err, "the VMM got malformed layers");
    for (size_t i = 0; i < request->fd_count; i++)
        buffer_append(&disks->arriving, &(int){fd_take(&request->fds[i])}, sizeof(int));
    if (!layers.last)
        return 0;

    AUTO_BUFFER struct buffer arrived = disks->arriving;
    disks->arriving = (struct buffer){0};
    const int *fds = (const int *)arrived.data;
    size_t count = arrived.length / sizeof(int);
    struct disk **disk = &disks->all[layers.disk];
    if (*disk ? disk_reopen(*disk, fds, count, err) : !(*disk = disk_open(fds, count, err)))
        return error_wrap(err, "cannot open disk %u", layers.disk);
    disks->count = MAX(disks->count, layers.disk + 1U);
    return 0;
}

int disks_freeze(struct disks *disks, int *fds, struct error *err)
{
    for (size_t i = 0; i < disks->count; i++) {
        if (disk_freeze(disks->all[i], fd_take(&fds[2 * i]), fd_take(&fds[2 * i + 1])))
            return error_errno(err, "cannot freeze disk %zu", i);
    }
    return 0;
}

void disks_branch(struct disks *disks, const int *fds)
{
    for (size_t i = 0; i < disks->count; i++)
        disk_branch(disks->all[i], fds[i]);
}
