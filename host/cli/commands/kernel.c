/* `kernel`: getting a kernel for guests to boot. The script tools/kernel does the work. */
#include "base/install.h"
#include "host/cli/cli.h"

#define SCRIPT "tools/kernel"

static int run_build(UNUSED struct invocation *call, struct error *err)
{
    return install_exec_script(SCRIPT, (const char *[]){"build", NULL}, err);
}

static int run_fetch(UNUSED struct invocation *call, struct error *err)
{
    return install_exec_script(SCRIPT, (const char *[]){"fetch", NULL}, err);
}

static int run_unpack(struct invocation *call, struct error *err)
{
    const char *words[] = {"unpack", call->arguments[0], call->arguments[1],
                           flag_value(call, "modules"), NULL};
    return install_exec_script(SCRIPT, words, err);
}

static const struct flag unpack_flags[] = {
    {"modules", "DIR", "the kernel's modules (default: where `run --kernel` finds them)"},
    {0},
};

const struct command kernel_commands[] = {
    {.name = "kernel fetch",
     .usage = "",
     .summary = "Download Debian's kernel for guests",
     .details = "Sessions boot it until `kernel build` has made the tuned one. Prints its path.",
     .run = run_fetch},
    {.name = "kernel build",
     .usage = "",
     .summary = "Compile the tuned guest kernel",
     .details = "It boots sooner and takes less memory than Debian's, and sessions boot it from\n"
                "then on. A snapshot keeps the kernel that it was made with. Prints its path.",
     .run = run_build},
    {.name = "kernel unpack",
     .usage = "KERNEL OUTPUT",
     .summary = "Make a kernel of your own quick to boot",
     .details = "Writes it uncompressed to OUTPUT, for `run --kernel`, and the modules that a\n"
                "guest needs to OUTPUT.modules.",
     .flags = unpack_flags,
     .min_arguments = 2,
     .max_arguments = 2,
     .run = run_unpack},
    {0},
};
