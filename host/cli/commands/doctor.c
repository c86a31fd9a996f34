/* `doctor`: whether sessions can run on this host, and what guards them there. */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/confine.h"
#include "base/directory.h"
#include "base/file.h"
#include "base/install.h"
#include "host/cli/bug_report.h"
#include "host/cli/cli.h"
#include "host/cli/commands/bench_trial.h"
#include "host/cli/kvm_times.h"
#include "host/state/image.h"
#include "host/state/kernel.h"
#include "host/supervisor/children/kvm_check.h"

#define VULNERABILITIES "/sys/devices/system/cpu/vulnerabilities"

/* Without a required one, no session starts. */
static void report(json_t *checks, const char *name, bool required, bool ok, const char *detail)
{
    json_object_set_new(checks, name,
                        json_pack("{sb sb so}", "ok", ok, "required", required, "detail",
                                  json_from_bytes(detail, strlen(detail))));
}

/* The first line of a file in /proc or /sys; empty if there is none. Free it. */
static char *setting_of(const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, path, 4 * KIB, &text, &(struct error){0}))
        return alloc_text("");
    return alloc_format("%.*s", (int)strcspn((char *)text.data, "\n"), (char *)text.data);
}

static void check_kvm(json_t *checks, const struct store *store)
{
    struct error why;
    bool works = kvm_check(store, true, &why) == 0;
    report(checks, "kvm", true, works, works ? "a test guest ran" : why.text);
    AUTO_BUFFER struct buffer times = {0};
    if (works) {
        bool quick = kvm_times_describe(&times);
        report(checks, "kvm speed", false, quick, buffer_text(&times));
    }
    report(checks, "hardware", false, !host_is_emulated(),
           host_is_emulated() ? "this host is emulated: all works, many times more slowly"
                              : "this host is not emulated");
}

/* Frees `path`. */
static void check_file(json_t *checks, const char *name, char *path, int mode, const char *advice)
{
    bool usable = access(path, mode) == 0;
    AUTO_FREE char *fault = alloc_format("%s: %s%s", path, strerror(errno), advice);
    report(checks, name, true, usable, usable ? path : fault);
    free(path);
}

static void check_image(json_t *checks, const struct store *store, const char *name)
{
    struct error why;
    char id[IMAGE_ID_SIZE];
    AUTO_CLOSE int image = image_open(store, name, id, &why);
    AUTO_FREE char *title = alloc_format("image %s", name);
    report(checks, title, false, image >= 0, image >= 0 ? id : why.text);
}

static void check_assets(json_t *checks, const struct store *store)
{
    static const char *const helpers[] = {"carrel-vmm",    "carrel-net",   "carrel-gateway",
                                          "carrel-qmodel", "carrel-store", "carrel-cdp",
                                          "carrel-watch"};
    const char *remake =
        install_is_checkout() ? "; tools/setup makes it" : "; install Carrel again";
    for (size_t i = 0; i < COUNT_OF(helpers); i++)
        check_file(checks, helpers[i], install_path(INSTALL_PROGRAMS, helpers[i]), X_OK, remake);
    check_file(checks, "kernel", kernel_default_path(), R_OK, kernel_advice());
    check_file(checks, "initramfs", install_path(INSTALL_PROGRAMS, "initramfs.cpio"), R_OK, remake);
    check_image(checks, store, "base");
    check_image(checks, store, "browser");
}

static void check_home(json_t *checks, const struct store *store)
{
    struct error why;
    AUTO_CLOSE int home = directory_make(AT_FDCWD, store->home, &why);
    AUTO_CLOSE int draft = home < 0 ? -1 : file_draft(home, &why);
    report(checks, "home", true, draft >= 0, draft >= 0 ? store->home : why.text);
}

static void check_confinement(json_t *checks)
{
    uint32_t action = SECCOMP_RET_KILL_PROCESS;
    bool seccomp = syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0;
    report(checks, "seccomp", true, seccomp,
           seccomp ? "each helper may make only the system calls that it needs"
                   : "this kernel cannot filter system calls");
    bool landlock = confine_landlock_version() > 0;
    report(checks, "landlock", false, landlock,
           landlock ? "each helper's access to files is restricted"
                    : "not in this kernel: helpers are confined by seccomp alone");
}

/* A status that starts with "Mitigation" can still name a part that is open, as in "Mitigation: PTE
 * Inversion; VMX: vulnerable". Only a status that is plainly safe passes. */
static bool is_mitigated(const char *status)
{
    static const char *const safe_starts[] = {"Not affected", "Mitigation: ", "KVM: Mitigation: "};
    static const char *const open_parts[] = {"vulnerable", "unknown", "Mitigation: None",
                                             "IBPB: disabled", "but not"};
    bool safe = false;
    for (size_t i = 0; i < COUNT_OF(safe_starts); i++)
        safe |= strncmp(status, safe_starts[i], strlen(safe_starts[i])) == 0;
    for (size_t i = 0; i < COUNT_OF(open_parts); i++)
        safe &= !strcasestr(status, open_parts[i]);
    return safe;
}

struct flaws {
    size_t listed;
    struct buffer open;
};

static int note_flaw(void *context, const char *name)
{
    struct flaws *flaws = context;
    AUTO_FREE char *path = alloc_format(VULNERABILITIES "/%s", name);
    AUTO_FREE char *status = setting_of(path);
    flaws->listed++;
    if (!is_mitigated(status))
        buffer_format(&flaws->open, "%s%s (%s)",
                      flaws->open.length ? ", " : "not mitigated: ", name,
                      *status ? status : "cannot be read");
    return 0;
}

/* Side channels through which a guest could read another guest's data, or a key. */
static void check_side_channels(json_t *checks)
{
    struct flaws flaws = {0};
    directory_each(AT_FDCWD, VULNERABILITIES, note_flaw, &flaws);
    if (flaws.listed == 0)
        buffer_format(&flaws.open, "unknown: " VULNERABILITIES " lists nothing");
    report(checks, "cpu flaws", false, flaws.open.length == 0,
           flaws.open.length ? (char *)flaws.open.data : "the kernel lists none as vulnerable");
    buffer_free(&flaws.open);

    bool guarded = confine_speculation_is_guarded();
    report(checks, "speculation", false, guarded,
           guarded ? "restricted in each process that holds keys"
                   : "this kernel does not restrict it for the processes that hold keys");

    AUTO_FREE char *smt = setting_of("/sys/devices/system/cpu/smt/active");
    bool shared = strcmp(smt, "1") == 0;
    report(checks, "core sharing", false, !shared,
           shared ? "SMT is on: two guests can run on one core at once" : "SMT is off");
}

static const char *verdict_of(const json_t *check)
{
    return json_true_at(check, "ok") ? "ok" : json_true_at(check, "required") ? "FAILED" : "note";
}

static void print_checks(json_t *checks)
{
    AUTO_JSON json_t *rows = json_pack("[[sss]]", "CHECK", "RESULT", "DETAIL");
    const char *name;
    json_t *check;
    json_object_foreach(checks, name, check) {
        json_array_append_new(
            rows, json_pack("[ssO]", name, verdict_of(check), json_object_get(check, "detail")));
    }
    print_table(rows);
}

static bool all_required_hold(json_t *checks)
{
    const char *name;
    json_t *check;
    json_object_foreach(checks, name, check) {
        if (json_true_at(check, "required") && !json_true_at(check, "ok"))
            return false;
    }
    return true;
}

/* A small guest of an image that serves every tenant. Its `image` is NULL if there is none. */
static struct bench test_guest(void)
{
    static const char *const images[] = {"base", "browser", NULL};
    const char *const *image = images;
    for (; *image; image++) {
        AUTO_FREE char *name = alloc_format(STORE_IMAGES "/%s" IMAGE_SUFFIX, *image);
        AUTO_FREE char *path = store_asset_path(name);
        if (access(path, F_OK) == 0)
            break;
    }
    return (struct bench){.image = *image, .cpus = "1", .memory = "128M"};
}

/* A host's KVM can run a guest and yet refuse its saved state. */
static void check_snapshots(json_t *checks, const struct store *store)
{
    struct bench bench = test_guest();
    if (!bench.image || !all_required_hold(checks)) {
        report(checks, "snapshots", false, false,
               bench.image ? "not tried, since another check has failed"
                           : "not tried; `carrel image build base` makes an image to try");
        return;
    }
    struct error why;
    const struct trial *trial = trial_find("fork");
    bool works = bench_open(&bench, store, &why) == 0 && trial->prepare(&bench, &why) == 0 &&
                 trial->measure(&bench, &(struct sample){0}, &why) == 0;
    bench_close(&bench);
    report(checks, "snapshots", true, works,
           works ? "a guest was booted, saved, restored and forked" : why.text);
}

static json_t *run_checks(const struct store *store)
{
    json_t *checks = json_object();
    check_kvm(checks, store);
    check_assets(checks, store);
    check_home(checks, store);
    check_confinement(checks);
    check_snapshots(checks, store);
    check_side_channels(checks);
    return checks;
}

static int doctor_kvm(const struct invocation *call, struct error *err)
{
    bool works = kvm_check(&call->store, false, err) == 0;
    if (flag_given(call, "json")) {
        AUTO_JSON json_t *result =
            json_pack("{sb sb}", "ok", works, "emulated", host_is_emulated());
        print_json(result);
    } else if (works) {
        puts(host_is_emulated() ? "KVM works, on an emulated host" : "KVM works");
    }
    return works ? 0 : CLI_FAILED;
}

static int doctor(struct invocation *call, struct error *err)
{
    if (flag_given(call, "kvm"))
        return doctor_kvm(call, err);
    AUTO_JSON json_t *checks = run_checks(&call->store);
    bool ready = all_required_hold(checks);
    AUTO_JSON json_t *result =
        json_pack("{sb sb sO}", "ok", ready, "emulated", host_is_emulated(), "checks", checks);
    if (flag_given(call, "json"))
        print_json(result);
    else
        print_checks(checks);
    return ready ? 0 : 1;
}

static void log_test_boot(const struct store *store, struct buffer *log)
{
    struct error why;
    struct bench bench = test_guest();
    if (!bench.image)
        return;
    if (bench_open(&bench, store, &why))
        buffer_format(log, "%s\n", why.text);
    else
        bench_log_boot(&bench, log);
    bench_close(&bench);
}

static int bug_report(struct invocation *call, UNUSED struct error *err)
{
    struct store store = store_beside(&call->store, "default"); /* a tenant's name is private */
    AUTO_JSON json_t *checks = run_checks(&store);
    AUTO_BUFFER struct buffer boot = {0};
    log_test_boot(&store, &boot);
    AUTO_JSON json_t *gathered = bug_report_gather(&store, checks, &boot);
    if (flag_given(call, "json")) {
        print_json(gathered);
        return 0;
    }
    bug_report_print_facts(gathered);
    print_checks(json_object_get(gathered, "checks"));
    const json_t *log = json_object_get(gathered, "boot");
    puts("\nA TEST BOOT");
    print_text(json_string_value(log), json_string_length(log));
    return 0;
}

static const struct flag doctor_flags[] = {
    {"kvm", NULL, "only test KVM; the verdict is remembered until the host reboots"},
    {"json", NULL, "print JSON"},
    {0},
};

const struct command doctor_commands[] = {
    {
        .name = "doctor",
        .usage = "[--kvm] [--json]",
        .summary = "Check that this host can run sessions, and what protects them",
        .details = "It boots, saves, restores and forks a small guest. Exits 0 if sessions can\n"
                   "run here, and 1 if not. A note does not stop them.",
        .flags = doctor_flags,
        .run = doctor,
    },
    {
        .name = "bug-report",
        .usage = "[--json]",
        .summary = "Print what a report of a fault on this host needs",
        .details =
            "It has versions, the processor, KVM's settings, the checks of `doctor` and the\n"
            "console of a test boot. It reads no session, spec, log or key, and names no\n"
            "host, user or tenant. Nothing is sent anywhere.",
        .flags = json_flag,
        .run = bug_report,
    },
    {0},
};
