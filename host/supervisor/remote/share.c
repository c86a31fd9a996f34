#include "host/supervisor/remote/share.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/alloc.h"
#include "base/directory.h"
#include "host/broker/ledger.h"
#include "host/spec/spec.h"
#include "host/state/claim.h"

struct tally {
    const struct store *store;
    int sessions; /* the directory, while no name can be claimed */
    const char *tree, *leaving;
    uint64_t staying;
};

static int count_if_staying(void *context, const char *id)
{
    struct tally *tally = context;
    char tree[NAME_SIZE] = {0};
    AUTO_CLOSE int directory = openat(tally->sessions, id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (readlinkat(directory, TREE_LINK, tree, sizeof(tree) - 1) <= 0 ||
        strcmp(tree, tally->tree) != 0 || strcmp(id, tally->leaving) == 0)
        return 0;
    AUTO_JSON json_t *record = record_load(tally->store, id, &(struct error){0});
    bool is_running = flock(directory, LOCK_EX | LOCK_NB) != 0;
    tally->staying += record ? !record_is_stub(record) : is_running;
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
    struct tally tally = {store, sessions, json_text_at(record, "tree", ""), id, 0};
    if (directory_each_or_fail(sessions, ".", count_if_staying, &tally, err))
        return error_wrap(err, "cannot count the sessions of its fork tree");
    if (tally.staying == 0)
        return 0;

    /* Named for the memory file, so that a second try finds the share that the first one took. */
    const char *tree = json_text_at(record, "memory", "");
    AUTO_FREE char *shared = store_path(store, STORE_LEDGERS, tally.tree);
    AUTO_FREE char *own = store_path(store, STORE_LEDGERS, tree);
    if (access(own, F_OK) &&
        ledger_split(&(struct ledger){shared, grant_of(record)}, tally.staying + 1, own, err))
        return -1;
    json_object_set_new(record, "tree", json_string(tree));
    return record_write(directory, record, err) ? -1 : claim_join_tree(directory, tree, err);
}
