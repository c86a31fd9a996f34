/* A snapshot holds the carrel-init and carrel-page of the Carrel that booted its guest. At each
 * wake of an older guest, before any request or packet, today's carrel-init runs there as a job and
 * does what the old PID 1 does not. If that program is missing, both are sent and installed. */
#include "host/supervisor/page/upgrade.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/install.h"
#include "host/supervisor/jobs/job.h"
#include "host/supervisor/module.h"

#define STAGE_DEADLINE_MS 60000
#define LARGEST_PACK (32 * MIB)

enum stage {
    WIPING,
    SENDING,
    INSTALLING,
};

struct upgrade {
    struct session *session;
    step_done *done;
    enum stage stage;
    struct job *job;
};

static void cancel(struct session *session)
{
    struct upgrade *upgrade = session->upgrade;
    if (!upgrade)
        return;
    if (upgrade->job)
        job_abandon(upgrade->job);
    free(upgrade);
    session->upgrade = NULL;
}

static void finish(struct upgrade *upgrade, struct error *failure)
{
    struct session *session = upgrade->session;
    step_done *done = upgrade->done;
    if (failure)
        error_wrap(failure, "cannot upgrade a guest that an older Carrel booted");
    cancel(session);
    done(session, failure);
}

static void on_job_done(void *context, const struct job_result *result);

static void run_stage(struct upgrade *upgrade, enum stage stage)
{
    struct error err;
    AUTO_BUFFER struct buffer programs = {0};
    AUTO_FREE char *path = install_path(INSTALL_PROGRAMS, "carrel-guest.pack");
    AUTO_JSON json_t *arguments =
        stage == SENDING ? json_pack("[ssss]", GUEST_PROGRAMS "/carrel-init", "unpack",
                                     GUEST_PROGRAMS, GUEST_UPGRADE_NAME)
                         : json_pack("[sss]", GUEST_UPGRADE "/carrel-init",
                                     stage == WIPING ? "wipe" : "upgrade", upgrade->session->id);
    upgrade->stage = stage;
    if (stage != SENDING || file_read(AT_FDCWD, path, LARGEST_PACK, &programs, &err) == 0)
        upgrade->job = job_start(upgrade->session,
                                 &(struct job_plan){.arguments = arguments,
                                                    .output = JOB_CAPTURED,
                                                    .most_captured = KIB,
                                                    .input = programs.data,
                                                    .input_length = programs.length,
                                                    .deadline_ms = STAGE_DEADLINE_MS,
                                                    .done = on_job_done,
                                                    .context = upgrade},
                                 &err);
    if (!upgrade->job)
        finish(upgrade, &err);
}

static void on_job_done(void *context, const struct job_result *result)
{
    struct upgrade *upgrade = context;
    struct error err;
    upgrade->job = NULL;
    if (upgrade->stage == WIPING && result->status == STATUS_NOT_FOUND)
        run_stage(upgrade, SENDING);
    else if (job_check(result, &err))
        finish(upgrade, &err);
    else if (upgrade->stage == SENDING)
        run_stage(upgrade, INSTALLING);
    else
        finish(upgrade, NULL);
}

static void prepare(struct session *session, step_done *done)
{
    if (!session_guest_is_older(session)) {
        done(session, NULL);
        return;
    }
    struct upgrade *upgrade = session->upgrade = NEW(struct upgrade);
    *upgrade = (struct upgrade){.session = session, .done = done};
    run_stage(upgrade, WIPING);
}

const struct module upgrade_module = {.prepare = prepare, .guest_lost = cancel, .destroy = cancel};
