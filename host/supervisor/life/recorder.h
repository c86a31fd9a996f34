/* The working-set recorder. A template's working set makes every restore and fork from it faster.
 *
 * A throw-away VM restores the new template and goes through three stages: it wakes, it runs
 * `true`, and it does a module's exercise (the browser loads a sample, if there is a browser). The
 * VMM then adds the pages that each stage touched to the template. The guest reaches nothing: no
 * network, no vsock port but carrel-init's, and only copies of its disks. */
#pragma once

#include "host/supervisor/session.h"

/* Records the working set of session->draft, if that is a template. Calls `done`, now or later, and
 * never with a failure: if recording fails, the template is left as it was. */
void recorder_start(struct session *session, step_done *done);
/* `done` is not called, and the draft is of no use. */
void recorder_cancel(struct session *session);
