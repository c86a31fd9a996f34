/* `login.save`: the browser exports, the gateway adds the held values, and a child writes. */
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/units.h"
#include "host/spec/egress/rules.h"
#include "host/supervisor/children/mint.h"
#include "host/supervisor/login/contents.h"
#include "host/supervisor/login/state.h"
#include "host/supervisor/network/calls.h"

#define MAX_HINTS 32

const struct field save_params[] = {
    {.key = "name", .kind = FIELD_TEXT, .required = true},
    {.key = "replace", .kind = FIELD_BOOL},
    {0},
};

struct saving {
    struct request *request;
    const char *name;
    json_t *login;
    struct buffer text;
};

static json_t *summary_of(const struct saving *saving)
{
    json_t *summary = login_summary(saving->login, saving->name);
    size_t held = json_array_size(json_object_get(saving->login, "held"));
    json_object_set_new(summary, "held", json_integer((json_int_t)held));
    return summary;
}

static void finish(struct saving *saving, const struct error *failure)
{
    struct request *request = saving->request;
    if (failure) {
        struct error err = *failure;
        error_wrap(&err, "cannot save the login '%s'", saving->name);
        request_fail(request, &err);
    } else {
        json_object_set_new(request->session->tree->login->saved, saving->name, json_true());
        request_reply(request, summary_of(saving));
    }
    json_decref(saving->login);
    secret_erase(&saving->text);
    free(saving);
}

/* A tree may bring its own login up to date, but not take another's name by mistake. */
static bool may_replace(const struct saving *saving)
{
    const struct session *session = saving->request->session;
    const char *own = spec_login(&session->tree->spec);
    return json_true_at(saving->request->params, "replace") ||
           (own && strcmp(own, saving->name) == 0) ||
           json_object_get(session->tree->login->saved, saving->name);
}

static int write_login(void *context, UNUSED int fd, struct error *err)
{
    const struct saving *saving = context;
    const struct session *session = saving->request->session;
    struct login_place place = {&session->tree->store, &session->tree->spec.store, saving->name};
    return login_write(&place, &saving->text, session->id, may_replace(saving), err);
}

static void on_written(void *saving, UNUSED const struct buffer *bytes, const struct error *failure)
{
    finish(saving, failure);
}

static int check_contents(struct saving *saving, struct error *err)
{
    json_append(&saving->text, saving->login);
    if (login_is_empty(saving->login))
        return error_set(err, "the browser has no cookie or local storage for an allowed host");
    if (saving->text.length > LOGIN_MAX_SIZE)
        return error_set(err, "it is larger than %s", units_show_size(LOGIN_MAX_SIZE).text);
    return 0;
}

static void on_exported(void *context, json_t *answer, const struct error *failure)
{
    struct saving *saving = context;
    struct session *session = saving->request->session;
    struct error err;
    json_object_set(saving->login, "cookies", json_object_get(answer, "cookies"));
    json_object_set(saving->login, "held", json_object_get(answer, "held"));
    if (failure || check_contents(saving, &err) ||
        session_record(session, "login.save", summary_of(saving), &err))
        finish(saving, failure ? failure : &err);
    else
        transfer_start(session, write_login, on_written, saving);
}

static void on_reply(void *context, struct page_reply *reply)
{
    struct saving *saving = context;
    struct session *session = saving->request->session;
    struct error err;
    if (login_check_reply(reply, &err) ||
        !(saving->login = login_from_blobs(reply->blobs, reply->blob_count, &err))) {
        finish(saving, &err);
        return;
    }
    /* A hostile guest could otherwise plant a login for a site that only a later spec allows. */
    login_narrow(saving->login, &session->tree->spec.egress, time(NULL));
    json_t *cookies = json_object_get(saving->login, "cookies");
    AUTO_JSON json_t *params = json_pack("{sO}", "cookies", cookies);
    if (json_array_size(cookies) > 0)
        gateway_call(session, GATEWAY_EXPORT, params, on_exported, saving);
    else
        on_exported(saving, params, NULL);
}

/* carrel-page knows only the origins that it has seen itself, and a profile may be older than it.
 */
static json_t *likely_origins(const struct egress *egress)
{
    json_t *origins = json_array();
    for (size_t i = 0; i < egress->rule_count && json_array_size(origins) < MAX_HINTS; i++) {
        const struct egress_rule *rule = &egress->rules[i];
        struct web_origin origin = {.secure = rule->port != 80,
                                    .port = rule->port ? rule->port : 443};
        snprintf(origin.host, sizeof(origin.host), "%s", rule->host);
        AUTO_FREE char *text = web_origin_text(&origin);
        if (*rule->host != '*')
            json_array_append_new(origins, json_string(text));
    }
    return origins;
}

void method_save(struct request *request)
{
    struct session *session = request->session;
    const char *name = json_text_at(request->params, "name", "");
    struct error err;
    if (name_check("login", name, &err)) {
        request_refuse(request, RPC_BAD_PARAMS, "%s", err.text);
        return;
    }
    struct saving *saving = NEW(struct saving);
    *saving = (struct saving){.request = request, .name = name};
    json_t *order = json_pack("{ssso}", "verb", "export_login", "origins",
                              likely_origins(&session->tree->spec.egress));
    link_submit(session->page, &(struct page_order){.request = order,
                                                    .timeout_ms = clock_scaled(LOGIN_BROWSER_MS),
                                                    .max_blobs = 1 + PAGE_MAX_LOGIN_ITEMS,
                                                    .max_blob_size = PAGE_MAX_LOGIN,
                                                    .done = on_reply,
                                                    .context = saving});
}
