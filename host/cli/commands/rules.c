/* `rules`: learning a site's vocabulary, and checking a session's masks. tools/rules/ does the
 * work. */
#include <string.h>

#include "base/alloc.h"
#include "base/install.h"
#include "base/units.h"
#include "host/cli/client.h"
#include "host/cli/commands/commands.h"
#include "host/state/claim.h"

#define RULES_MAX_PAGES 10000
#define SHORTEST_MARKER 3

struct crawl {
    const char *command, *out;
    uint64_t pages;
};

static json_t *urls_of(const struct invocation *call, struct error *err)
{
    AUTO_JSON json_t *urls = json_array();
    for (size_t i = 1; i < call->argument_count; i++) {
        if (json_array_append_new(urls, cli_text(call->arguments[i], err)))
            return NULL;
    }
    return json_incref(urls);
}

/* Returns only on failure. */
static int become_script(const struct invocation *call, struct crawl crawl, struct error *err)
{
    const char *marker = flag_value(call, "marker");
    if (marker && (strlen(marker) < SHORTEST_MARKER || strpbrk(marker, " \t\n")))
        return cli_bad_usage(err, "--marker: give one word of at least %d letters",
                             SHORTEST_MARKER);
    if (flag_given(call, "pages") &&
        units_parse_count(flag_value(call, "pages"), 1, RULES_MAX_PAGES, &crawl.pages, err))
        return cli_bad_usage(err, "--pages: %s", err->text);
    AUTO_CLIENT struct client client = CLIENT_NONE;
    if (client_open(&client, &call->store, call->arguments[0], err))
        return CLI_FAILED;
    AUTO_FREE char *socket = store_session_path(&call->store, call->arguments[0], CONTROL_SOCKET);
    AUTO_JSON json_t *job =
        json_pack("{ss ss so sI ss so ss?}", "command", crawl.command, "socket", socket, "urls",
                  urls_of(call, err), "pages", (json_int_t)crawl.pages, "out", crawl.out,
                  "catalogues", flag_values(call, "catalogue"), "marker", marker);
    if (!job)
        return cli_bad_usage(err, "the arguments must be UTF-8");
    AUTO_BUFFER struct buffer text = {0};
    json_append(&text, job);
    return install_exec_script("tools/rules/run", (const char *[]){buffer_text(&text), NULL}, err);
}

static int learn(struct invocation *call, struct error *err)
{
    if (!flag_given(call, "out"))
        return cli_bad_usage(err, "give the file to write, with --out");
    return become_script(call, (struct crawl){"learn", flag_value(call, "out"), 300}, err);
}

static int check(struct invocation *call, struct error *err)
{
    const char *report = flag_value(call, "report");
    if (!flag_given(call, "marker"))
        return cli_bad_usage(err, "give the word to look for, with --marker");
    return become_script(call, (struct crawl){"check", report ? report : "rules-report.html", 50},
                         err);
}

#define MARKER_FLAG                                                                 \
    {                                                                               \
        "marker", "WORD", "the word that is in all that a stranger can write there" \
    }

const struct command rules_commands[] = {
    {.name = "rules learn",
     .usage = "ID [URL...]",
     .summary = "Learn a site's own phrases from a test install",
     .details =
         "Crawls from the URLs, or from the session's current page, and sends no write. Name\n"
         "the file in the `vocabulary` of a `trust` entry. Where the marker is on no page,\n"
         "the phrases are only candidates, for a person to approve.",
     .flags =
         (const struct flag[]){
             MARKER_FLAG,
             {"out", "FILE", "the vocabulary to write"},
             {"catalogue", "FILE",
              "the site's messages: gettext, JSON, INI or properties; repeatable"},
             {"pages", "N", "the most pages to visit (default 300)"},
             {0}},
     .min_arguments = 1,
     .max_arguments = CLI_ANY,
     .run = learn},
    {.name = "rules check",
     .usage = "ID URL...",
     .summary = "Look for strangers' text that a session's rules let through",
     .details =
         "Crawls from the URLs and sends no write. Lists each leak and each control that has\n"
         "lost its name, and exits 1 if there is a leak.",
     .flags = (const struct flag[]){MARKER_FLAG,
                                    {"report", "FILE", "the report (default rules-report.html)"},
                                    {"pages", "N", "the most pages to visit (default 50)"},
                                    {0}},
     .min_arguments = 2,
     .max_arguments = CLI_ANY,
     .run = check},
    {0},
};
