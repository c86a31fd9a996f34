#include "host/state/claim.h"
#include "base/directory.h"
#include "host/state/collect.h"
#include "tests/base/descriptors.h"
#include "tests/supervisor/store.h"

TestSuite(claim, .init = scratch_enter, .fini = scratch_leave);

#define SESSIONS "tenants/t/sessions/"
#define LEDGER "tenants/t/ledgers/tree1"

static int take(const struct store *store, const char *id)
{
    struct error err;
    int directory = claim_take(store, id, &err);
    cr_assert(directory >= 0 && claim_join_tree(directory, "tree1", &err) == 0, "%s", err.text);
    return directory;
}

static void suspend(int directory, const char *memory)
{
    struct error err;
    AUTO_CLOSE int draft = file_draft(directory, &err);
    AUTO_JSON json_t *record = json_pack("{ss s{}}", "tree", "tree1", "spec");
    cr_assert_eq(fd_write_all(draft, memory, strlen(memory)), 0);
    cr_assert_eq(record_save(directory, record, draft, &err), 0, "%s", err.text);
}

static int count_memory(void *count, const char *name)
{
    *(int *)count += strncmp(name, "memory-", 7) == 0;
    return 0;
}

static int memory_files(const char *path)
{
    int count = 0;
    directory_each(AT_FDCWD, path, count_memory, &count);
    return count;
}

Test(claim, a_name_has_one_holder_and_leaves_nothing)
{
    struct error err;
    AUTO_STORE struct store store = open_store();
    int directory = take(&store, "a");
    cr_assert_eq(claim_take(&store, "a", &err), -1);
    cr_assert_str_eq(err.text, "the name 'a' is in use by a running session");
    claim_release(&store, "a", directory);
    cr_assert_neq(access(SESSIONS "a", F_OK), 0);
}

Test(claim, a_new_version_replaces_the_old_memory)
{
    struct error err;
    AUTO_STORE struct store store = open_store();
    int directory = take(&store, "a");
    suspend(directory, "old");
    suspend(directory, "new");
    AUTO_JSON json_t *record = record_load(&store, "a", &err);
    AUTO_BUFFER struct buffer memory = {0};
    cr_assert_eq(file_read(directory, json_text_at(record, "memory", ""), 9, &memory, &err), 0);
    cr_assert_str_eq((char *)memory.data, "new");
    claim_release(&store, "a", directory);
    cr_assert_eq(memory_files(SESSIONS "a"), 1);
}

Test(claim, collecting_removes_what_a_crash_left_and_nothing_else)
{
    struct error err;
    AUTO_STORE struct store store = open_store();
    AUTO_CLOSE int running = take(&store, "running");
    scratch_write(SESSIONS "running/control.sock", "");
    close(take(&store, "crashed"));
    int asleep = take(&store, "asleep");
    suspend(asleep, "kept");
    scratch_write(SESSIONS "asleep/memory-unfinished", "");
    close(asleep);
    AUTO_CLOSE int ledgers = store_directory(&store, STORE_LEDGERS, &err);
    scratch_write(LEDGER, "");
    scratch_write("tenants/t/ledgers/tree2", "");

    AUTO_BUFFER struct buffer report = {0};
    cr_assert_eq(store_collect(&store, &report, &err), 0);
    cr_assert_str_eq((char *)report.data, "what session asleep left\nwhat session crashed left\n"
                                          "the budget of fork tree tree2\n");
    cr_assert(!access(SESSIONS "running/control.sock", F_OK) && !access(LEDGER, F_OK));
    cr_assert(memory_files(SESSIONS "asleep") == 1 && access(SESSIONS "crashed", F_OK));
}

Test(claim, a_record_that_cannot_be_read_keeps_its_memory)
{
    struct error err;
    AUTO_STORE struct store store = open_store();
    int directory = take(&store, "a");
    suspend(directory, "precious");
    scratch_write(SESSIONS "a/" RECORD_FILE, "{\"format\": 99}");
    claim_release(&store, "a", directory);
    cr_assert_null(record_load(&store, "a", &err));
    cr_assert_not_null(strstr(err.text, "newer Carrel"));
    cr_assert_eq(memory_files(SESSIONS "a"), 1);
}

Test(claim, a_ledger_stays_if_the_sessions_cannot_be_listed)
{
    AUTO_STORE struct store store = open_store();
    AUTO_CLOSE int session = take(&store, "a");
    AUTO_CLOSE int ledgers = store_directory(&store, STORE_LEDGERS, &(struct error){0});
    scratch_write(LEDGER, "spent");
    struct rlimit before = descriptors_leave_one();
    bool swept = ledger_sweep(&store, "tree1");
    descriptors_restore(before);
    cr_assert(!swept && access(LEDGER, F_OK) == 0);
}
