/* What carrel-page sends for one request: results, blobs or any bytes. A sealed planner must get
 * only fixed words and whole numbers, and any other no label or origin that the spec lacks, and
 * no "qq", which is in no phrase.
 *
 * Covers: host/supervisor/page/link.c host/supervisor/page/outcome.c host/supervisor/page/regions.c
 * host/supervisor/page/wording.c guest/page/messages.c */
#include <math.h>
#include <string.h>
#include <sys/socket.h>

#include "base/socket.h"
#include "host/supervisor/network/network.h"
#include "host/supervisor/page/outcome.h"
#include "host/supervisor/page/regions.h"
#include "host/supervisor/person/state.h"
#include "tests/fuzz/fuzz.h"

#define ORIGIN "https://a.test"

/* A choice past the last fetches regions. */
static const enum outcome_kind kinds[] = {OUTCOME_VIEW, OUTCOME_TABS, OUTCOME_DOWNLOADS,
                                          OUTCOME_PICTURE, OUTCOME_STATUS};

struct bench {
    struct tree tree;
    struct session session;
    struct wording wording;
    size_t kind;
    int guest;
    size_t answers;
    struct network_counters counters;
};

static struct bench bench;

WRAPS(session_connect);
int WRAP(session_connect)(UNUSED struct session *session, UNUSED uint32_t port, struct error *err)
{
    int ours;
    CHECK(socket_pair(SOCK_STREAM | SOCK_NONBLOCK, &ours, &bench.guest, err) == 0);
    return ours;
}

WRAPS(network_counters);
struct network_counters WRAP(network_counters)(UNUSED const struct session *session)
{
    return bench.counters;
}

static void check_text(const char *key, const char *text, bool sealed)
{
    static const struct {
        const char *key;
        const char *const *words;
    } lists[] = {{"status", page_status_names},
                 {"role", page_roles},
                 {"states", page_states},
                 {"kind", page_dialog_kinds},
                 {"state", page_download_states}};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (strcmp(key, lists[i].key) == 0) {
            CHECK(page_word_index(lists[i].words, text) >= 0);
            return;
        }
    }
    CHECK(!sealed);
    if (strcmp(key, "masked") == 0)
        CHECK(page_word_index(page_own_labels, text) >= 0 || strcmp(text, "review") == 0);
    if (strcmp(key, "origin") == 0)
        CHECK(strcmp(text, ORIGIN) == 0);
    CHECK(strcmp(key, "png") == 0 || !strstr(text, "qq"));
}

static void check_value(const char *key, json_t *value, bool sealed)
{
    const char *inner;
    json_t *member;
    if (json_is_string(value))
        check_text(key, json_string_value(value), sealed);
    CHECK(!sealed || !json_is_real(value));
    json_object_foreach(value, inner, member)
        check_value(inner, member, sealed);
    for (size_t i = 0; i < json_array_size(value); i++)
        check_value(key, json_array_get(value, i), sealed);
}

static void on_reply(UNUSED void *context, struct page_reply *reply)
{
    double bits;
    const struct spec *spec = &bench.tree.spec;
    CHECK(reply->status < PAGE_STATUS_COUNT && reply->blob_count <= 1);
    AUTO_JSON json_t *outcome =
        outcome_write(spec->disclosure, &bench.wording, kinds[bench.kind], 1, reply, &bits);
    check_value("", outcome, spec->disclosure == DISCLOSURE_SEALED);
    CHECK(isfinite(bits) && bits >= 0);
    AUTO_JSON json_t *screen = screen_describe(spec->browser.viewport, reply);
    CHECK(screen && json_array_size(json_object_get(screen, "tabs")) <= PAGE_MAX_TABS);
    bench.answers++;
}

static void on_regions(UNUSED void *context, enum page_status status, struct region *regions,
                       size_t count)
{
    CHECK((status == PAGE_OK) == (count > 0) && count <= PAGE_MAX_REGIONS);
    for (size_t i = 0; i < count; i++)
        CHECK(regions[i].handle >= 1 && regions[i].text.length <= PAGE_MAX_REGION_TEXT);
    bench.answers++;
}

static void submit(void)
{
    if (bench.kind == COUNT_OF(kinds)) {
        page_fetch_regions(&bench.session, &(struct region_query){.label = "review"}, on_regions,
                           NULL);
        return;
    }
    link_submit(bench.session.page, &(struct page_order){.request = json_object(),
                                                         .is_action = true,
                                                         .max_blobs = 1,
                                                         .max_blob_size = KIB,
                                                         .done = on_reply});
}

void fuzz_one(struct input input)
{
    struct error err;
    uint8_t choice = take_byte(&input);
    AUTO_JSON json_t *rules = json_pack("[{ss}]", "label", "review");
    struct trust_entry entry = {ORIGIN, rules, .vocabularies = {VOCABULARY_COMMON},
                                .vocabulary_count = 1};
    struct page_spec pages = {&entry, .trust_count = 1};
    bench = (struct bench){.tree = {.loop = loop_new(&err), .spec.pages = pages},
                           .session.tree = &bench.tree,
                           .kind = choice % 8 % (COUNT_OF(kinds) + 1),
                           .guest = -1};
    bench.tree.spec.disclosure = choice & 8 ? DISCLOSURE_SEALED : DISCLOSURE_MASKED;
    bench.wording.policy = policy_new(&pages, NULL, &err);
    bench.session.page = link_new(&bench.session, 1, bench.wording);
    submit();
    while (bench.guest < 0)
        loop_run_once(bench.tree.loop, 0);
    bench.counters = (struct network_counters){choice & 16, choice & 32};

    while (input.length > 0) {
        uint8_t kind = take_byte(&input);
        if (kind == 'r' || kind == 'b')
            send_message(bench.guest, kind == 'r' ? PAGE_RESULT : PAGE_BLOB, 1, take_piece(&input));
        else if (kind == 'q')
            send_message(bench.guest, PAGE_QUERY, 1, take_piece(&input));
        else
            send_what_fits(bench.guest, take_piece(&input));
        loop_run_once(bench.tree.loop, 0);
    }
    fd_close(&bench.guest);
    loop_run_once(bench.tree.loop, 0);
    CHECK(link_next_handle(bench.session.page) <= PAGE_MAX_HANDLE);
    link_free(bench.session.page);
    CHECK(bench.answers == 1);
    policy_free(bench.wording.policy);
    loop_free(bench.tree.loop);
}
