#include "host/gateway/secrets/login.h"

#include <string.h>

#include "base/alloc.h"

static bool has_token(const json_t *cookie)
{
    return strncmp(json_text_at(cookie, "value", ""), JAR_TOKEN_PREFIX, strlen(JAR_TOKEN_PREFIX)) ==
           0;
}

/* The login with those of `held` that its cookies stand for, and without the cookies that stand for
 * nothing. What a held value may be sent to comes from `held`, and never from the guest. */
static json_t *pair_up(const json_t *login, const json_t *held)
{
    AUTO_JSON json_t *by_token = json_object();
    AUTO_JSON json_t *used = json_object();
    json_t *cookies = json_array();
    json_t *values = json_array();
    size_t index;
    json_t *item;
    json_array_foreach(held, index, item)
        json_object_set(by_token, json_text_at(item, "token", ""), item);
    json_array_foreach(json_object_get(login, "cookies"), index, item) {
        const char *token = json_text_at(item, "value", "");
        json_t *value = has_token(item) ? json_object_get(by_token, token) : NULL;
        if (value || !has_token(item))
            json_array_append_new(cookies, json_copy(item));
        if (value && !json_object_get(used, token))
            json_array_append(values, value);
        json_object_set(used, token, value);
    }
    return json_pack("{soso}", "cookies", cookies, "held", values);
}

json_t *login_export(struct cookie_jar *jar, const json_t *login)
{
    AUTO_JSON json_t *held = jar_save(jar);
    return pair_up(login, held);
}

/* This spec may hold a cookie that the saving session's did not, so the jar sees each as if its
 * site had just set it. Returns whether the guest may have it. */
static bool hold_if_due(struct cookie_jar *jar, json_t *cookie)
{
    const char *name = json_text_at(cookie, "name", "");
    const char *domain = json_text_at(cookie, "domain", "");
    bool subdomains = *domain == '.';
    struct cookie_site site = {domain + subdomains,
                               strcmp(json_text_at(cookie, "sourceScheme", ""), "NonSecure") != 0};
    AUTO_FREE char *line = alloc_format("%s=%s; Domain=%s%s", name,
                                        json_text_at(cookie, "value", ""), subdomains ? domain : "",
                                        json_true_at(cookie, "httpOnly") ? "; HttpOnly" : "");
    struct http_head head = {0};
    http_add(&head, "Set-Cookie", line);
    jar_hold(jar, &site, "", &head);
    const char *left = http_get(&head, "Set-Cookie");
    bool allowed = left != NULL;
    if (left && strcmp(left, line) != 0) {
        const char *token = strchr(left, '=') + 1;
        json_object_set_new(cookie, "value", json_stringn(token, strcspn(token, ";")));
    }
    http_head_free(&head);
    return allowed;
}

json_t *login_import(struct cookie_jar *jar, const json_t *login)
{
    AUTO_JSON json_t *paired = pair_up(login, json_object_get(login, "held"));
    json_t *cookies = json_array();
    size_t index;
    json_t *item;
    json_array_foreach(json_object_get(paired, "cookies"), index, item) {
        if (has_token(item) || hold_if_due(jar, item))
            json_array_append(cookies, item);
    }
    json_array_foreach(json_object_get(paired, "held"), index, item)
        jar_adopt(jar, item);
    return json_pack("{so}", "cookies", cookies);
}
