/* `cp`. The supervisor gets descriptors, so the bytes never pass through JSON. */
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/archive.h"
#include "host/cli/client.h"

/* The path of ID:PATH, or NULL. As with scp, ./a:b is a local file. */
static const char *guest_path(const char *word)
{
    const char *colon = strpbrk(word, ":/");
    return colon && *colon == ':' && colon != word ? colon + 1 : NULL;
}

static char *copied_name(const char *source)
{
    AUTO_FREE char *copy = alloc_text(source);
    const char *name = basename(copy);
    return alloc_text(strcmp(name, "/") == 0 || strcmp(name, "..") == 0 ? "." : name);
}

/* When one side fails, the other only sees the stream end, so report the side that failed first.
 * `ours` is this side's error, or NULL. */
static int judge_copy(struct client *client, int stderr_file, const struct error *ours,
                      struct error *err)
{
    AUTO_JSON json_t *result = client_receive(client, err);
    if (!result)
        return -1;
    char said[400] = {0};
    bool guest_failed = json_integer_at(result, "status", 1) != 0;
    if (guest_failed && pread(stderr_file, said, sizeof(said) - 1, 0) > 0 &&
        (!ours || (!strstr(said, "was cut off") && !strstr(said, "cannot send"))))
        return error_set(err, "in the guest: %.*s", (int)strcspn(said, "\n"), said);
    if (json_object_get(result, "error") || (guest_failed && !ours))
        return error_set(err, "%s", json_text_at(result, "error", "the copy failed in the guest"));
    return ours ? error_set(err, "%s", ours->text) : 0;
}

static int copy(struct invocation *call, struct error *err)
{
    const char *source = call->arguments[0];
    const char *destination = call->arguments[1];
    bool inward = guest_path(destination) != NULL;
    if (inward == (guest_path(source) != NULL))
        return cli_bad_usage(err, "exactly one side must be ID:/path");
    const char *remote = inward ? destination : source;
    AUTO_FREE char *id = alloc_format("%.*s", (int)strcspn(remote, ":"), remote);
    AUTO_FREE char *name = copied_name(inward ? source : guest_path(source));
    AUTO_JSON json_t *params =
        json_pack("{ss ss ss}", "direction", inward ? "in" : "out", "path",
                  *guest_path(remote) ? guest_path(remote) : "/", "name", name);
    if (!params)
        return cli_bad_usage(err, "a path is not UTF-8");

    signal(SIGPIPE, SIG_IGN);
    int ends[2];
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_CLOSE int stderr_file = memfd_create("stderr", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (null < 0 || stderr_file < 0 || ftruncate(stderr_file, 4 * KIB) ||
        fcntl(stderr_file, F_ADD_SEALS, F_SEAL_GROW) || pipe2(ends, O_CLOEXEC))
        return error_errno(err, "cannot set up the copy");
    AUTO_CLOSE int ours = ends[inward];
    AUTO_CLOSE int theirs = ends[!inward];
    AUTO_CLIENT struct client client = CLIENT_NONE;
    int fds[] = {inward ? theirs : null, inward ? null : theirs, stderr_file};
    if (client_open(&client, &call->store, id, err) ||
        client_send(&client, "cp", json_incref(params), fds, err))
        return -1;
    fd_close(&theirs);

    struct error local;
    AUTO_PROGRESS struct progress progress = progress_begin(0, "copying '%s'", source);
    int failed = inward ? archive_pack(source, ours, &progress, &local)
                        : archive_unpack(ours, destination, name, &progress, &local);
    fd_close(&ours);
    return judge_copy(&client, stderr_file, failed ? &local : NULL, err);
}

const struct command copy_commands[] = {
    {
        .name = "cp",
        .usage = "SRC DST",
        .summary = "Copy a file or directory into or out of a session",
        .details = "One side is ID:/path. Into an existing directory, the copy keeps its name.",
        .min_arguments = 2,
        .max_arguments = 2,
        .run = copy,
    },
    {0},
};
