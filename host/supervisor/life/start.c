/* From a spec to the tree's first VM. */
#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "host/spec/edit.h"
#include "host/spec/spec_login.h"
#include "host/state/claim.h"
#include "host/state/lineage.h"
#include "host/supervisor/children/kvm_check.h"
#include "host/supervisor/children/vm.h"
#include "host/supervisor/jobs/main_command.h"
#include "host/supervisor/life/disks.h"
#include "host/supervisor/life/operations.h"
#include "host/supervisor/life/resume.h"
#include "host/supervisor/life/session_guest.h"
#include "host/supervisor/life/session_vm.h"
#include "host/supervisor/life/store_sync.h"
#include "host/supervisor/module.h"
#include "host/supervisor/tenancy.h"

#define DEFAULT_IMAGE "base"
#define DEFAULT_MEMORY (512 * MIB)
#define DEFAULT_BROWSER_MEMORY GIB

static int record_start(struct session *session, struct error *err)
{
    const struct tree *tree = session->tree;
    const struct origin *origin = &session->origin;
    json_t *details = json_pack("{ss ss* si sI ss}", "image", origin->image_name, "from",
                                tree->resumed ? NULL : tree->spec.from, "cpus", (int)origin->cpus,
                                "memory", (json_int_t)origin->memory_size, "disclosure",
                                disclosure_names[tree->spec.disclosure]);
    if (tree->recovered)
        json_object_set_new(details, "after_crash", json_true());
    return session_record(session, tree->resumed ? "resume" : "start", details, err);
}

/* A guest can write to its volumes as soon as it runs, so its saved copy must be marked as outdated
 * first. Without volumes it can do nothing until it is awake. */
static bool starts_paused(const struct session *session)
{
    return session->tree->resumed && volumes_follow(session);
}

static int outdate_copy_and_resume(struct session *session, struct error *err)
{
    if (life_outdate_copy(session, err))
        return error_wrap(err, "cannot resume '%s'", session->id);
    life_move(session, LIFE_RESUME);
    return 0;
}

int start_note_awake(struct session *session, struct error *err)
{
    bool resumes =
        session->life.step == STEP_STARTING && session_is_first(session) && session->tree->resumed;
    return resumes ? outdate_copy_and_resume(session, err) : 0;
}

static void name_the_source(const struct session *session, struct error *err)
{
    const struct tree *tree = session->tree;
    if (tree->resumed)
        error_wrap(err, "cannot resume '%s'", session->id);
    else if (tree->spec.from)
        error_wrap(err, "snapshot '%s'", tree->spec.from);
}

static void on_first_vm(void *context, UNUSED const struct message *reply,
                        const struct error *failure)
{
    struct session *session = context;
    struct error err;
    bool paused = starts_paused(session);
    fd_close(&session->origin.diff);
    if (failure) {
        err = *failure;
        name_the_source(session, &err);
        session_fail(session, &err);
    } else if (record_start(session, &err) || (paused && outdate_copy_and_resume(session, &err))) {
        session_fail(session, &err);
    } else if (paused) {
        session_run_paused(session);
    }
}

static void launch_first_vm(struct session *session, const struct error *failure)
{
    struct error err;
    bool paused = starts_paused(session);
    if (!failure) {
        if (!paused)
            session_expect_guest(session);
        session->vm = session_vm_launch(session, &session->origin, disks_set(session->disks), 0,
                                        paused, on_first_vm, &err);
    }
    if (!session->vm)
        session_fail(session, failure ? failure : &err);
}

static int open_origin(struct origin *origin, const struct tree *tree, int directory,
                       const json_t *record, struct error *err)
{
    const struct spec *spec = &tree->spec;
    if (!record && !spec->from) {
        const char *image = spec->image ? spec->image : DEFAULT_IMAGE;
        uint64_t usual = strcmp(image, "browser") == 0 ? DEFAULT_BROWSER_MEMORY : DEFAULT_MEMORY;
        if (origin_of_image(origin, &tree->store, image, err))
            return -1;
        usual = field_size(origin->image_settings, "memory", usual) / MIB * MIB;
        if (tree->tenant.ceiling.memory)
            usual = MIN(usual, tree->tenant.ceiling.memory / MIB * MIB);
        origin->cpus = MAX(spec->cpus, 1);
        origin->cpu_baseline = spec->cpu_baseline;
        origin->memory_size = spec->memory ? spec->memory : usual;
        return 0;
    }
    if (record && origin_of_record(origin, &tree->store, directory, record, err))
        return error_wrap(err, "cannot resume the session");
    if (!record && origin_of_snapshot(origin, &tree->store, spec->from, err))
        return -1;
    if ((spec->cpus && spec->cpus != origin->cpus) ||
        (spec->memory && spec->memory != origin->memory_size))
        return error_set(err, "the saved machine has %u vCPU(s) and %s, which cannot be changed",
                         origin->cpus, units_show_size(origin->memory_size).text);
    if (!record && origin_check_login(origin, &tree->store, spec_login(spec), err))
        return -1;
    /* A suspended session can only go on as it is, whatever its ceiling has come to ask for. */
    return record ? 0 : origin_check_baseline(origin, spec->cpu_baseline, err);
}

static int keep_volumes(struct tree *tree, const json_t *record, struct error *err)
{
    spec_keep_volumes(&tree->spec, record_spec(record));
    if (record && tree->spec.volumes.count != record_volumes(record).count)
        return error_set(err, "volumes cannot be added to a suspended session");
    return 0;
}

/* A session that crashed keeps its tree, and so its budget, even if it has lost its memory. */
static int name_tree(struct tree *tree, const json_t *record, struct error *err)
{
    if (record)
        snprintf(tree->id, sizeof(tree->id), "%s", json_text_at(record, "tree", ""));
    else if (name_random(tree->id, err))
        return -1;
    tree->ledger_path = store_path(&tree->store, STORE_LEDGERS, tree->id);
    return 0;
}

static int start_modules(struct tree *tree, const json_t *record, struct error *err)
{
    for (const struct module *const *module = modules; *module; module++) {
        if ((*module)->tree_start && (*module)->tree_start(tree, record, err))
            return -1;
    }
    return 0;
}

static int open_first(struct session *session, struct error *err)
{
    struct tree *tree = session->tree;
    AUTO_JSON json_t *found = NULL;
    if (resume_find_record(session, &found, err))
        return -1;
    const json_t *record = found && resume_uses_memory(session, found) ? found : NULL;
    tree->resumed = record != NULL;
    tree->recovered = record_has_crashed(found);
    tree->first_from =
        json_incref(record ? resume_first_from(record) : spec_first_snapshot(tree->spec.document));
    session->life.kept = found || tree->spec.suspend_on_exit;
    session->read_only = json_true_at(record, "read_only");
    snprintf(session->parent_id, sizeof(session->parent_id), "%s",
             json_text_at(record, "parent", ""));
    json_decref(session->ancestors);
    session->ancestors = lineage_in_record(record);
    if (open_origin(&session->origin, tree, session->directory, record, err) ||
        tenancy_admit_machine(tree, &session->origin, err) || tenancy_admit_sessions(tree, err) ||
        (tree->kvm = kvm_open(err)) < 0 || keep_volumes(tree, record, err) ||
        disks_open(session, record, err))
        return -1;
    if (name_tree(tree, found, err) || start_modules(tree, record, err) ||
        session_open(session, NULL, err))
        return -1;
    resume_report_crash(session, found);
    main_command_adopt(session, record);
    return 0;
}

static void on_fetched(struct session *session, const struct error *failure)
{
    struct error err;
    if (failure || open_first(session, &err)) {
        session_fail(session, failure ? failure : &err);
        return;
    }
    life_move(session, LIFE_DONE);
    if (session->tree->plan->destroy)
        session_destroy(session, "stopped");
    if (session->state != SESSION_ENDING)
        modules_run(session, HOOK_BEFORE_START, launch_first_vm);
}

int session_start_first(struct tree *tree, struct error *err)
{
    char random_id[NAME_SIZE];
    const char *id = tree->plan->resume ? tree->plan->resume : tree->spec.name;
    if (!id && name_random(random_id, err))
        return -1;
    id = id ? id : random_id;
    int directory = claim_take(&tree->store, id, err);
    if (directory < 0)
        return -1;
    store_sync_fetch(session_new(tree, id, directory, NULL), on_fetched);
    return 0;
}
