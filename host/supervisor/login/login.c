/* The login module's hooks. A login is read before the first VM is made, so that a missing one
 * stops the start. A guest gets it once, which its origin notes: a fork, a wake and a resumed
 * session have newer state, and only a rollback can go back to a guest without it. */
#include "base/alloc.h"
#include "base/clock.h"
#include "host/supervisor/login/contents.h"
#include "host/supervisor/login/state.h"
#include "host/supervisor/network/calls.h"

int login_check_reply(const struct page_reply *reply, struct error *err)
{
    switch (reply->status) {
    case PAGE_OK:
        return 0;
    case PAGE_DIALOG:
        return error_set(err, "a dialog is open in the browser; answer it first");
    case PAGE_TOO_LONG:
        return error_set(err, "the browser's cookies or local storage are too large, or it has no "
                              "room for another tab");
    case PAGE_CRASHED:
    case PAGE_NO_SANDBOX:
    case PAGE_UNAVAILABLE:
        return error_set(err, "the browser is not running (%s); %s",
                         page_status_names[reply->status], link_start_advice(reply->status));
    default:
        return error_set(err, "the browser answered '%s'", page_status_names[reply->status]);
    }
}

/* One run of a hook. */
struct use {
    struct session *session;
    const char *name;
    step_done *done;
    json_t *login;
    bool is_rollback;
};

static struct use *use_new(struct session *session, step_done *done)
{
    struct use *use = NEW(struct use);
    *use = (struct use){.session = session, .name = spec_login(&session->tree->spec), .done = done};
    return use;
}

/* A rollback has already happened, so its session goes on, logged out. */
static void finish(struct use *use, const struct error *failure)
{
    struct error err;
    if (failure) {
        err = *failure;
        error_wrap(&err, "cannot use the login '%s'", use->name);
    }
    if (failure && use->is_rollback)
        session_log(use->session, "%s", err.text);
    use->done(use->session, failure && !use->is_rollback ? &err : NULL);
    json_decref(use->login);
    free(use);
}

static void on_applied(void *context, struct page_reply *reply)
{
    struct use *use = context;
    struct error err;
    int64_t refused = json_integer_at(reply->result, "refused_items", 0);
    if (refused > 0)
        session_log(use->session, "the browser refused %lld of the login's cookies and origins",
                    (long long)refused);
    finish(use, login_check_reply(reply, &err) ? &err : NULL);
}

/* `answer` has the cookies as the guest may see them. */
static void on_imported(void *context, json_t *answer, const struct error *failure)
{
    struct use *use = context;
    if (failure || login_is_empty(use->login)) {
        finish(use, failure);
        return;
    }
    json_t *order = json_pack("{ss sO* sO}", "verb", "import_login", "cookies",
                              json_object_get(answer, "cookies"), "storage",
                              json_object_get(use->login, "storage"));
    link_submit(use->session->page,
                &(struct page_order){.request = order,
                                     .timeout_ms = clock_scaled(LOGIN_BROWSER_MS),
                                     .done = on_applied,
                                     .context = use});
}

static void apply(struct use *use)
{
    struct session *session = use->session;
    size_t left_out = login_narrow(use->login, &session->tree->spec.egress, time(NULL));
    json_t *details = login_summary(use->login, use->name);
    json_object_set_new(details, "left_out", json_integer((json_int_t)left_out));
    struct error err;
    if (session_record(session, "login.use", details, &err)) {
        finish(use, &err);
        return;
    }
    if (login_is_empty(use->login))
        session_log(
            session,
            "all of the login '%s' has expired, or is for hosts that the spec does not allow",
            use->name);
    json_t *cookies = json_object_get(use->login, "cookies");
    AUTO_JSON json_t *params =
        json_pack("{sO sO*}", "cookies", cookies, "held", json_object_get(use->login, "held"));
    if (json_array_size(cookies) > 0)
        gateway_call(session, GATEWAY_IMPORT, params, on_imported, use);
    else
        on_imported(use, NULL, NULL);
}

static int read_login(void *context, int fd, struct error *err)
{
    const struct use *use = context;
    const struct tree *tree = use->session->tree;
    return login_read(&(struct login_place){&tree->store, &tree->spec.store, use->name}, fd, err);
}

static void on_read(void *context, const struct buffer *bytes, const struct error *failure)
{
    struct use *use = context;
    struct error err;
    if (failure || !(use->login = login_parse(bytes, &err))) {
        finish(use, failure ? failure : &err);
    } else if (use->is_rollback) {
        apply(use);
    } else {
        use->session->tree->login->pending = json_incref(use->login);
        finish(use, NULL);
    }
}

static void before_start(struct session *session, step_done *done)
{
    const struct tree *tree = session->tree;
    tree->login->logs_in = spec_login(&tree->spec) && (!tree->resumed || session->origin.login[0]);
    if (tree->login->logs_in && !tree->resumed)
        transfer_start(session, read_login, on_read, use_new(session, done));
    else
        done(session, NULL);
}

static void prepare(struct session *session, step_done *done)
{
    struct login_tree *state = session->tree->login;
    if (!state->logs_in || (session->origin.login[0] && !state->pending)) {
        done(session, NULL);
        return;
    }
    struct use *use = use_new(session, done);
    use->login = state->pending;
    use->is_rollback = !state->pending;
    state->pending = NULL;
    origin_mark_login(&session->origin, &session->tree->store, use->name);
    if (use->is_rollback)
        transfer_start(session, read_login, on_read, use);
    else
        apply(use);
}

static int start_tree(struct tree *tree, UNUSED const json_t *record, UNUSED struct error *err)
{
    tree->login = NEW(struct login_tree);
    tree->login->saved = json_object();
    return 0;
}

static void end_tree(struct tree *tree)
{
    if (!tree->login)
        return;
    json_decref(tree->login->saved);
    json_decref(tree->login->pending);
    free(tree->login);
}

static void destroy(struct session *session)
{
    if (session->tree->login)
        transfers_end(session);
}

static const struct method methods[] = {
    {"login.save", METHOD_CONTROL | METHOD_GUEST, save_params, method_save},
    {0},
};

const struct module login_module = {
    .methods = methods,
    .tree_start = start_tree,
    .tree_end = end_tree,
    .destroy = destroy,
    .before_start = before_start,
    .prepare = prepare,
};
