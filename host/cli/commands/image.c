/* `image`. The script tools/image makes an erofs file, and hands it back to `image import`. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/install.h"
#include "base/text.h"
#include "base/units.h"
#include "host/cli/cli.h"
#include "host/state/images.h"

#define SHOWN_OF_ID 12
#define SHOWN_OF_COMMAND 60

static json_t *show_command(const json_t *image)
{
    AUTO_JSON json_t *words = json_array();
    AUTO_BUFFER struct buffer text = {0};
    json_array_extend(words, json_object_get(image, "entrypoint"));
    json_array_extend(words, json_object_get(image, "command"));
    for (size_t i = 0; i < json_array_size(words); i++)
        buffer_format(&text, "%s%s", i ? " " : "", json_string_value(json_array_get(words, i)));
    if (text.length == 0)
        return json_string(json_text_at(image, "error", "-"));
    char shown[SHOWN_OF_COMMAND];
    size_t length = text_escape(shown, sizeof(shown), (char *)text.data, text.length);
    return json_sprintf("%s%s", shown, length < text.length ? "..." : "");
}

static int list(struct invocation *call, UNUSED struct error *err)
{
    AUTO_JSON json_t *images = images_list(&call->store);
    AUTO_JSON json_t *rows = json_pack("[[sssss]]", "NAME", "ID", "SIZE", "SERVES", "RUNS");
    for (size_t i = 0; i < json_array_size(images); i++) {
        const json_t *image = json_array_get(images, i);
        json_array_append_new(
            rows, json_pack("[sosso]", json_text_at(image, "name", ""),
                            json_sprintf("%.*s", SHOWN_OF_ID, json_text_at(image, "id", "-")),
                            units_show_size((uint64_t)json_integer_at(image, "size", 0)).text,
                            json_true_at(image, "shared") ? "all" : call->store.tenant,
                            show_command(image)));
    }
    print_listing(call, images, rows);
    return 0;
}

/* Returns only on failure. Every flag but --tenant is the script's. */
static int become_script(const struct invocation *call, struct error *err)
{
    AUTO_FREE char *scratch = store_path(&call->store, STORE_IMAGES, IMAGES_SCRATCH);
    AUTO_JSON json_t *words = json_pack("[s]", strchr(call->command->name, ' ') + 1);
    for (const struct given_flag *flag = call->flags; flag < call->flags + call->flag_count;
         flag++) {
        AUTO_FREE char *word = strcmp(flag->name, "browser") == 0
                                   ? alloc_text("--browser")
                                   : alloc_format("--%s=%s", flag->name, flag->value);
        if (strcmp(flag->name, "tenant") != 0 && json_array_append_new(words, cli_text(word, err)))
            return CLI_BAD_USAGE;
    }
    const char *rest[] = {"--", call->store.tenant, scratch, call->arguments[0], call->arguments[1],
                          NULL};
    size_t count = json_array_size(words);
    AUTO_FREE const char **arguments = alloc_zeroed(count + COUNT_OF(rest), sizeof(*arguments));
    for (size_t i = 0; i < count; i++)
        arguments[i] = json_string_value(json_array_get(words, i));
    memcpy(arguments + count, rest, sizeof(rest));
    images_collect(&call->store, NULL);
    return install_exec_script("tools/image", arguments, err);
}

/* Opening a pipe only to look at it would disturb its writer. */
static bool is_erofs(const char *path)
{
    struct stat status;
    char id[IMAGE_ID_SIZE];
    if (strcmp(path, "-") == 0 || stat(path, &status) || !S_ISREG(status.st_mode))
        return false;
    AUTO_CLOSE int fd = image_peek(path, id, &(struct error){0});
    return fd >= 0 || errno != EMEDIUMTYPE;
}

static int import(struct invocation *call, struct error *err)
{
    if (name_check("image", call->arguments[0], err))
        return CLI_BAD_USAGE;
    if (!is_erofs(call->arguments[1]))
        return become_script(call, err);
    if (flag_given(call, "browser"))
        return cli_bad_usage(err,
                             "--browser needs a container image or a root, not an .erofs file");
    return images_add(&call->store, call->arguments[0], call->arguments[1], err);
}

static int build(struct invocation *call, struct error *err)
{
    return name_check("image", call->arguments[0], err) ? CLI_BAD_USAGE : become_script(call, err);
}

static int remove_image(struct invocation *call, struct error *err)
{
    return images_remove(&call->store, call->arguments[0], err);
}

static int verify(struct invocation *call, struct error *err)
{
    const char *name = call->arguments[0];
    bool checked = false;
    int failed = images_verify(&call->store, name, &checked, err);
    if (flag_given(call, "json")) {
        AUTO_JSON json_t *verdict =
            json_pack("{so sb sb ss*}", "name", json_from_bytes(name, strlen(name)), "ok", !failed,
                      "had_checksum", checked, "error", failed ? err->text : NULL);
        print_json(verdict);
    } else if (!failed) {
        print_text(name, strlen(name));
        puts(checked ? ": ok" : ": it had no checksum to check its bytes against");
    }
    return failed;
}

static const struct flag import_flags[] = {
    {"ref", "TAG", "which image, if the source holds several"},
    {"browser", NULL, "add the browser, to visit a site that the image serves"},
    {0},
};

static const struct flag build_flags[] = {
    {"package", "PACKAGE", "add this Debian package; may be repeated, or list several with commas"},
    {"from", "base|browser", "whose packages to add to (default: base)"},
    {0},
};

const struct command image_commands[] = {
    {.name = "image ls",
     .usage = "",
     .summary = "List the images",
     .flags = json_flag,
     .run = list},
    {
        .name = "image import",
        .usage = "NAME SOURCE",
        .summary = "Make an image from a registry's, a saved container image or a root directory",
        .details =
            "SOURCE is a reference such as python:3.12-slim, which skopeo fetches with your own\n"
            "logins; a directory; a tar file that may be compressed; - for standard input; or the\n"
            ".erofs file of another Carrel. The entry point, command, environment, user and\n"
            "working directory are kept. It replaces the tenant's image of that name.",
        .flags = import_flags,
        .min_arguments = 2,
        .max_arguments = 2,
        .run = import,
    },
    {
        .name = "image build",
        .usage = "NAME [OPTION]...",
        .summary = "Make an image from Debian's packages",
        .details = "`base` and `browser` serve every tenant. With --package, the image is the\n"
                   "tenant's own. Packages are unpacked, and none of their scripts runs.",
        .flags = build_flags,
        .min_arguments = 1,
        .max_arguments = 1,
        .run = build,
    },
    {
        .name = "image verify",
        .usage = "IMAGE",
        .summary = "Check every byte of an image",
        .details = "IMAGE may also be the path of an .erofs file.",
        .flags = json_flag,
        .min_arguments = 1,
        .max_arguments = 1,
        .run = verify,
    },
    {
        .name = "image rm",
        .usage = "IMAGE",
        .summary = "Remove an image that no snapshot or session needs",
        .min_arguments = 1,
        .max_arguments = 1,
        .run = remove_image,
    },
    {0},
};
