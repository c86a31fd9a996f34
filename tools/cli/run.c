/* `run`, `resume` and `spec check`: from flags and a file to a supervisor. */
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/units.h"
#include "tools/cli/client.h"
#include "tools/cli/guest_command.h"
#include "vmm/protocol/document.h"
#include "vmm/session/store/claim.h"
#include "vmm/session/tree.h"

/* Checked before the flags go in, so that its paths start from its own folder and its errors name
 * it. */
static json_t *load_spec(const char *path, struct error *err)
{
    AUTO_JSON json_t *spec = document_load(path, err);
    AUTO_FREE char *copy = alloc_text(path);
    bool is_stream = strncmp(path, "/dev/", 5) == 0 || strncmp(path, "/proc/", 6) == 0;
    AUTO_FREE char *directory = spec ? realpath(is_stream ? "." : dirname(copy), NULL) : NULL;
    if (!spec)
        return NULL;
    if (!directory ? error_errno(err, "cannot find its folder")
                   : spec_check(spec, directory, err)) {
        error_wrap(err, "%s", path);
        return NULL;
    }
    return json_incref(spec);
}

static json_t *first_spec(const struct invocation *call, const char *resume, struct error *err)
{
    if (flag_given(call, "spec"))
        return load_spec(flag_value(call, "spec"), err);
    if (!resume)
        return json_object();
    AUTO_JSON json_t *record = record_load(&call->store, resume, err);
    return json_incref(json_object_get(record, "spec"));
}

static json_t *member_made_if_missing(json_t *spec, const char *key, json_t *empty)
{
    if (json_object_get(spec, key))
        json_decref(empty);
    else
        json_object_set_new(spec, key, empty);
    return json_object_get(spec, key);
}

static int apply_flags(const struct invocation *call, json_t *spec, struct error *err)
{
    static const char *const same[][2] = {
        {"name", "name"},       {"tenant", "tenant"},   {"image", "image"},
        {"from", "from"},       {"kernel", "kernel"},   {"memory", "memory"},
        {"timeout", "timeout"}, {"on-exit", "on_exit"}, {"idle-after", "idle_after"},
    };
    if (flag_given(call, "image") || flag_given(call, "from")) {
        json_object_del(spec, "image");
        json_object_del(spec, "from");
    }
    for (size_t i = 0; i < COUNT_OF(same); i++) {
        const char *value = flag_value(call, same[i][0]);
        if (value && json_object_set_new(spec, same[i][1], cli_text(value, err)))
            return -1;
    }
    uint64_t cpus = 0;
    if (flag_given(call, "cpus") &&
        units_parse_count(flag_value(call, "cpus"), 1, VMM_MAX_CPUS, &cpus, err))
        return error_wrap(err, "--cpus");
    if (cpus)
        json_object_set_new(spec, "cpus", json_integer((json_int_t)cpus));

    AUTO_JSON json_t *hosts = flag_values(call, "allow");
    for (size_t i = 0; i < json_array_size(hosts); i++)
        json_array_append_new(member_made_if_missing(spec, "egress", json_array()),
                              json_pack("{sO}", "host", json_array_get(hosts, i)));
    AUTO_JSON json_t *variables = guest_variables(call, err);
    if (json_object_size(variables) > 0)
        json_object_update(member_made_if_missing(spec, "env", json_object()), variables);
    return variables ? 0 : -1;
}

/* From here on the supervisor has no caller: it lets go of the streams that one may be waiting on.
 */
static void on_detached_ready(void *context, const char *id)
{
    int *caller = context;
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    fd_write_all(*caller, id, strlen(id));
    fd_close(caller);
}

static int run_detached(struct tree_plan *plan, struct error *err)
{
    int ends[2];
    pid_t pid = pipe2(ends, O_CLOEXEC) ? -1 : fork();
    if (pid < 0)
        return error_errno(err, "cannot start the supervisor");
    if (pid == 0) {
        /* An inherited pipe or lock would stay open for as long as the session. */
        int caller = dup3(ends[1], 3, O_CLOEXEC);
        close_range(4, ~0U, 0);
        setsid();
        plan->ready = on_detached_ready;
        plan->context = &caller;
        return tree_run(plan);
    }
    close(ends[1]);
    AUTO_CLOSE int from_supervisor = ends[0];
    AUTO_BUFFER struct buffer id = {0};
    if (fd_read_all(from_supervisor, NAME_SIZE, &id) == 0 && id.length > 0) {
        printf("%.*s\n", (int)id.length, (char *)id.data);
        return 0;
    }
    int status = 0;
    if (waitpid(pid, &status, 0) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) == 0)
        return error_set(err, "the supervisor was stopped before the session was ready");
    return WEXITSTATUS(status);
}

static int start(const struct invocation *call, const char *resume, bool detached,
                 struct error *err)
{
    if (resume && name_check("session", resume, err))
        return -1;
    AUTO_JSON json_t *spec = first_spec(call, resume, err);
    AUTO_JSON json_t *command = NULL;
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if (!spec || apply_flags(call, spec, err) ||
        spec_check(spec, directory ? directory : "/", err) ||
        (call->guest_command && !(command = guest_arguments(call, err))))
        return -1;
    struct tree_plan plan = {
        .spec = spec, .resume = resume, .command = command, .detached = detached};
    return detached ? run_detached(&plan, err) : tree_run(&plan);
}

static int run(struct invocation *call, struct error *err)
{
    if (flag_given(call, "image") + flag_given(call, "from") + flag_given(call, "resume") > 1)
        return cli_bad_usage(err, "give only one of --image, --from and --resume");
    if (flag_given(call, "resume") && flag_given(call, "name"))
        return cli_bad_usage(err, "a resumed session keeps its name");
    return start(call, flag_value(call, "resume"), flag_given(call, "detach"), err);
}

static int resume(struct invocation *call, struct error *err)
{
    const char *id = call->arguments[0];
    AUTO_CLIENT struct client client = CLIENT_NONE;
    if (client_open(&client, &call->store, id, err)) {
        int result = errno == ENOENT ? start(call, id, true, err) : -1;
        return MIN(result, 1);
    }
    AUTO_JSON json_t *result =
        client_send(&client, "resume", NULL, NULL, err) ? NULL : client_receive(&client, err);
    return result && puts(id) >= 0 ? 0 : -1;
}

static int check(struct invocation *call, struct error *err)
{
    AUTO_JSON json_t *spec = load_spec(call->arguments[0], err);
    if (!spec)
        return CLI_BAD_USAGE;
    if (flag_given(call, "json"))
        print_json(spec);
    else
        puts("ok");
    return 0;
}

static const struct flag run_flags[] = {
    {"spec", "FILE", "a JSON spec, or - for standard input; a flag overrides its key"},
    {"name", "ID", "the session's id (default: a random one)"},
    {"image", "IMAGE", "boot this image (default: base)"},
    {"from", "SNAPSHOT", "start from this snapshot"},
    {"resume", "ID", "wake this suspended session"},
    {"kernel", "FILE", "boot this vmlinux"},
    {"cpus", "N", "1 to 8 (default: 1)"},
    {"memory", "SIZE", "64M to 16G (default: 512M, or 1G for the browser image)"},
    {"allow", "HOST[:PORT]", "let the guest reach this host; may be repeated"},
    {"env", "NAME=VALUE", "set a variable for every command; may be repeated"},
    {"timeout", "DURATION", "end the fork tree after this long, such as 10m"},
    {"idle-after", "DURATION", "give up the VM's memory after this long without a request"},
    {"on-exit", "WHAT", "destroy (the default) or suspend"},
    {"detach", NULL, "print the id and return once the session serves requests"},
    {0},
};

const struct command run_commands[] = {
    {
        .name = "run",
        .usage = "[OPTION]... [-- CMD...]",
        .summary = "Start a session, and stay until it and its forks have ended",
        .details =
            "Exits with CMD's status; 124 on a timeout, 125 if Carrel failed, 126 or 127 if\n"
            "CMD could not be run. With no CMD the session runs until it is stopped.",
        .flags = run_flags,
        .runs_command = true,
        .run = run,
    },
    {
        .name = "resume",
        .usage = "ID",
        .summary = "Wake a suspended, idle or paused session",
        .flags =
            (const struct flag[]){{"spec", "FILE", "replaces the spec that it was suspended with"},
                                  {0}},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = resume,
    },
    {
        .name = "spec check",
        .usage = "FILE",
        .summary = "Check a spec without running it",
        .flags = (const struct flag[]){{"json", NULL, "print the spec as Carrel reads it"}, {0}},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = check,
    },
    {0},
};
