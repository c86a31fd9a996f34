/* The files of a tenant's disks, at layers/ID. Each names its parent, so an id stands for a whole
 * disk, and once that file is frozen it always stands for the same bytes.
 *
 * A file is kept by a layer over it, by a volume, record or snapshot that names it, or by a flock,
 * its *pin*. Whoever writes to a file has it pinned, and a VMM shares the pin with its descriptor.
 * Open files, and make anything new depend on them, only under layers_lock(). */
#pragma once

#include "host/state/store.h"
#include "snapshot/disk/layer.h"

#define STORE_LAYERS "layers"

struct layers {
    const struct store *store;
    int directory, volumes;
};

#define LAYERS_NONE ((struct layers){.directory = -1, .volumes = -1})
#define AUTO_LAYERS __attribute__((cleanup(layers_unlock)))

/* Waits for other processes, so hold it briefly, and never twice. */
int layers_lock(struct layers *layers, const struct store *store, struct error *err);
void layers_unlock(struct layers *layers);

/* Each makes a file, and returns it pinned. A base is empty, for the caller to fill. */
int layers_add_base(const struct layers *layers, char id[LAYER_ID_SIZE], struct error *err);
int layers_add_over(const struct layers *layers, const char *parent, uint64_t size,
                    char id[LAYER_ID_SIZE], struct error *err);
/* Gives the plain file of that volume a second name, as a base. */
int layers_link_volume(const struct layers *layers, const char *name, char id[LAYER_ID_SIZE],
                       struct error *err);
/* Gives this tenant the same files as `lender` has for a committed disk. */
int layers_borrow(const struct layers *layers, const struct store *lender, const char *id,
                  struct error *err);

/* The open files of one disk, from its base up. They stay valid after layers_unlock(). */
struct layer_chain {
    struct layer *items;
    size_t count;
};

#define AUTO_CHAIN __attribute__((cleanup(chain_close)))

/* `mode` is O_RDONLY or O_RDWR. Close the chain even after a failure. */
int chain_open(struct layer_chain *chain, const struct layers *layers, const char *id, int mode,
               struct error *err);
int chain_open_volume(struct layer_chain *chain, const struct layers *layers, const char *name,
                      int mode, struct error *err);
void chain_close(struct layer_chain *chain);
struct layer *chain_top(const struct layer_chain *chain);

/* Makes all that has been written to it durable. */
int chain_sync(const struct layer_chain *chain, struct error *err);
/* The same for one that nothing writes to any more, and marks it so. */
int chain_commit(const struct layer_chain *chain, struct error *err);
/* Commits a volume's disk that its holder has left. If the host went down meanwhile, the disk first
 * goes back to its last flush. */
int chain_recover(const struct layer_chain *chain, struct error *err);
