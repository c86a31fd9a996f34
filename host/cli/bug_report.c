#include "host/cli/bug_report.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/install.h"
#include "host/cli/cli.h"
#include "host/supervisor/children/proc_file.h"

/* The first line of the file that starts with `key`, without the key. */
static const struct {
    const char *name, *path, *key;
} sources[] = {
    {"system", "/etc/os-release", "PRETTY_NAME"},
    {"cpu", "/proc/cpuinfo", "model name"},
    {"cpu family", "/proc/cpuinfo", "cpu family"},
    {"cpu model", "/proc/cpuinfo", "model\t"},
    {"cpu stepping", "/proc/cpuinfo", "stepping"},
    {"cpu microcode", "/proc/cpuinfo", "microcode"},
    {"cpu flags", "/proc/cpuinfo", "flags"},
    {"cpu vmx flags", "/proc/cpuinfo", "vmx flags"},
    {"cpu implementer", "/proc/cpuinfo", "CPU implementer"},
    {"cpu part", "/proc/cpuinfo", "CPU part"},
    {"cpu features", "/proc/cpuinfo", "Features"},
    {"cpus online", "/sys/devices/system/cpu/online", ""},
    {"machine's maker", "/sys/class/dmi/id/sys_vendor", ""},
    {"clock source", "/sys/devices/system/clocksource/clocksource0/current_clocksource", ""},
    {"memory", "/proc/meminfo", "MemTotal"},
    {"memory available", "/proc/meminfo", "MemAvailable"},
    {"huge pages", "/sys/kernel/mm/transparent_hugepage/enabled", ""},
    {"overcommit", "/proc/sys/vm/overcommit_memory", ""},
    {"security modules", "/sys/kernel/security/lsm", ""},
    {"capabilities", "/proc/self/status", "CapEff"},
    {"seccomp mode", "/proc/self/status", "Seccomp:"},
    {"open files", "/proc/self/limits", "Max open files"},
    {"processes", "/proc/self/limits", "Max processes"},
};

static const char *const kvm_modules[] = {"kvm", "kvm_intel", "kvm_amd"};

/* A new string, or NULL. */
static json_t *value_in(const char *path, const char *key)
{
    AUTO_BUFFER struct buffer text = {0};
    const char *line = proc_file_read(&text, "%s", path);
    while (*line && strncmp(line, key, strlen(key)) != 0)
        line += strcspn(line, "\n") + (strchr(line, '\n') != NULL);
    if (!*line)
        return NULL;
    line += strlen(key);
    line += strspn(line, " \t:=\"");
    return json_from_bytes(line, strcspn(line, "\"\n"));
}

struct parameters {
    const char *folder;
    struct buffer text;
};

static int add_parameter(void *context, const char *name)
{
    struct parameters *parameters = context;
    AUTO_FREE char *path = alloc_format("%s/%s", parameters->folder, name);
    AUTO_JSON json_t *value = value_in(path, "");
    if (value)
        buffer_format(&parameters->text, "%s%s=%s", parameters->text.length ? " " : "", name,
                      json_string_value(value));
    return 0;
}

static json_t *parameters_of(const char *module)
{
    AUTO_FREE char *folder = alloc_format("/sys/module/%s/parameters", module);
    struct parameters parameters = {.folder = folder};
    directory_each(AT_FDCWD, folder, add_parameter, &parameters);
    AUTO_BUFFER struct buffer text = parameters.text;
    return text.length ? json_from_bytes((const char *)text.data, text.length) : NULL;
}

/* Setting a member to NULL leaves it out. */
static json_t *facts_of_host(const struct store *store)
{
    struct utsname system = {0};
    struct statfs disk;
    uname(&system);
    json_t *facts = json_pack("{ss}", "carrel", CARREL_VERSION);
    json_object_set_new(facts, "kernel",
                        json_sprintf("%s %s %s", system.release, system.version, system.machine));
    json_object_set_new(facts, "page size", json_sprintf("%d", getpagesize()));
    json_object_set_new(facts, "user", json_string(geteuid() == 0 ? "root" : "not root"));
    if (statfs(store->home, &disk) == 0)
        json_object_set_new(facts, "state's file system", json_sprintf("%#lx", disk.f_type));
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        json_object_set_new(facts, sources[i].name, value_in(sources[i].path, sources[i].key));
    for (size_t i = 0; i < COUNT_OF(kvm_modules); i++)
        json_object_set_new(facts, kvm_modules[i], parameters_of(kvm_modules[i]));
    return facts;
}

struct alias {
    const char *path, *name;
};

/* The longest path that `text` starts with. The root and relative paths are nobody's name. */
static const struct alias *alias_at(const char *text, const struct alias *aliases)
{
    const struct alias *longest = NULL;
    for (const struct alias *alias = aliases; alias->name; alias++) {
        size_t length = alias->path && *alias->path == '/' ? strlen(alias->path) : 0;
        if (length > 1 && strncmp(text, alias->path, length) == 0 &&
            (!longest || length > strlen(longest->path)))
            longest = alias;
    }
    return longest;
}

static json_t *without_paths(const char *text, const struct alias *aliases)
{
    AUTO_BUFFER struct buffer plain = {0};
    while (*text) {
        const struct alias *alias = alias_at(text, aliases);
        buffer_append(&plain, alias ? alias->name : text, alias ? strlen(alias->name) : 1);
        text += alias ? strlen(alias->path) : 1;
    }
    size_t length = plain.length;
    return json_from_bytes(buffer_text(&plain), length);
}

json_t *bug_report_gather(const struct store *store, const json_t *checks, struct buffer *boot)
{
    AUTO_FREE char *assets = install_path(INSTALL_ASSETS, NULL);
    AUTO_FREE char *programs = install_path(INSTALL_PROGRAMS, NULL);
    const struct alias aliases[] = {{store->home, "$CARREL_HOME"},
                                    {assets, "$CARREL_ASSETS"},
                                    {programs, "PROGRAMS"},
                                    {getenv("HOME"), "~"},
                                    {0}};
    json_t *shown = json_deep_copy(checks);
    const char *name;
    json_t *check;
    json_object_foreach(shown, name, check) {
        json_object_set_new(check, "detail",
                            without_paths(json_text_at(check, "detail", ""), aliases));
    }
    return json_pack("{so so so}", "facts", facts_of_host(store), "checks", shown, "boot",
                     without_paths(buffer_text(boot), aliases));
}

void bug_report_print_facts(const json_t *report)
{
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(report, "facts"), name, value) {
        printf("%s: ", name);
        print_text(json_string_value(value), json_string_length(value));
        putchar('\n');
    }
    putchar('\n');
}
