/* A move makes its links in a folder, and takes effect when that folder is renamed. The links are
 * then put in place, by this process or by the next to take the lock. */
#include "host/state/disks/heads.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/directory.h"
#include "host/state/disks/layers.h"

#define TO_LAYERS "../" STORE_LAYERS "/"
#define PLANNED ".planned"
#define DECIDED ".decided"

int head_read(int volumes, const char *name, char id[LAYER_ID_SIZE], struct error *err)
{
    char target[sizeof(TO_LAYERS) + LAYER_ID_SIZE] = "";
    *id = '\0';
    if (readlinkat(volumes, name, target, sizeof(target) - 1) < 0)
        return errno == EINVAL ? 0 : error_errno(err, "cannot open volume '%s'", name);
    errno = EINVAL;
    if (strstr(target, TO_LAYERS) != target ||
        !memccpy(id, target + strlen(TO_LAYERS), '\0', LAYER_ID_SIZE) ||
        name_check("layer", id, err))
        return error_set(err, "volume '%s' is a link that Carrel did not make", name);
    return 0;
}

static int put_in_place(void *volumes, const char *name)
{
    AUTO_FREE char *decided = alloc_format(DECIDED "/%s", name);
    return renameat(*(int *)volumes, decided, *(int *)volumes, name);
}

int heads_finish_move(int volumes, struct error *err)
{
    if (faccessat(volumes, DECIDED, F_OK, 0) && errno == ENOENT)
        return 0;
    if (directory_each(volumes, DECIDED, put_in_place, &volumes) || fsync(volumes) ||
        unlinkat(volumes, DECIDED, AT_REMOVEDIR))
        return error_errno(err, "cannot finish moving the volumes");
    return 0;
}

static int plan_move(int volumes, const struct disk_list *heads)
{
    if (mkdirat(volumes, PLANNED, 0700))
        return -1;
    AUTO_CLOSE int planned = openat(volumes, PLANNED, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (const struct disk_entry *head = heads->items; head < heads->items + heads->count; head++) {
        AUTO_FREE char *target = alloc_format(TO_LAYERS "%s", head->layer);
        if (*head->volume && symlinkat(target, planned, head->volume))
            return -1;
    }
    return fsync(planned);
}

int heads_move(int volumes, const struct disk_list *heads, struct error *err)
{
    if (tree_remove(volumes, PLANNED, err))
        return -1;
    if (plan_move(volumes, heads) || renameat(volumes, PLANNED, volumes, DECIDED))
        return error_errno(err, "cannot write the volumes");
    /* Several links could reach the host's disk one without another, and before the decision. */
    if (heads->count > 1)
        fsync(volumes);
    heads_finish_move(volumes, &(struct error){0});
    return 0;
}
