#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "host/supervisor/page/outcome.h"

static json_t *view_of(enum disclosure disclosure, json_t *nodes, double *bits)
{
    AUTO_JSON json_t *rules = json_pack("[{ss}]", "label", "review");
    AUTO_JSON json_t *trusted = json_pack("[s]", "body");
    struct page_spec pages = {
        &(struct trust_entry){.origin = "https://*.a.test", .untrusted = rules, .trusted = trusted},
        .trust_count = 1};
    AUTO_JSON json_t *result =
        json_pack("{sisisosss{ss}ss}", "tab", 1, "parts", 1, "nodes", nodes, "origin",
                  "https://EVIL.a.test", "url", "text", "shown", "extra", "EVIL");
    struct error err;
    struct wording wording = {.policy = policy_new(&pages, NULL, &err)};
    json_t *view = outcome_write(disclosure, &wording, OUTCOME_VIEW, 1,
                                 &(struct page_reply){.result = result}, bits);
    policy_free(wording.policy);
    return view;
}

static json_t *node(int depth, const char *role, json_int_t handle, const char *label)
{
    return json_pack("{sisssIssss*ss}", "depth", depth, "role", role, "handle", handle, "text",
                     "shown", "masked", label, "EVIL", "EVIL");
}

static void expect_json(const json_t *value, const char *expected)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    cr_assert_not_null(text);
    cr_assert_str_eq(text, expected);
}

Test(outcome, masked_view_keeps_only_known_keys_and_labels)
{
    double bits;
    AUTO_JSON json_t *view =
        view_of(DISCLOSURE_MASKED,
                json_pack("[oo]", node(0, "row", 1, "review"), node(1, "cell", 2, "EVIL")), &bits);
    expect_json(view, "{\"status\":\"ok\",\"tab\":1,\"origin\":\"https://*.a.test\","
                      "\"url\":{\"text\":\"shown\"},\"part\":1,"
                      "\"parts\":1,\"nodes\":[{\"role\":\"row\",\"handle\":1,\"text\":\"shown\","
                      "\"masked\":\"review\",\"children\":[{\"role\":\"cell\",\"handle\":2,"
                      "\"text\":\"shown\",\"masked\":\"untrusted\"}]}]}");
}

Test(outcome, sealed_view_has_roles_and_handles_alone)
{
    double bits;
    AUTO_JSON json_t *view =
        view_of(DISCLOSURE_SEALED,
                json_pack("[oo]", node(0, "link", 7, "review"), node(1, "text", 0, NULL)), &bits);
    expect_json(view, "{\"status\":\"ok\",\"part\":1,\"parts\":1,"
                      "\"nodes\":[{\"role\":\"link\",\"handle\":7}]}");
}

Test(outcome, malformed_nodes_refuse_the_view)
{
    json_t *faults[] = {node(0, "EVIL", 1, NULL),         node(1, "link", 1, NULL),
                        node(-1, "link", 1, NULL),        node(0, "link", 0, NULL),
                        node(0, "link", INT64_MAX, NULL), json_string("a")};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        double bits;
        cr_expect_null(view_of(DISCLOSURE_MASKED, json_pack("[o]", faults[i]), &bits), "%zu", i);
    }
}

Test(outcome, a_handle_that_spells_a_message_pays_for_its_bits)
{
    double small;
    double large;
    json_decref(view_of(DISCLOSURE_SEALED, json_pack("[o]", node(0, "link", 1, NULL)), &small));
    json_decref(
        view_of(DISCLOSURE_SEALED, json_pack("[o]", node(0, "link", 1LL << 48, NULL)), &large));
    cr_assert_geq(large - small, 48);
}

/* Kraft's inequality: if it failed, some views would say more than they cost. */
Test(outcome, sealed_costs_form_a_prefix_code)
{
    const int handles = 24;
    size_t roles = 0;
    while (page_roles[roles])
        roles++;
    double bits;
    json_decref(view_of(DISCLOSURE_SEALED, json_array(), &bits));
    double sum = exp2(-bits);
    for (int first = 1; first <= handles; first++) {
        json_decref(
            view_of(DISCLOSURE_SEALED, json_pack("[o]", node(0, "row", first, NULL)), &bits));
        sum += (double)roles * exp2(-bits);
        for (int second = 0; second < 2 * handles; second++) {
            json_t *nodes = json_pack("[oo]", node(0, "row", first, NULL),
                                      node(second % 2, "row", 1 + second / 2, NULL));
            json_decref(view_of(DISCLOSURE_SEALED, nodes, &bits));
            sum += (double)(roles * roles) * exp2(-bits);
        }
    }
    /* All of these have one part, which takes one bit to say. */
    cr_assert_leq(sum, 0.5);
}
