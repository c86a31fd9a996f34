#include "host/supervisor/login/contents.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "guest/page/messages.h"
#include "host/spec/egress/rules.h"

/* RFC 6265bis, section 5.6. */
#define MAX_NAME_AND_VALUE 4096
#define MAX_PATH 1024

static bool is_control(uint32_t code)
{
    return (code < ' ' && code != '\t') || code == 0x7f;
}

static bool is_clean(const char *text, const char *forbidden)
{
    return text && text_span(text, strlen(text), is_control) == strlen(text) &&
           !strpbrk(text, forbidden);
}

json_t *login_from_blobs(const struct buffer *blobs, size_t count, struct error *err)
{
    AUTO_JSON json_t *storage = json_object();
    AUTO_JSON json_t *cookies = count > 0 && blobs->length <= PAGE_MAX_LOGIN_COOKIES
                                    ? json_parse(blobs->data, blobs->length, err)
                                    : NULL;
    bool sound = json_is_array(cookies);
    for (size_t i = 1; sound && i < count; i++) {
        const char *origin = (const char *)blobs[i].data;
        const char *end =
            text_is_utf8(&blobs[i]) && origin ? memchr(origin, ' ', blobs[i].length) : NULL;
        size_t length = end ? (size_t)(end - origin) : 0;
        sound =
            end && json_object_setn_new(storage, origin, length,
                                        json_stringn(end + 1, blobs[i].length - length - 1)) == 0;
    }
    if (sound)
        return json_pack("{si sO sO}", "format", LOGIN_FORMAT, "cookies", cookies, "storage",
                         storage);
    error_set(err, "the browser's driver sent a malformed login");
    return NULL;
}

json_t *login_parse(const struct buffer *text, struct error *err)
{
    AUTO_JSON json_t *login = json_parse(text->data, text->length, err);
    if (json_integer_at(login, "format", 0) == LOGIN_FORMAT)
        return json_incref(login);
    error_set(err, "it is damaged, or a newer Carrel saved it");
    return NULL;
}

/* Whether the browser could send a cookie of this host, and perhaps those beneath it, anywhere. */
static bool is_reachable(const struct egress *egress, const char *host, bool subdomains)
{
    AUTO_FREE char *beneath = alloc_format("*.%s", host);
    for (size_t i = 0; subdomains && i < egress->rule_count; i++) {
        if (host_match(beneath, egress->rules[i].host))
            return true;
    }
    return egress_allows_name(egress, host);
}

static void copy_word(json_t *to, const json_t *from, const char *key, const char *const *words)
{
    const char *word = json_text_at(from, key, "");
    if (text_list_has(words, word))
        json_object_set_new(to, key, json_string(word));
}

/* False if the cookie has a partition that cannot be named, and so must not get another. */
static bool copy_partition(json_t *to, const json_t *from)
{
    const json_t *key = json_object_get(from, "partitionKey");
    struct web_origin site;
    if (json_true_at(from, "partitionKeyOpaque") ||
        (key && !web_origin_parse(json_text_at(key, "topLevelSite", ""), &site)))
        return false;
    AUTO_FREE char *written = key ? web_origin_text(&site) : NULL;
    if (key)
        json_object_set_new(to, "partitionKey",
                            json_pack("{sssb}", "topLevelSite", written, "hasCrossSiteAncestor",
                                      json_true_at(key, "hasCrossSiteAncestor")));
    return true;
}

static void copy_attributes(json_t *to, const json_t *from)
{
    copy_word(to, from, "sameSite", (const char *const[]){"Strict", "Lax", "None", NULL});
    copy_word(to, from, "priority", (const char *const[]){"Low", "Medium", "High", NULL});
    copy_word(to, from, "sourceScheme", (const char *const[]){"Secure", "NonSecure", NULL});
    int64_t port = json_integer_at(from, "sourcePort", 0);
    if (port > 0 && port <= UINT16_MAX)
        json_object_set_new(to, "sourcePort", json_integer(port));
}

/* NULL if it is left out. */
static json_t *copy_cookie(const json_t *from, const struct egress *egress, int64_t now)
{
    const char *name = json_text_at(from, "name", NULL);
    const char *value = json_text_at(from, "value", NULL);
    const char *path = json_text_at(from, "path", NULL);
    const char *domain = json_text_at(from, "domain", "");
    bool subdomains = *domain == '.';
    /* It is -1 for one that lasts as long as the browser. */
    double expires = json_number_value(json_object_get(from, "expires"));
    char host[HOST_NAME_SIZE];
    if (!is_clean(name, ";=") || !is_clean(value, ";") || !is_clean(path, "") || *path != '/' ||
        strlen(name) + strlen(value) > MAX_NAME_AND_VALUE || strlen(path) > MAX_PATH ||
        (expires > 0 && expires <= (double)now) ||
        !host_normalise(domain + subdomains, strlen(domain + subdomains), host) ||
        !is_reachable(egress, host, subdomains))
        return NULL;
    AUTO_JSON json_t *to =
        json_pack("{ss ss so ss sb sb so*}", "name", name, "value", value, "domain",
                  json_sprintf("%s%s", subdomains ? "." : "", host), "path", path, "secure",
                  json_true_at(from, "secure"), "httpOnly", json_true_at(from, "httpOnly"),
                  "expires", expires > 0 ? json_real(expires) : NULL);
    copy_attributes(to, from);
    return copy_partition(to, from) ? json_incref(to) : NULL;
}

static void copy_storage(json_t *to, const char *origin, json_t *text, const struct egress *egress)
{
    struct web_origin parts;
    if (!json_is_string(text) || !web_origin_parse(origin, &parts) ||
        !egress_route(egress, parts.host, parts.port, &(struct route){0}))
        return;
    AUTO_FREE char *written = web_origin_text(&parts);
    json_object_set(to, written, text);
}

static size_t count_items(const json_t *login)
{
    return json_array_size(json_object_get(login, "cookies")) +
           json_object_size(json_object_get(login, "storage"));
}

size_t login_narrow(json_t *login, const struct egress *egress, int64_t now)
{
    size_t before = count_items(login);
    json_t *cookies = json_array();
    json_t *storage = json_object();
    size_t index;
    const char *origin;
    json_t *item;
    json_array_foreach(json_object_get(login, "cookies"), index, item)
        json_array_append_new(cookies,
                              index < PAGE_MAX_LOGIN_ITEMS ? copy_cookie(item, egress, now) : NULL);
    json_object_foreach(json_object_get(login, "storage"), origin, item)
        copy_storage(storage, origin, item, egress);
    json_object_set_new(login, "cookies", cookies);
    json_object_set_new(login, "storage", storage);
    return before - count_items(login);
}

bool login_is_empty(const json_t *login)
{
    return count_items(login) == 0;
}

json_t *login_summary(const json_t *login, const char *name)
{
    return json_pack("{ss sI sI}", "name", name, "cookies",
                     (json_int_t)json_array_size(json_object_get(login, "cookies")), "origins",
                     (json_int_t)json_object_size(json_object_get(login, "storage")));
}
