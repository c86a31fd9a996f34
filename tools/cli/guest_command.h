/* What `run` and `exec` read from the command line for a command in the guest. */
#pragma once

#include "tools/cli/cli.h"

/* The words after the arguments, as a new list. */
json_t *guest_arguments(const struct invocation *call, struct error *err);
/* Each --env NAME=VALUE, as a new object. */
json_t *guest_variables(const struct invocation *call, struct error *err);
