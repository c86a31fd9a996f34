/* `snapshot`: only `create` needs a session. */
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "host/cli/client.h"
#include "host/state/disks/tidy.h"
#include "host/state/snapshots.h"

#define STANDARD_STREAM "-"

static int create(struct invocation *call, struct error *err)
{
    const char *name = call->arguments[1];
    const char *wait = flag_value(call, "wait");
    if (name_check("snapshot", name, err))
        return CLI_BAD_USAGE;
    if (wait && strcmp(wait, "browser") != 0)
        return cli_bad_usage(err, "--wait takes only 'browser'");
    json_t *params =
        json_pack("{ss sb ss*}", "name", name, "flat", flag_given(call, "flat"), "wait", wait);
    AUTO_JSON json_t *result =
        client_call(&call->store, call->arguments[0], "snapshot.create", params, err);
    if (result && flag_given(call, "json"))
        print_json(result);
    return result ? 0 : -1;
}

static json_t *size_cell(const json_t *snapshot, const char *key)
{
    int64_t bytes = json_integer_at(snapshot, key, -1);
    return json_string(bytes < 0 ? "-" : units_show_size((uint64_t)bytes).text);
}

static int list(struct invocation *call, UNUSED struct error *err)
{
    AUTO_JSON json_t *snapshots = snapshots_list(&call->store);
    if (flag_given(call, "json")) {
        print_json(snapshots);
        return 0;
    }
    AUTO_JSON json_t *rows =
        json_pack("[[ssssssssss]]", "NAME", "KIND", "TEMPLATE", "IMAGE", "MEMORY", "ON DISK",
                  "CREATED", "MADE BY", "BOOTED BY", "SESSION");
    size_t index;
    const json_t *each;
    json_array_foreach(snapshots, index, each) {
        const char *name = json_text_at(each, "name", "");
        json_array_append_new(
            rows,
            json_pack("[ssssoossss]", name, json_text_at(each, "kind", ""),
                      json_text_at(each, "template", "-"), json_text_at(each, "image", "-"),
                      size_cell(each, "memory"), size_cell(each, "disk_bytes"),
                      json_text_at(each, "created", "-"), json_text_at(each, "made_by", "-"),
                      json_text_at(each, "booted_by", "-"), json_text_at(each, "session", "-")));
        if (json_object_get(each, "error"))
            log_line("snapshot '%s': %s", name, json_text_at(each, "error", ""));
    }
    print_table(rows);
    return 0;
}

static int remove_each(struct invocation *call, struct error *err)
{
    for (size_t i = 0; i < call->argument_count; i++) {
        if (name_check("snapshot", call->arguments[i], err))
            return CLI_BAD_USAGE;
    }
    int status = 0;
    for (size_t i = 0; i < call->argument_count; i++) {
        if (snapshots_remove(&call->store, call->arguments[i], err)) {
            log_line("%s", err->text);
            status = 1;
        }
    }
    layers_tidy_up(&call->store);
    return status;
}

static int verify(struct invocation *call, struct error *err)
{
    const char *name = call->arguments[0];
    if (name_check("snapshot", name, err))
        return CLI_BAD_USAGE;
    int failed = snapshots_verify(&call->store, name, err);
    if (flag_given(call, "json")) {
        AUTO_JSON json_t *verdict = json_pack("{ss sb ss*}", "name", name, "ok", !failed, "error",
                                              failed ? err->text : NULL);
        print_json(verdict);
    } else if (!failed) {
        printf("%s: ok\n", name);
    }
    return failed;
}

/* For a pipe, a device, a link, or a file system that has no unnamed files. The old contents are
 * truncated only afterwards, so that a mistyped snapshot name does not empty the file. */
static int export_in_place(const struct store *store, const char *name, const char *path,
                           struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, "cannot write '%s'", path);
    if (snapshots_export(store, name, fd, err))
        return -1;
    off_t end = lseek(fd, 0, SEEK_CUR);
    if (end > 0 && (ftruncate(fd, end) || fsync(fd)) && errno != EINVAL)
        return error_errno(err, "cannot write '%s'", path);
    return 0;
}

/* Where it can, replaces the file whole or not at all. */
static int export_to_file(const struct store *store, const char *name, const char *path,
                          struct error *err)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return export_in_place(store, name, path, err);
    AUTO_FREE char *parent = alloc_text(path);
    AUTO_FREE char *leaf = alloc_text(path);
    AUTO_CLOSE int directory = open(dirname(parent), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int draft = directory < 0 ? -1 : file_draft(directory, err);
    if (draft < 0)
        return export_in_place(store, name, path, err);
    if (snapshots_export(store, name, draft, err))
        return -1;
    return file_publish(draft, directory, basename(leaf), true, err);
}

static int export(struct invocation *call, struct error *err)
{
    const char *name = call->arguments[0];
    const char *path = call->arguments[1];
    if (name_check("snapshot", name, err))
        return CLI_BAD_USAGE;
    if (strcmp(path, STANDARD_STREAM) != 0)
        return export_to_file(&call->store, name, path, err);
    if (isatty(STDOUT_FILENO))
        return cli_bad_usage(
            err,
            "an export is binary, and standard output is a terminal; name a file, or redirect it");
    return snapshots_export(&call->store, name, STDOUT_FILENO, err);
}

static int import(struct invocation *call, struct error *err)
{
    const char *path = call->arguments[0];
    const char *name = call->arguments[1];
    if (name_check("snapshot", name, err))
        return CLI_BAD_USAGE;
    AUTO_CLOSE int in = strcmp(path, STANDARD_STREAM) == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                           : open(path, O_RDONLY | O_CLOEXEC);
    if (in < 0)
        return error_errno(err, "cannot read '%s'", path);
    if (snapshots_import(&call->store, in, name, err))
        return error_wrap(err, "cannot import '%s'", path);
    return 0;
}

static const struct flag create_flags[] = {
    {"flat", NULL, "make a template even if the session came from one"},
    {"wait", "browser", "start the browser first, and wait until it is ready"},
    {"json", NULL, "print the name and the kind"},
    {0},
};

const struct command snapshot_commands[] = {
    {
        .name = "snapshot create",
        .usage = "ID NAME [OPTION]...",
        .summary = "Save a session's memory, machine and disks under a name",
        .details = "A booted session gives a template. One that came from a snapshot gives a diff\n"
                   "over its template. The session runs on.",
        .flags = create_flags,
        .min_arguments = 2,
        .max_arguments = 2,
        .run = create,
    },
    {
        .name = "snapshot ls",
        .usage = "",
        .summary = "List the snapshots",
        .flags = json_flag,
        .run = list,
    },
    {
        .name = "snapshot rm",
        .usage = "NAME...",
        .summary = "Remove snapshots",
        .details = "A template stays while a diff, or a running or suspended session, needs it.",
        .min_arguments = 1,
        .max_arguments = CLI_ANY,
        .run = remove_each,
    },
    {
        .name = "snapshot verify",
        .usage = "NAME",
        .summary = "Check every byte of a snapshot, of its template and of its image",
        .flags = json_flag,
        .min_arguments = 1,
        .max_arguments = 1,
        .run = verify,
    },
    {
        .name = "snapshot export",
        .usage = "NAME FILE",
        .summary = "Write a snapshot as one compressed stream",
        .details = "A diff is merged with its template. The image is not included.\n"
                   "FILE may be - for standard output.",
        .min_arguments = 2,
        .max_arguments = 2,
        .run = export,
    },
    {
        .name = "snapshot import",
        .usage = "FILE NAME",
        .summary = "Make a template from an export, checking every page",
        .details = "FILE may be - for standard input.",
        .min_arguments = 2,
        .max_arguments = 2,
        .run = import,
    },
    {0},
};
