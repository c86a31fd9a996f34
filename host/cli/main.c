#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/confine.h"
#include "base/log.h"
#include "base/text.h"
#include "host/cli/commands/commands.h"
#include "host/cli/help.h"
#include "host/supervisor/tree.h"

#define STATUS_BAD_USAGE 2

static const struct command *const tables[] = {
    run_commands,      exec_commands,     copy_commands,    list_commands,   life_commands,
    stop_commands,     snapshot_commands, page_commands,    rules_commands,  ask_commands,
    protocol_commands, audit_commands,    image_commands,   store_commands,  remote_commands,
    login_commands,    tenant_commands,   metrics_commands, kernel_commands, assets_commands,
    model_commands,    doctor_commands,   bench_commands,   help_commands,   complete_commands,
};

const struct command *command_at(size_t index)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct command *command = tables[i]; command->name; command++) {
            if (index-- == 0)
                return command;
        }
    }
    return NULL;
}

bool command_starts_with(const struct command *command, const char *word)
{
    size_t length = strcspn(command->name, " ");
    return strlen(word) == length && strncmp(command->name, word, length) == 0;
}

const struct command *command_find(const char *const *words)
{
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++) {
        const char *space = strchr(command->name, ' ');
        if (command_starts_with(command, words[0]) &&
            (!space || (words[1] && strcmp(space + 1, words[1]) == 0)))
            break;
    }
    return command;
}

bool command_is_group(const char *word)
{
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)) && !command_starts_with(command, word); i++) {
    }
    return command && strchr(command->name, ' ');
}

static bool asks_for_help(const char *word)
{
    return word && (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help"));
}

static int refuse_command(char **words)
{
    if (command_is_group(words[0]) && asks_for_help(words[1])) {
        print_overview(words[0]);
        return 0;
    }
    if (command_is_group(words[0])) {
        log_line("'%s' needs one of its own commands; see `carrel %s --help`", words[0], words[0]);
        return STATUS_BAD_USAGE;
    }
    const struct command *nearest = command_at(0);
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++) {
        if (text_distance(words[0], command->name) < text_distance(words[0], nearest->name))
            nearest = command;
    }
    log_line("unknown command '%s'; did you mean '%s'?", words[0], nearest->name);
    return STATUS_BAD_USAGE;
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
    confine_speculation(true); /* secrets may be in its environment from the start */
    fill_standard_streams();
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is an error to report, like a full disk */
    const char *tenant = argc > 3 && strcmp(argv[1], "--tenant") == 0 ? argv[2] : NULL;
    char **words = argv + (tenant ? 3 : 1);
    if (argc < 2 || (*words[0] == '-' && asks_for_help(words[0]))) {
        print_overview(NULL);
        return argc < 2 ? STATUS_BAD_USAGE : 0;
    }
    if (strcmp(words[0], "--version") == 0)
        return puts("carrel " CARREL_VERSION) < 0;
    struct invocation call = {.command = command_find((const char *const *)words)};
    if (!call.command)
        return refuse_command(words);

    struct error err;
    int result = invoke(&call, words + (strchr(call.command->name, ' ') ? 1 : 0), tenant, &err);
    invocation_free(&call);
    if (result >= 0)
        return result;
    log_line("%s", err.text);
    return call.command->runs_command ? STATUS_FAILED
           : result == CLI_BAD_USAGE  ? STATUS_BAD_USAGE
                                      : 1;
}
