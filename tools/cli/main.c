#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "tools/cli/cli.h"
#include "vmm/session/tree.h"

static const struct command *const tables[] = {
    run_commands,    exec_commands,    list_commands,   life_commands,  snapshot_commands,
    page_commands,   ask_commands,     audit_commands,  store_commands, remote_commands,
    tenant_commands, metrics_commands, doctor_commands, bench_commands,
};

/* The command numbered `index`, or NULL past the last. */
static const struct command *command_at(size_t index)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct command *command = tables[i]; command->name; command++) {
            if (index-- == 0)
                return command;
        }
    }
    return NULL;
}

static bool starts_with_word(const char *name, const char *word)
{
    size_t length = strcspn(name, " ");
    return strlen(word) == length && strncmp(name, word, length) == 0;
}

/* Lists the commands that start with `word`, or all. */
static void print_overview(const char *word)
{
    if (!word)
        puts("Carrel gives each run of a web agent its own microVM.\n");
    printf("usage: carrel %s%sCOMMAND [ARGUMENT]...\n\n", word ? word : "", word ? " " : "");
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++) {
        if (!word || starts_with_word(command->name, word))
            printf("  %-16s %s\n", command->name, command->summary);
    }
    puts("\nEach takes --help and --tenant. State lives under $CARREL_HOME.");
}

static void print_flag(const struct flag *flag)
{
    AUTO_FREE char *form = alloc_format("--%s %s", flag->name, flag->value ? flag->value : "");
    printf("  %-22s %s\n", form, flag->help);
}

static void print_help(const struct command *command)
{
    printf("usage: carrel %s %s\n\n%s.\n\n", command->name, command->usage, command->summary);
    if (command->details)
        printf("%s\n\n", command->details);
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        print_flag(flag);
    print_flag(&(struct flag){"tenant", "T", "whose state to use (default: default)"});
}

static bool asks_for_help(const char *word)
{
    return word && (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help"));
}

static const struct command *find_command(char **words)
{
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++) {
        const char *space = strchr(command->name, ' ');
        if (starts_with_word(command->name, words[0]) &&
            (!space || (words[1] && strcmp(space + 1, words[1]) == 0)))
            break;
    }
    return command;
}

static int refuse_command(char **words)
{
    const struct command *nearest = command_at(0);
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++) {
        if (starts_with_word(command->name, words[0]) && asks_for_help(words[1])) {
            print_overview(words[0]);
            return 0;
        }
        if (starts_with_word(command->name, words[0])) {
            log_line("'%s' needs one of its own commands; see `carrel %s --help`", words[0],
                     words[0]);
            return 2;
        }
        if (text_distance(words[0], command->name) < text_distance(words[0], nearest->name))
            nearest = command;
    }
    log_line("unknown command '%s'; did you mean '%s'?", words[0], nearest->name);
    return 2;
}

static int invoke(struct invocation *call, char **words, const char *tenant, struct error *err)
{
    if (invocation_parse(call, words, err))
        return CLI_BAD_USAGE;
    if (flag_given(call, "help")) {
        print_help(call->command);
        return 0;
    }
    if (tenant && !flag_given(call, "tenant"))
        call->flags[call->flag_count++] = (struct given_flag){"tenant", tenant};
    tenant = flag_value(call, "tenant");
    if (store_open(&call->store, tenant ? tenant : "default", err))
        return CLI_BAD_USAGE;
    int result = call->command->run(call, err);
    if (fflush(stdout) && result >= 0)
        return error_errno(err, "cannot write the result");
    return result;
}

/* Otherwise the first file opened would take a closed stream's number, and get its output. */
static void fill_standard_streams(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO) {
    }
    fd_close(&fd);
}

int main(int argc, char **argv)
{
    fill_standard_streams();
    const char *tenant = argc > 3 && strcmp(argv[1], "--tenant") == 0 ? argv[2] : NULL;
    char **words = argv + (tenant ? 3 : 1);
    if (argc < 2 || asks_for_help(words[0])) {
        print_overview(NULL);
        return argc < 2 ? 2 : 0;
    }
    if (strcmp(words[0], "--version") == 0)
        return puts("carrel " CARREL_VERSION) < 0;
    struct invocation call = {.command = find_command(words)};
    if (!call.command)
        return refuse_command(words);

    struct error err;
    int result = invoke(&call, words + (strchr(call.command->name, ' ') ? 2 : 1), tenant, &err);
    invocation_free(&call);
    if (result >= 0)
        return result;
    log_line("%s", err.text);
    return call.command->runs_command ? STATUS_FAILED : result == CLI_BAD_USAGE ? 2 : 1;
}
