/* Taking the place of the carrel-page that an older Carrel left in a snapshot.
 *
 * Its Chromium may hold a login and a half-filled form, and the planner holds its handles, so
 * nothing is restarted. The old process is stopped, and we copy its descriptors and its state,
 * whose layout is in version1.h. It then stays, stopped, because Chromium would die with its
 * parent.
 *
 * Version 1 is the only older one. A release that raises PAGE_PROTOCOL_VERSION must add the layout
 * of the release before it. */
#pragma once

#include "guest/page/model/browser.h"

/* Fills in `browser`, whose options are set, and puts the listener at PAGE_LISTENER_FD. Needs the
 * right to trace `old`, which runs on after a failure. It returns in a background process, with a
 * descriptor for upgrade_finish(). When either that process or `old` ends, so does the other. */
int upgrade_begin(struct browser *browser, pid_t old, struct error *err);

/* Gives the tabs and workers today's scripts, and has the process that began it exit with 0. */
void upgrade_finish(struct browser *browser, int ready);
