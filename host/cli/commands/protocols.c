/* `cdp`, `mcp` and `watch`: a session in the protocols that other programs speak. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/install.h"
#include "base/log.h"
#include "host/cli/client.h"
#include "host/cli/spec_file.h"

/* For `cdp` and `watch`, whose methods have the command's name. */
static int open_port(struct invocation *call, struct error *err)
{
    const char *listen = flag_value(call, "listen");
    bool closing = flag_given(call, "close");
    if (closing && listen)
        return cli_bad_usage(err, "give only one of --listen and --close");
    json_t *address = listen ? cli_text(listen, err) : NULL;
    if (listen && !address)
        return CLI_BAD_USAGE;
    AUTO_FREE char *method = alloc_format("%s%s", call->command->name, closing ? ".close" : "");
    AUTO_JSON json_t *result = client_call(&call->store, call->arguments[0], method,
                                           json_pack("{so*}", "listen", address), err);
    if (!result)
        return errno == EINVAL ? CLI_BAD_USAGE : CLI_FAILED;
    if (json_is_false(json_object_get(result, "loopback")))
        log_line("this address is not loopback, and the token and all pages cross it unencrypted");
    if (!closing)
        puts(json_text_at(result, "url", ""));
    return 0;
}

/* A pipe can be read only once, so its check is left to `run`. */
static int check_spec(const struct invocation *call, const char *path, struct error *err)
{
    struct stat about;
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0)
        return error_set(err, "standard input carries the protocol, so the spec must be in a file");
    if (stat(path, &about) == 0 && S_ISFIFO(about.st_mode))
        return 0;
    AUTO_JSON json_t *spec = spec_assemble(call, path, NULL, err);
    return spec ? 0 : -1;
}

static int mcp(struct invocation *call, struct error *err)
{
    const char *spec = flag_value(call, "spec");
    const char *socket = flag_value(call, "socket");
    if (call->argument_count + (spec != NULL) + (socket != NULL) != 1)
        return cli_bad_usage(err, "give one of a session's id, --spec FILE and --socket PATH");
    if (call->argument_count && name_check("session", call->arguments[0], err))
        return CLI_BAD_USAGE;
    if (spec && check_spec(call, spec, err))
        return CLI_BAD_USAGE;
    const char *tenant = flag_value(call, "tenant");
    AUTO_FREE char *tenant_flag = tenant ? alloc_format("--tenant=%s", tenant) : NULL;
    AUTO_FREE char *source = spec     ? alloc_format("--spec=%s", spec)
                             : socket ? alloc_format("--socket=%s", socket)
                                      : alloc_text(call->arguments[0]);
    return install_exec_script("tools/python/serve-mcp",
                               (const char *[]){source, tenant_flag, NULL}, err);
}

static const struct flag port_flags[] = {
    {"listen", "ADDR", "HOST:PORT, HOST or PORT (default: 127.0.0.1 and a free port)"},
    {"close", NULL, "end the clients' connections, and revoke the URL"},
    {0},
};

const struct command protocol_commands[] = {
    {
        .name = "watch",
        .usage = "ID [--listen ADDR | --close]",
        .summary = "Print the URL of a web page where a person can watch a session, and take over",
        .details =
            "The URL holds a token, and serves the whole fork tree until that ends. The page\n"
            "shows what is masked, so never give it to a planner.",
        .flags = port_flags,
        .min_arguments = 1,
        .max_arguments = 1,
        .run = open_port,
    },
    {
        .name = "cdp",
        .usage = "ID [--listen ADDR | --close]",
        .summary = "Print a ws:// URL at which Playwright and the like can drive the browser",
        .details =
            "The spec must set \"disclosure\": \"open\". The URL holds a token, and works until\n"
            "the session ends. Asking again prints the same one; a fork has its own.",
        .flags = port_flags,
        .min_arguments = 1,
        .max_arguments = 1,
        .run = open_port,
    },
    {
        .name = "mcp",
        .usage = "(ID | --spec FILE | --socket PATH)",
        .summary = "Serve masked browsing, questions and forks to an MCP host, on stdio",
        .details = "It uses the agent socket alone, and ends when its standard input does.",
        .flags =
            (const struct flag[]){
                {"spec", "FILE", "start a session from this spec, and end it with the server"},
                {"socket", "PATH", "serve the session that has this agent socket"},
                {0}},
        .max_arguments = 1,
        .run = mcp,
    },
    {0},
};
