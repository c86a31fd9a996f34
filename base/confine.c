#include "base/confine.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define API_LEVEL_WITH_KILL_PROCESS 3

static const unsigned long speculations[] = {PR_SPEC_STORE_BYPASS, PR_SPEC_INDIRECT_BRANCH};

void confine_speculation(bool guarded)
{
    for (size_t i = 0; i < COUNT_OF(speculations); i++)
        prctl(PR_SET_SPECULATION_CTRL, speculations[i], guarded ? PR_SPEC_DISABLE : PR_SPEC_ENABLE,
              0UL, 0UL);
}

bool confine_speculation_is_guarded(void)
{
    for (size_t i = 0; i < COUNT_OF(speculations); i++) {
        int state = prctl(PR_GET_SPECULATION_CTRL, speculations[i], 0UL, 0UL, 0UL);
        if (state < 0 || (unsigned)state & PR_SPEC_ENABLE)
            return false;
    }
    return true;
}

int confine_privileges(struct error *err)
{
    confine_speculation(true);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || setrlimit(RLIMIT_CORE, &(struct rlimit){0}) ||
        syscall(SYS_capset, &header, none))
        return error_errno(err, "cannot give up privileges");
    return 0;
}

int confine_landlock_version(void)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return version < 0 ? 0 : (int)version;
}

static int allow_reading(int ruleset, const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status))
        return 0;
    struct landlock_path_beneath_attr rule = {.allowed_access = LANDLOCK_ACCESS_FS_READ_FILE,
                                              .parent_fd = fd};
    if (S_ISDIR(status.st_mode))
        rule.allowed_access |= LANDLOCK_ACCESS_FS_READ_DIR;
    return (int)syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

int confine_files(const char *const *readable, struct error *err)
{
    if (confine_landlock_version() == 0)
        return 0;
    struct landlock_ruleset_attr all = {.handled_access_fs =
                                            (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1};
    AUTO_CLOSE int ruleset = (int)syscall(SYS_landlock_create_ruleset, &all, sizeof(all), 0);
    if (ruleset < 0)
        return error_errno(err, "cannot make a Landlock ruleset");
    for (; readable && *readable; readable++) {
        if (allow_reading(ruleset, *readable))
            return error_errno(err, "cannot keep access to '%s'", *readable);
    }
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || syscall(SYS_landlock_restrict_self, ruleset, 0))
        return error_errno(err, "cannot apply the Landlock ruleset");
    return 0;
}

static const struct syscall_rule always[] = {
    {.number = SYS_brk},
    {.number = SYS_clock_gettime},
    {.number = SYS_close},
    {.number = SYS_epoll_ctl},
    {.number = SYS_exit},
    {.number = SYS_exit_group},
    {.number = SYS_fcntl, .argument = 1, .mask = ~0U, .value = F_DUPFD_CLOEXEC},
    {.number = SYS_fcntl, .argument = 1, .mask = ~0U, .value = F_GETFL},
    {.number = SYS_fcntl, .argument = 1, .mask = ~0U, .value = F_SETFL},
    {.number = SYS_futex},
    {.number = SYS_getrandom},
    {.number = SYS_madvise},
    {.number = SYS_mmap, .argument = 2, .mask = PROT_EXEC, .value = 0},
    {.number = SYS_mprotect, .argument = 2, .mask = PROT_EXEC, .value = 0},
    {.number = SYS_mremap},
    {.number = SYS_munmap},
    {.number = SYS_read},
    {.number = SYS_readv},
    {.number = SYS_recvmsg},
    {.number = SYS_restart_syscall},
    {.number = SYS_rt_sigprocmask},
    {.number = SYS_rt_sigreturn},
    {.number = SYS_sendmsg},
    {.number = SYS_write},
    {.number = SYS_writev},
#ifdef SYS_poll
    {.number = SYS_epoll_wait},
    {.number = SYS_poll},
#else /* arm64 has only the newer calls */
    {.number = SYS_epoll_pwait},
    {.number = SYS_ppoll},
#endif
};

static int allow_all(scmp_filter_ctx filter, const struct syscall_rule *rules, size_t count)
{
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        struct scmp_arg_cmp test = {rules[i].argument, SCMP_CMP_MASKED_EQ, rules[i].mask,
                                    rules[i].value};
        uint32_t action = rules[i].error ? SCMP_ACT_ERRNO(rules[i].error) : SCMP_ACT_ALLOW;
        result =
            seccomp_rule_add_array(filter, action, rules[i].number, rules[i].mask ? 1 : 0, &test);
    }
    return result;
}

/* Writes the filter to `fd`, or applies it if `fd` is negative. */
static int make_filter(const struct syscall_rule *rules, size_t count, enum confine_refusal refusal,
                       int fd, struct error *err)
{
    scmp_filter_ctx filter =
        seccomp_init(refusal == CONFINE_KILL ? SCMP_ACT_KILL_PROCESS : SCMP_ACT_ERRNO(EPERM));
    if (!filter)
        return error_set(err, "cannot make a seccomp filter");
    int result = allow_all(filter, always, COUNT_OF(always));
    if (result == 0)
        result = allow_all(filter, rules, count);
    if (result == 0)
        result = fd < 0 ? seccomp_load(filter) : seccomp_export_bpf(filter, fd);
    seccomp_release(filter);
    errno = -result;
    return result ? error_errno(err, "cannot apply the seccomp filter") : 0;
}

int confine_syscalls(const struct syscall_rule *rules, size_t count, enum confine_refusal refusal,
                     struct error *err)
{
    return make_filter(rules, count, refusal, -1, err);
}

int confine_compile(const struct syscall_rule *rules, size_t count, enum confine_refusal refusal,
                    int fd, struct error *err)
{
    /* libseccomp would ask what the build's own kernel has, which may be an emulator with none. */
    seccomp_api_set(API_LEVEL_WITH_KILL_PROCESS);
    return make_filter(rules, count, refusal, fd, err);
}

int confine_apply(const void *program, size_t size, struct error *err)
{
    struct sock_fprog filter = {(unsigned short)(size / sizeof(struct sock_filter)),
                                (struct sock_filter *)program};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter))
        return error_errno(err, "cannot apply the seccomp filter");
    return 0;
}
