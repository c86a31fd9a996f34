/* In place of the one process that a supervisor starts or adopts. A target that uses it lists
 * `helper` among the functions that it replaces, in meson.build. */
#pragma once

#include "tests/fuzz/fuzz.h"

/* Its end of its channel, or -1 while there has been none. The target may replace it. */
extern int helper_channel;

/* Whether the supervisor holds it still; and whether it has asked for its end. */
bool helper_is_held(void);
bool helper_was_killed(void);
/* Does nothing unless it runs. `status` is as from waitpid(2). */
void helper_exit(int status);
/* After the supervisor has let go of it, which this checks. */
void helper_clear(void);
