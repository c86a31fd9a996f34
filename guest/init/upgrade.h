/* In a guest that an older Carrel booted. The supervisor has put today's programs in a folder of
 * their own, and runs this one from there. */
#pragma once

#include "base/error.h"

/* Puts the programs in that folder in place of the old ones, and has the new carrel-page replace
 * one that is running. PID 1 stays as it is. Returns only if there is none, or on failure. */
int upgrade_programs(struct error *err);
