/* `model`: a language model on this host, to answer questions. tools/model does the work. */
#include "base/install.h"
#include "base/units.h"
#include "host/cli/cli.h"

#define DEFAULT_MODEL "Qwen/Qwen3-4B-GGUF:Q4_K_M"
#define DEFAULT_PORT "7780"
#define MAX_THREADS 1024

static int run_serve(struct invocation *call, struct error *err)
{
    const char *port = flag_given(call, "port") ? flag_value(call, "port") : DEFAULT_PORT;
    const char *threads = flag_value(call, "threads");
    uint64_t number;
    if (units_parse_count(port, 1, UINT16_MAX, &number, err))
        return cli_bad_usage(err, "--port: %s", err->text);
    if (threads && units_parse_count(threads, 1, MAX_THREADS, &number, err))
        return cli_bad_usage(err, "--threads: %s", err->text);
    const char *model = call->argument_count ? call->arguments[0] : DEFAULT_MODEL;
    const char *words[] = {"--", model, port, threads, NULL};
    return install_exec_script("tools/model", words, err);
}

static const struct flag serve_flags[] = {
    {"port", "PORT", "on 127.0.0.1 (default: " DEFAULT_PORT ")"},
    {"threads", "N", "how many cores to use (default: all)"},
    {0},
};

const struct command model_commands[] = {
    {.name = "model serve",
     .usage = "[SOURCE]",
     .summary = "Run a language model on this host, to answer questions",
     .details = "SOURCE is a GGUF file, or OWNER/NAME[:QUANTIZATION] on Hugging Face, which is\n"
                "downloaded once (default: " DEFAULT_MODEL "). Prints the spec's\n"
                "`qmodel`, and serves until interrupted. Needs llama-server on the PATH, or\n"
                "micromamba to fetch it.",
     .flags = serve_flags,
     .max_arguments = 1,
     .run = run_serve},
    {0},
};
