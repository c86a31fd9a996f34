#include "host/supervisor/remote/share.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/alloc.h"
#include "base/directory.h"
#include "host/broker/ledger.h"
#include "host/spec/spec.h"
#include "host/state/claim.h"

struct census {
    const struct store *store;
    int sessions; /* the directory, while no name can be claimed */
    const char *tree, *leaving;
    uint64_t staying;
};

static int count_if_staying(void *context, const char *id)
{
    struct census *census = context;
    char tree[NAME_SIZE] = {0};
    AUTO_CLOSE int directory = openat(census->sessions, id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (readlinkat(directory, TREE_LINK, tree, sizeof(tree) - 1) <= 0 ||
        strcmp(tree, census->tree) != 0 || strcmp(id, census->leaving) == 0)
        return 0;
    AUTO_JSON json_t *record = record_load(census->store, id, &(struct error){0});
    bool is_running = flock(directory, LOCK_EX | LOCK_NB) != 0;
    census->staying += record ? !record_is_stub(record) : is_running;
    return 0;
}

static uint64_t grant_of(const json_t *record)
{
    AUTO_SPEC struct spec spec = spec_from(record_spec(record));
    return ledger_units(spec.budget_bits);
}

int share_take(const struct store *store, const char *id, int directory, json_t *record,
               struct error *err)
{
    AUTO_CLOSE int sessions = claims_exclude(store);
    if (sessions < 0)
        return error_errno(err, "cannot count the sessions of its fork tree");
    struct census census = {store, sessions, json_text_at(record, "tree", ""), id, 0};
    if (directory_each_or_fail(sessions, ".", count_if_staying, &census, err))
        return error_wrap(err, "cannot count the sessions of its fork tree");
    if (census.staying == 0)
        return 0;

    /* Named for the memory file, so that a second try finds the share that the first one took. */
    const char *tree = json_text_at(record, "memory", "");
    AUTO_FREE char *shared = store_path(store, STORE_LEDGERS, census.tree);
    AUTO_FREE char *own = store_path(store, STORE_LEDGERS, tree);
    if (access(own, F_OK) &&
        ledger_split(&(struct ledger){shared, grant_of(record)}, census.staying + 1, own, err))
        return -1;
    json_object_set_new(record, "tree", json_string(tree));
    return record_write(directory, record, err) ? -1 : claim_join_tree(directory, tree, err);
}
