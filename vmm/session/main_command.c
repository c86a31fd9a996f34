/* The command of `carrel run`, whose end is its session's. */
#include <fcntl.h>

#include "base/log.h"
#include "vmm/session/core.h"
#include "vmm/session/events.h"

static void on_main_done(void *context, const struct job_result *result)
{
    struct session *session = context;
    if (session->state == SESSION_ENDING || session->exit_reason)
        return;
    if (result->vanished) {
        session_log(session, "%s, so the session runs until it is stopped", result->failure->text);
        return;
    }
    if (result->failure)
        tree_log(session->tree, "%s", result->failure->text);
    if (session_is_first(session))
        session->tree->status = result->status;
    session_exit(session, "exit", session_is_kept(session));
}

/* `fds` must last until the plan has been used. */
static struct job_plan main_plan(struct session *session, int fds[3])
{
    const struct tree_plan *plan = session->tree->plan;
    for (int i = 0; i < 3 && !plan->detached; i++)
        fds[i] = fcntl(i, F_DUPFD_CLOEXEC, 3);
    return (struct job_plan){.arguments = plan->command,
                             .output = plan->detached ? JOB_LOGGED : JOB_CONNECTED,
                             .fds = fds,
                             .done = on_main_done,
                             .context = session};
}

int main_command_start(struct session *session, struct error *err)
{
    const struct tree_plan *plan = session->tree->plan;
    if (plan->command && !session->main_job) {
        int fds[3];
        session->tree->command = json_incref(plan->command);
        if (record_exec(session, plan->command, err))
            return -1;
        struct job_plan job = main_plan(session, fds);
        session->main_job = job_start(session, &job, err);
        if (!session->main_job)
            return -1;
    }
    events_ready(session);
    if (!plan->detached && !session->main_job)
        log_line("session %s is running; `carrel stop %s` ends it", session->id, session->id);
    return 0;
}

void main_command_adopt(struct session *session, const json_t *record)
{
    const json_t *job = json_object_get(record, "main");
    /* A scheduler repeats the command line, and means the command that is already running. */
    const json_t *wanted = session->tree->plan->command;
    json_t *running = json_object_get(record, "command");
    if (job && (!wanted || json_equal(wanted, running))) {
        int fds[3];
        session->tree->command = json_incref(running);
        struct job_plan plan = main_plan(session, fds);
        session->main_job = job_adopt(session, (uint32_t)json_integer_at(job, "id", 0), job, &plan);
    }
}
