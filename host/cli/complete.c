/* `complete`: what may come next on a command line. It reads the command tables, and takes the kind
 * of each argument from its name in the usage, so the shell scripts need no list of commands. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "host/cli/cli.h"
#include "host/spec/cpu_baseline.h"
#include "host/state/images.h"
#include "host/state/tenant.h"

#define FILES_FIT 3

struct offer {
    struct store store;
    const char *typed;           /* the start of the word */
    const char *before, *behind; /* put around each choice */
};

static void offer_word(const struct offer *offer, const char *word, size_t length, const char *help)
{
    AUTO_FREE char *whole =
        alloc_format("%s%.*s%s", offer->before, (int)length, word, offer->behind);
    if (strncmp(whole, offer->typed, strlen(offer->typed)) == 0)
        printf("%s%s%s\n", whole, help ? "\t" : "", help ? help : "");
}

static int offer_name(void *context, const char *name)
{
    offer_word(context, name, strlen(name), NULL);
    return 0;
}

static int offer_tenant(void *context, const struct store *other)
{
    return offer_name(context, other->tenant);
}

static void offer_images(struct offer *offer)
{
    AUTO_JSON json_t *images = images_list(&offer->store);
    for (size_t i = 0; i < json_array_size(images); i++)
        offer_name(offer, json_text_at(json_array_get(images, i), "name", ""));
}

/* The first words of all commands, or the second words of a group's. */
static void offer_commands(const struct offer *offer, const char *group)
{
    AUTO_JSON json_t *seen = json_object();
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++) {
        const char *space = strchr(command->name, ' ');
        AUTO_FREE char *first =
            alloc_format("%.*s", (int)strcspn(command->name, " "), command->name);
        if (group && space && strcmp(first, group) == 0)
            offer_word(offer, space + 1, strlen(space + 1), command->summary);
        if (!group && !json_object_get(seen, first))
            offer_word(offer, first, strlen(first), space ? NULL : command->summary);
        json_object_set_new(seen, first, json_true());
    }
}

static bool is_among(const char *word, const char *list)
{
    AUTO_FREE char *spaced = alloc_format(" %s ", word);
    return strcasestr(list, spaced) != NULL;
}

/* `kind` is a word of a usage, such as ID or boot|restore|fork. Returns the exit status. */
static int offer_kind(struct offer *offer, const char *kind)
{
    if (islower((uint8_t)*kind)) {
        for (const char *at = kind; *at; at += strcspn(at, "|"), at += *at == '|')
            offer_word(offer, at, strcspn(at, "|"), NULL);
        return 0;
    }
    offer->behind = is_among(kind, " SRC DST ") ? ":" : "";
    if (is_among(kind, " ID SRC DST "))
        store_each(&offer->store, STORE_SESSIONS, offer_name, offer);
    else if (is_among(kind, " SNAPSHOT "))
        store_each(&offer->store, STORE_SNAPSHOTS, offer_name, offer);
    else if (is_among(kind, " VOLUME "))
        store_each(&offer->store, STORE_VOLUMES, offer_name, offer);
    else if (is_among(kind, " LOGIN "))
        store_each(&offer->store, STORE_LOGINS, offer_name, offer);
    else if (is_among(kind, " IMAGE "))
        offer_images(offer);
    else if (is_among(kind, " T TENANT "))
        tenant_each(&offer->store, offer_tenant, offer);
    else if (is_among(kind, " COMMAND "))
        offer_commands(offer, NULL);
    for (size_t i = 0; is_among(kind, " VERB ") && page_verb_at(i); i++)
        offer_name(offer, page_verb_at(i));
    for (size_t i = 0; is_among(kind, " LEVEL ") && cpu_baseline_names[i]; i++)
        offer_name(offer, cpu_baseline_names[i]);
    bool files = is_among(kind, " SRC DST FILE DIR FOLDER SOURCE ARGUMENT KERNEL OUTPUT MODULES ");
    return files ? FILES_FIT : 0;
}

/* The usage's name for the argument numbered `index`; empty if there is none. Free it. */
static char *argument_kind(const struct command *command, size_t index)
{
    AUTO_FREE char *usage = alloc_text(command->usage);
    bool is_value = false;
    char *rest = NULL;
    for (char *word = strtok_r(usage, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        word += strspn(word, "[(");
        bool repeats = strstr(word, "...");
        bool closes = strpbrk(word, "])");
        word[strcspn(word, "]).")] = '\0';
        bool skipped = is_value || *word == '-' || *word == '|' || strcmp(word, "OPTION") == 0;
        is_value = *word == '-' && !closes;
        if (!skipped && (repeats || index-- == 0))
            return alloc_text(word);
    }
    return alloc_text("");
}

static int offer_argument(struct offer *offer, const struct command *command, size_t index)
{
    AUTO_FREE char *kind = argument_kind(command, index);
    /* In "snapshot rm NAME" it is a snapshot's, and in "snapshot create ID NAME" a new one. */
    const char *space = strchr(command->name, ' ');
    if (strcmp(kind, "NAME") != 0 || !space || is_among(space + 1, " create import build "))
        return offer_kind(offer, kind);
    AUTO_FREE char *group = alloc_format("%.*s", (int)(space - command->name), command->name);
    for (char *letter = group; *letter; letter++)
        *letter = (char)toupper(*letter);
    return offer_kind(offer, group);
}

static const struct flag *flag_with_value(const struct command *command, const char *word)
{
    const struct flag *flag = flag_of_word(command, word);
    return flag && flag->value ? flag : NULL;
}

static int offer_value(struct offer *offer, const struct flag *flag)
{
    /* --name gives an id that is not yet in use. */
    return strcmp(flag->name, "name") == 0 ? 0 : offer_kind(offer, flag->value);
}

static int offer_flags(struct offer *offer, const struct command *command)
{
    const struct flag *given = flag_with_value(command, offer->typed);
    if (given && strchr(offer->typed, '=')) {
        AUTO_FREE char *before = alloc_format("--%s=", given->name);
        offer->before = before;
        int status = offer_value(offer, given);
        offer->before = "";
        return status;
    }
    offer->before = "--";
    const struct flag *const tables[] = {command ? command->flags : NULL, common_flags};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct flag *flag = tables[i]; flag && flag->name; flag++)
            offer_word(offer, flag->name, strlen(flag->name), flag->help);
    }
    return 0;
}

/* What the earlier words say about the last one. */
struct line {
    const char *name[3];
    const struct command *command;
    size_t argument_count;
    const struct flag *awaited; /* the last word is its value */
    bool flags_ended;
};

static void take_word(struct line *line, struct offer *offer, const char *word)
{
    const char *equals = strchr(word, '=');
    const struct flag *valued = line->awaited;
    line->awaited = NULL;
    if (!valued && !line->flags_ended && *word == '-' && word[1]) {
        line->flags_ended = strcmp(word, "--") == 0;
        *(equals ? &valued : &line->awaited) = flag_with_value(line->command, word);
        word = equals ? equals + 1 : word;
    } else if (!valued && line->command) {
        line->argument_count++;
    } else if (!valued) {
        line->name[line->name[0] != NULL] = word;
        line->command = command_find(line->name);
    }
    if (valued == &common_flags[0] && !name_check("tenant", word, &(struct error){0}))
        offer->store = store_beside(&offer->store, word);
}

static int complete(struct invocation *call, UNUSED struct error *err)
{
    struct offer offer = {call->store, call->arguments[call->argument_count - 1], "", ""};
    struct line line = {0};
    for (size_t i = 0; i + 1 < call->argument_count; i++)
        take_word(&line, &offer, call->arguments[i]);
    const struct command *command = line.command;
    if (line.awaited)
        return offer_value(&offer, line.awaited);
    if (command && command->runs_command &&
        (line.flags_ended || line.argument_count > command->max_arguments))
        return 0;
    if (*offer.typed == '-' && !line.flags_ended)
        return offer_flags(&offer, command);
    if (command && line.argument_count < command->max_arguments)
        return offer_argument(&offer, command, line.argument_count);
    if (!command && !line.name[1])
        offer_commands(&offer, line.name[0]);
    return 0;
}

const struct command complete_commands[] = {
    {
        .name = "complete",
        .usage = "-- WORD...",
        .summary = "Print what the last word of a command line may become, for a shell",
        .details =
            "Each line is a word, and perhaps a tab and its meaning. Exits 3 if a file's name\n"
            "fits too.",
        .min_arguments = 1,
        .max_arguments = CLI_ANY,
        .run = complete,
    },
    {0},
};
