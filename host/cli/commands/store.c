/* `gc` and `volume`. */
#include <fcntl.h>
#include <libgen.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "host/cli/cli.h"
#include "host/state/collect.h"
#include "host/state/disks/tidy.h"
#include "host/state/disks/volume.h"

static int collect(struct invocation *call, struct error *err)
{
    AUTO_BUFFER struct buffer report = {0};
    const char *age = flag_value(call, "audit-older-than");
    uint64_t age_ms = 0;
    /* Seconds are the usual unit, and here a bare number more likely means days. */
    if (age && !age[strspn(age, "0123456789. ")])
        return cli_bad_usage(err, "--audit-older-than needs a unit, as in 30d");
    if (age && units_parse_duration(age, &age_ms, err)) {
        error_wrap(err, "--audit-older-than");
        return CLI_BAD_USAGE;
    }
    bool failed = store_collect(&call->store, &report, err) ||
                  (age && store_prune_logs(&call->store, age_ms, &report, err));
    print_text((char *)report.data, report.length);
    return failed ? -1 : 0;
}

struct listing {
    const struct store *store;
    json_t *list, *rows;
};

static int add_volume(void *context, const char *name)
{
    const struct listing *listing = context;
    struct error err;
    json_t *volume = volume_describe(listing->store, name, &err);
    if (!volume) {
        log_line("%s", err.text);
        return 0;
    }
    json_array_append_new(listing->list, volume);
    return json_array_append_new(
        listing->rows,
        json_pack("[sss]", name, units_show_size((uint64_t)json_integer_at(volume, "size", 0)).text,
                  units_show_size((uint64_t)json_integer_at(volume, "disk_bytes", 0)).text));
}

static int list_volumes(struct invocation *call, UNUSED struct error *err)
{
    AUTO_JSON json_t *list = json_array();
    AUTO_JSON json_t *rows = json_pack("[[sss]]", "NAME", "SIZE", "ON DISK");
    store_each(&call->store, STORE_VOLUMES, add_volume,
               &(struct listing){&call->store, list, rows});
    print_listing(call, list, rows);
    return 0;
}

static int remove_volume(struct invocation *call, struct error *err)
{
    if (volume_remove(&call->store, call->arguments[0], err))
        return -1;
    layers_tidy_up(&call->store);
    return 0;
}

static int export_volume(struct invocation *call, struct error *err)
{
    const char *path = call->arguments[1];
    AUTO_FREE char *parent = alloc_text(path);
    AUTO_FREE char *leaf = alloc_text(path);
    AUTO_CLOSE int directory = open(dirname(parent), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return error_errno(err, "cannot write '%s'", path);
    AUTO_CLOSE int draft = file_draft(directory, err);
    if (draft < 0 || volume_export(&call->store, call->arguments[0], draft, err))
        return error_wrap(err, "cannot export volume '%s'", call->arguments[0]);
    return file_publish(draft, directory, basename(leaf), false, err);
}

static const struct flag collect_flags[] = {
    {"audit-older-than", "DURATION", "also remove the logs of sessions that ended that long ago"},
    {0},
};

const struct command store_commands[] = {
    {.name = "volume ls",
     .usage = "",
     .summary = "List the volumes",
     .flags = json_flag,
     .run = list_volumes},
    {
        .name = "volume export",
        .usage = "NAME FILE",
        .summary = "Copy a volume that no running session holds into a new ext4 image",
        .min_arguments = 2,
        .max_arguments = 2,
        .run = export_volume,
    },
    {
        .name = "volume rm",
        .usage = "NAME",
        .summary = "Remove a volume that no session holds",
        .min_arguments = 1,
        .max_arguments = 1,
        .run = remove_volume,
    },
    {.name = "gc",
     .usage = "[OPTION]...",
     .summary = "Remove what crashes left, unused disk layers and old images, and name each",
     .flags = collect_flags,
     .run = collect},
    {0},
};
