/* refuse WHAT CMD...: runs CMD on a kernel that seems to lack one thing, as some hosts' kernels do.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <seccomp.h>
#include <string.h>

#include "base/common.h"

static const struct refusal {
    const char *name;
    int call, error;
    struct scmp_arg_cmp when;
} refusals[] = {
    {"tmpfile", SCMP_SYS(openat), EOPNOTSUPP, {2, SCMP_CMP_MASKED_EQ, O_TMPFILE, O_TMPFILE}},
    {"tsc-offset", SCMP_SYS(ioctl), EINVAL, {1, SCMP_CMP_MASKED_EQ, ~0U, KVM_GET_DEVICE_ATTR}},
    {"set-clock", SCMP_SYS(ioctl), EINVAL, {1, SCMP_CMP_MASKED_EQ, ~0U, KVM_SET_CLOCK}},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 2 && i < COUNT_OF(refusals); i++) {
        const struct refusal *refusal = &refusals[i];
        if (strcmp(refusal->name, argv[1]) != 0)
            continue;
        scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
        if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(refusal->error), refusal->call, 1,
                             refusal->when) ||
            seccomp_load(filter))
            errx(2, "cannot apply the filter");
        execvp(argv[2], argv + 2);
        err(2, "%s", argv[2]);
    }
    errx(2, "usage: refuse tmpfile|tsc-offset|set-clock CMD...");
}
