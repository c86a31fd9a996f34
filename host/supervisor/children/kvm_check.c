#include "host/supervisor/children/kvm_check.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/alloc.h"
#include "base/channel.h"
#include "base/directory.h"
#include "base/file.h"
#include "base/install.h"
#include "base/process.h"
#include "host/state/boot_id.h"
#include "snapshot/snapshot.h"
#include "vmm/messages.h"

/* The host's boot id on a line, then why KVM is of no use, or nothing if it works. */
#define VERDICT_FILE "kvm-verdict"

#define CPUID_VMX (1U << 5)
#define CPUID_SVM (1U << 2)

static const char *advice(void)
{
    return install_is_checkout()
               ? "tools/lab runs a command where KVM works"
               : "turn on virtualization in the firmware or, in a VM, nested virtualization";
}

static int open_device(struct error *err)
{
    /* Snapshots, the working set and the balloon all map and count memory in such pages. */
    if (getpagesize() != SNAPSHOT_PAGE_SIZE)
        return error_set(err,
                         "this host's kernel has pages of %llu KiB; boot one with pages of 4 KiB",
                         getpagesize() / KIB);
    const char *path = getenv("CARREL_KVM_DEVICE");
    if (!path || !*path)
        path = "/dev/kvm";
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd >= 0)
        return fd;
    if (errno == ENOENT)
        return error_set(err, "this host has no %s; %s", path, advice());
    if (errno == EACCES)
        return error_set(
            err,
            "this user may not open %s; join the group that owns it, usually kvm, and log in again",
            path);
    return error_errno(err, "cannot open %s", path);
}

static int request_probe(int channel, int kvm, struct buffer *fault, struct error *err)
{
    AUTO_BUFFER struct buffer storage = {0};
    struct message request = {.type = VMM_PROBE, .fds = {kvm}, .fd_count = 1};
    struct message reply;
    if (message_send(channel, &request, err) ||
        message_receive(channel, VMM_MAX_MESSAGE, &storage, &reply, err) <= 0)
        return -1;
    if (reply.type == VMM_DONE)
        return 0;
    message_failure(&reply, "carrel-vmm", err);
    buffer_format(fault, "%s", err->text);
    return 0;
}

/* Fails if there is no verdict. Otherwise `fault` stays empty, or gets why KVM is of no use. */
static int run_probe(int kvm, struct buffer *fault, struct error *err)
{
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    AUTO_FREE char *path = install_path(INSTALL_PROGRAMS, "carrel-vmm");
    if (socket_pair(SOCK_STREAM, &ours, &theirs, err))
        return -1;
    struct process_plan plan = {.path = path, .fds = (int[]){-1, -1, -1, theirs}, .fd_count = 4};
    pid_t pid = process_spawn(&plan, err);
    if (pid < 0)
        return -1;
    fd_close(&theirs);
    int result = request_probe(ours, kvm, fault, err);
    fd_close(&ours);
    int status = 0;
    char how[64];
    waitpid(pid, &status, 0);
    process_describe_end(status, how, sizeof(how));
    return result ? error_set(err, "cannot test KVM: carrel-vmm %s", how) : 0;
}

static int judge(const struct buffer *fault, struct error *err)
{
    if (fault->length == 0)
        return 0;
    return error_set(err, "this host's KVM cannot run Linux: %.*s; %s", (int)fault->length,
                     (const char *)fault->data, advice());
}

#ifdef __x86_64__
static bool processor_virtualizes(void)
{
    unsigned unused = 0;
    unsigned intel = 0;
    unsigned amd = 0;
    __cpuid(1, unused, unused, intel, unused);
    __cpuid(0x80000001, unused, unused, amd, unused);
    return (intel & CPUID_VMX) || (amd & CPUID_SVM);
}

static bool processor_is_emulated(void)
{
    unsigned unused = 0;
    unsigned hypervisor[3] = {0};
    __cpuid(0x40000000, unused, hypervisor[0], hypervisor[1], hypervisor[2]);
    return memcmp(hypervisor, "TCGTCGTCGTCG", sizeof(hypervisor)) == 0;
}
#else
/* On arm64 there is a /dev/kvm only if it does. */
static bool processor_virtualizes(void)
{
    return true;
}

/* An emulator claims to be a real model. */
static bool processor_is_emulated(void)
{
    return false;
}
#endif

int kvm_open(struct error *err)
{
    AUTO_CLOSE int kvm = open_device(err);
    AUTO_BUFFER struct buffer fault = {0};
    if (kvm < 0 || (!processor_virtualizes() && run_probe(kvm, &fault, err)) || judge(&fault, err))
        return -1;
    return fd_take(&kvm);
}

static bool recall(int home, const char *boot_line, struct buffer *fault)
{
    AUTO_BUFFER struct buffer verdict = {0};
    size_t length = strlen(boot_line);
    if (file_read(home, VERDICT_FILE, KIB, &verdict, &(struct error){0}) ||
        verdict.length < length || memcmp(verdict.data, boot_line, length))
        return false;
    buffer_append(fault, verdict.data + length, verdict.length - length);
    return true;
}

/* A home that cannot be written only means that the next check runs the guest again. */
static void remember(int home, const char *boot_line, const struct buffer *fault)
{
    AUTO_BUFFER struct buffer verdict = {0};
    buffer_format(&verdict, "%s", boot_line);
    buffer_append(&verdict, fault->data, fault->length);
    file_write(home, VERDICT_FILE, verdict.data, verdict.length, &(struct error){0});
}

int kvm_check(const struct store *store, bool afresh, struct error *err)
{
    AUTO_CLOSE int kvm = open_device(err);
    if (kvm < 0)
        return -1;
    struct error ignored;
    struct boot_id boot;
    AUTO_BUFFER struct buffer fault = {0};
    AUTO_CLOSE int home = directory_make(AT_FDCWD, store->home, &ignored);
    AUTO_FREE char *boot_line =
        home >= 0 && boot_id_read(&boot) ? alloc_format("%s\n", boot.text) : NULL;
    if (boot_line && !afresh && recall(home, boot_line, &fault))
        return judge(&fault, err);
    if (run_probe(kvm, &fault, err))
        return -1;
    if (boot_line)
        remember(home, boot_line, &fault);
    return judge(&fault, err);
}

bool host_is_emulated(void)
{
    const char *told = getenv("CARREL_EMULATED");
    return (told && *told && strcmp(told, "0") != 0) || processor_is_emulated();
}
