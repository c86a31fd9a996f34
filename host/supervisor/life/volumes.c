/* Which session of a tree its volumes follow. */
#include <string.h>

#include "host/state/disks/heads.h"
#include "host/state/disks/volume.h"
#include "host/supervisor/life/disks.h"

bool volumes_follow(const struct session *session)
{
    return session->tree->disks && session->tree->disks->leader == session;
}

int volumes_move(struct session *session, const struct disks *disks, const struct layers *layers,
                 struct error *err)
{
    struct tree_disks *shared = session->tree->disks;
    if (disk_set_lead_volumes(&disks->set, layers, err))
        return -1;
    shared->leader = session;
    shared->heads = disk_set_tops(&disks->set);
    return 0;
}

/* A leader that has ended has let go of the volumes, and another session may have taken them. */
static int check_still_ours(const struct tree *tree, const struct layers *layers, struct error *err)
{
    const struct session *leader = tree->disks->leader;
    const struct disk_list *heads = &tree->disks->heads;
    if (leader && leader->state != SESSION_ENDING)
        return 0;
    if (leader && leader->life.step == STEP_SUSPENDED && tree->spec.store.document)
        return error_set(err, "they are going to the store with '%s'", leader->id);
    for (const struct disk_entry *left = heads->items; left < heads->items + heads->count; left++) {
        char id[LAYER_ID_SIZE];
        if (!*left->volume)
            continue;
        if (head_read(layers->volumes, left->volume, id, err) ||
            volume_check_not_away(layers, left->volume, err))
            return -1;
        if (strcmp(id, left->layer) != 0)
            return error_set(err, "another session has used '%s' since", left->volume);
    }
    return 0;
}

int volumes_promote(struct session *session, struct error *err)
{
    struct tree *tree = session->tree;
    if (!tree->disks || !disk_list_has_volumes(&tree->disks->heads) || volumes_follow(session))
        return 0;
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    struct session *former = tree->disks->leader;
    if (life_is_starting(session))
        return error_set(err, "'%s' is still starting; try again", session->id);
    if (disk_set_sync_volumes(&session->disks->set, err) ||
        layers_lock(&layers, &tree->store, err) || check_still_ours(tree, &layers, err) ||
        volumes_move(session, session->disks, &layers, err))
        return error_wrap(err, "cannot move the volumes to '%s'", session->id);
    layers_unlock(&layers);
    /* The two swap their shares of the ceiling. */
    disks_reserve(session->disks, tree, true, true, err);
    disks_reserve(former ? former->disks : NULL, tree, false, true, err);
    tidier_schedule(tree);
    return 0;
}

void volumes_write_record(const struct session *session, json_t *record)
{
    if (!session->disks)
        return;
    struct disk_list frozen = disk_set_frozen(&session->disks->set);
    if (!volumes_follow(session))
        disk_list_drop_volumes(&frozen);
    disk_list_write(&frozen, record);
}

/* If this fails, the volumes have the same bytes, in one more file. */
void volumes_rest_at_record(struct session *session)
{
    if (!volumes_follow(session))
        return;
    struct error ignored;
    AUTO_LAYERS struct layers layers = LAYERS_NONE;
    struct disk_list frozen = disk_set_frozen(&session->disks->set);
    if (layers_lock(&layers, &session->tree->store, &ignored) == 0 &&
        heads_move(layers.volumes, &frozen, &ignored) == 0)
        session->tree->disks->heads = frozen;
}
