/* host/cli/commands: one file for each family of commands, with its table of names, flags and help.
 * A new table is declared here and listed in main.c.
 *
 * A command gets its parsed flags from cli.h. It may use host/spec, host/state, host/audit and
 * host/broker, start a supervisor, and call a running session through client.h. It returns an exit
 * status or an error, which main() prints. It escapes any text from a guest before printing it. */
#pragma once

#include "host/cli/cli.h"

extern const struct command ask_commands[], assets_commands[], audit_commands[], bench_commands[],
    copy_commands[], doctor_commands[], exec_commands[], image_commands[], kernel_commands[],
    life_commands[], list_commands[], login_commands[], metrics_commands[], model_commands[],
    page_commands[], protocol_commands[], remote_commands[], rules_commands[], run_commands[],
    snapshot_commands[], stop_commands[], store_commands[], tenant_commands[];

/* Resumes a suspended session with no network or mapped ports, flushes its volumes, and destroys
 * it. Returns whether all of that worked; if not, the cause has been printed. */
bool run_to_destroy(const struct invocation *call, const char *id);
