/* `assets`: carrying kernels and images to another host. The script tools/assets does the work. */
#include "base/install.h"
#include "host/cli/commands/commands.h"

#define SCRIPT "tools/assets"

static int run_pack(struct invocation *call, struct error *err)
{
    return install_exec_script(SCRIPT, (const char *[]){"pack", call->arguments[0], NULL}, err);
}

static int run_install(struct invocation *call, struct error *err)
{
    return install_exec_script(SCRIPT, (const char *[]){"install", call->arguments[0], NULL}, err);
}

const struct command assets_commands[] = {
    {.name = "assets pack",
     .usage = "FILE",
     .summary = "Put the kernels and the shared images into one file",
     .details = "For `assets install` on a host that has no apt or no network. FILE may be - for\n"
                "standard output.",
     .min_arguments = 1,
     .max_arguments = 1,
     .run = run_pack},
    {.name = "assets install",
     .usage = "FILE",
     .summary = "Install the kernels and images of a file from `assets pack`",
     .details = "Nothing changes unless all of the file is sound. Snapshots keep the builds that\n"
                "they need. FILE may be - for standard input.",
     .min_arguments = 1,
     .max_arguments = 1,
     .run = run_install},
    {0},
};
