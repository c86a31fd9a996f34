/* A volume's *head* is its top file. volumes/NAME is that file, as a plain disk image, while
 * nothing else depends on it; otherwise it is a link to ../layers/ID. Call these under
 * layers_lock(), with its directory of volumes. */
#pragma once

#include "host/state/disks/list.h"

/* Leaves `id` empty for a plain file. If there is no such volume, errno is ENOENT. */
int head_read(int volumes, const char *name, char id[LAYER_ID_SIZE], struct error *err);

/* Points each volume in `heads` at its layer, all in one step, and durably. Those files must be on
 * the disk already. After a failure no volume has moved. */
int heads_move(int volumes, const struct disk_list *heads, struct error *err);
/* Completes a move that was interrupted after its one step. */
int heads_finish_move(int volumes, struct error *err);
