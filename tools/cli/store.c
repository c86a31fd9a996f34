/* `gc`, `image ls` and `volume`: what a tenant keeps beside its sessions and snapshots. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/units.h"
#include "tools/cli/cli.h"
#include "vmm/session/store/claim.h"
#include "vmm/session/store/image.h"
#include "vmm/session/store/volume.h"

static int collect(struct invocation *call, struct error *err)
{
    AUTO_BUFFER struct buffer report = {0};
    if (store_collect(&call->store, &report, err))
        return -1;
    print_text((char *)report.data, report.length);
    return 0;
}

struct shelf {
    const char *directory, *suffix;
    json_t *items; /* name to description */
};

static int add_file(void *context, const char *file)
{
    const struct shelf *shelf = context;
    size_t length = strlen(file) - MIN(strlen(shelf->suffix), strlen(file));
    AUTO_FREE char *name = alloc_format("%.*s", (int)length, file);
    AUTO_FREE char *path = alloc_format("%s/%s", shelf->directory, file);
    struct stat status;
    struct error ignored;
    if (strcmp(file + length, shelf->suffix) == 0 && !name_check("file", name, &ignored) &&
        !stat(path, &status))
        json_object_set_new(shelf->items, name,
                            json_pack("{ss sI sI}", "name", name, "size",
                                      (json_int_t)status.st_size, "disk_bytes",
                                      (json_int_t)status.st_blocks * 512));
    return 0;
}

/* A name in a later directory hides the same in an earlier one. */
static int list_files(const struct invocation *call, const char *const *directories,
                      const char *suffix)
{
    AUTO_JSON json_t *items = json_object();
    for (; *directories; directories++)
        directory_each(AT_FDCWD, *directories, add_file,
                       &(struct shelf){*directories, suffix, items});
    AUTO_JSON json_t *list = json_array();
    AUTO_JSON json_t *rows = json_pack("[[sss]]", "NAME", "SIZE", "ON DISK");
    const char *name;
    json_t *item;
    json_object_foreach(items, name, item) {
        json_array_append(list, item);
        json_array_append_new(
            rows,
            json_pack("[sss]", name,
                      units_show_size((uint64_t)json_integer_at(item, "size", 0)).text,
                      units_show_size((uint64_t)json_integer_at(item, "disk_bytes", 0)).text));
    }
    print_listing(call, list, rows);
    return 0;
}

static int list_images(struct invocation *call, UNUSED struct error *err)
{
    AUTO_FREE char *shared = store_asset_path(STORE_IMAGES);
    AUTO_FREE char *own = store_path(&call->store, STORE_IMAGES, NULL);
    return list_files(call, (const char *[]){shared, own, NULL}, IMAGE_SUFFIX);
}

static int list_volumes(struct invocation *call, UNUSED struct error *err)
{
    AUTO_FREE char *own = store_path(&call->store, STORE_VOLUMES, NULL);
    return list_files(call, (const char *[]){own, NULL}, "");
}

static int remove_volume(struct invocation *call, struct error *err)
{
    return volume_remove(&call->store, call->arguments[0], err);
}

const struct command store_commands[] = {
    {.name = "image ls",
     .usage = "",
     .summary = "List the images",
     .flags = json_flag,
     .run = list_images},
    {.name = "volume ls",
     .usage = "",
     .summary = "List the volumes",
     .flags = json_flag,
     .run = list_volumes},
    {
        .name = "volume rm",
        .usage = "NAME",
        .summary = "Remove a volume that no session holds",
        .min_arguments = 1,
        .max_arguments = 1,
        .run = remove_volume,
    },
    {.name = "gc",
     .usage = "",
     .summary = "Remove what crashes left, and name each thing removed",
     .run = collect},
    {0},
};
