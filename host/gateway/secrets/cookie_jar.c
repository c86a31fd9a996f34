#include "host/gateway/secrets/cookie_jar.h"

#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/alloc.h"
#include "base/random.h"
#include "base/text.h"
#include "host/gateway/secrets/cookie_policy.h"
#include "host/gateway/secrets/swap.h"
#include "host/gateway/site.h"
#include "host/spec/egress/names.h"
#include "host/spec/egress/paths.h"

enum {
    MIN_SCRUBBED = 8 /* a value such as "1" or "deleted" is no secret, and is all over a page */
};

/* A cookie is a JSON object, as it is saved: "name", "value", "token", "secure", "domain",
 * "subdomains" if the server gave a Domain, "http_only" or "earned" if that is why it is held, and
 * "harmless" if its value is left in answers. */
struct cookie_jar {
    const struct egress *egress;
    pthread_mutex_t lock;
    json_t *cookies; /* the one used last is last */
    json_t *guards;  /* by site: the names that are held though not HttpOnly, as keys */
    atomic_uint_least64_t version;
    atomic_bool holds_all;
};

struct cookie_jar *jar_new(const struct egress *egress, const json_t *saved)
{
    struct cookie_jar *jar = NEW(struct cookie_jar);
    jar->egress = egress;
    jar->cookies = json_is_array(saved) ? json_deep_copy(saved) : json_array();
    jar->guards = json_object();
    pthread_mutex_init(&jar->lock, NULL);
    return jar;
}

void jar_free(struct cookie_jar *jar)
{
    json_decref(jar->cookies);
    json_decref(jar->guards);
    free(jar);
}

json_t *jar_save(struct cookie_jar *jar)
{
    pthread_mutex_lock(&jar->lock);
    json_t *copy = json_deep_copy(jar->cookies);
    pthread_mutex_unlock(&jar->lock);
    return copy;
}

static const char *part(const json_t *cookie, const char *key)
{
    return json_text_at(cookie, key, "");
}

static bool is_within(const char *host, const char *domain)
{
    AUTO_FREE char *beneath = alloc_format("*.%s", domain);
    return host_match(domain, host) || host_match(beneath, host);
}

static bool belongs_to(const json_t *cookie, const char *host)
{
    const char *domain = part(cookie, "domain");
    return json_true_at(cookie, "subdomains") ? is_within(host, domain) : strcmp(host, domain) == 0;
}

static char *trimmed(const char *text, size_t length)
{
    for (; length > 0 && isblank((unsigned char)*text); length--)
        text++;
    while (length > 0 && isblank((unsigned char)text[length - 1]))
        length--;
    return alloc_format("%.*s", (int)length, text);
}

/* The value of the last attribute with this name, "" if it has none; or NULL. Free it. */
static char *attribute_of(const char *attributes, const char *wanted)
{
    char *value = NULL;
    while (*(attributes += strspn(attributes, "; \t"))) {
        size_t length = strcspn(attributes, ";");
        size_t equals = strcspn(attributes, "=;");
        AUTO_FREE char *name = trimmed(attributes, equals);
        if (strcasecmp(name, wanted) == 0) {
            size_t start = MIN(equals + 1, length);
            free(value);
            value = trimmed(attributes + start, length - start);
        }
        attributes += length;
    }
    return value;
}

/* False unless there is one, and it covers the host that sent it. */
static bool read_domain(const char *attributes, const char *host, char domain[HOST_NAME_SIZE])
{
    AUTO_FREE char *given = attribute_of(attributes, "Domain");
    const char *name = given ? given + (*given == '.') : "";
    return host_normalise(name, strlen(name), domain) && is_within(host, domain);
}

static size_t size_of(const json_t *cookie)
{
    return strlen(part(cookie, "name")) + strlen(part(cookie, "value"));
}

static void make_room(json_t *cookies)
{
    size_t bytes = 0;
    for (size_t i = 0; i < json_array_size(cookies); i++)
        bytes += size_of(json_array_get(cookies, i));
    while (bytes > JAR_MAX_BYTES || json_array_size(cookies) > JAR_MAX_COOKIES) {
        bytes -= size_of(json_array_get(cookies, 0));
        json_array_remove(cookies, 0);
    }
}

static void mark_used(json_t *cookies, size_t index)
{
    json_array_append(cookies, json_array_get(cookies, index));
    json_array_remove(cookies, index);
}

static bool is_same(const json_t *one, const json_t *other)
{
    static const char *const keys[] = {"value", "name", "domain", "subdomains", "secure"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!json_equal(json_object_get(one, keys[i]), json_object_get(other, keys[i])))
            return false;
    }
    return true;
}

/* Returns the token, which lasts while the lock is held; or NULL. */
static const char *keep(struct cookie_jar *jar, json_t *cookie)
{
    size_t index;
    const json_t *kept;
    json_array_foreach(jar->cookies, index, kept) {
        if (is_same(kept, cookie)) {
            mark_used(jar->cookies, index);
            return part(kept, "token");
        }
    }
    struct error ignored;
    uint8_t random[16];
    char digits[2 * sizeof(random) + 1];
    if (!cookie || size_of(cookie) > JAR_MAX_COOKIE ||
        random_fill(random, sizeof(random), &ignored))
        return NULL;
    text_hex(digits, random, sizeof(random));
    json_object_set_new(cookie, "token", json_sprintf(JAR_TOKEN_PREFIX "%s", digits));
    json_array_append(jar->cookies, cookie);
    make_room(jar->cookies);
    jar->version++;
    return part(cookie, "token");
}

static json_t *guard_of(const struct cookie_jar *jar, const char *host)
{
    return json_object_size(jar->guards) ? json_object_get(jar->guards, site_of(host)) : NULL;
}

static enum cookie_ground ground_for(const struct cookie_jar *jar, const char *host,
                                     const char *name, bool http_only)
{
    const json_t *guard = guard_of(jar, host);
    if (json_object_get(guard, name))
        return COOKIE_NAMED;
    if (jar->holds_all || guard)
        return cookie_ground_after_takeover(jar->egress, host, name, http_only);
    return cookie_ground_for(jar->egress, host, name, http_only);
}

/* Returns whether the field may now go to the guest. */
static bool hold_one(struct cookie_jar *jar, const struct cookie_site *site,
                     const char *guest_words, struct http_field *field)
{
    const char *text = field->value;
    size_t equals = strcspn(text, "=;");
    size_t end = strcspn(text, ";");
    AUTO_FREE char *http_only = attribute_of(text + end, "HttpOnly");
    AUTO_FREE char *name = trimmed(text, equals == end ? 0 : equals);
    enum cookie_ground ground = ground_for(jar, site->host, name, http_only);
    if (ground == COOKIE_NOT_HELD || !*name) /* A token needs a name to come back under. */
        return ground == COOKIE_NOT_HELD;
    AUTO_FREE char *value = trimmed(text + equals + 1, end - equals - 1);
    if (!*value)
        return true;

    char domain[HOST_NAME_SIZE];
    bool subdomains = read_domain(text + end, site->host, domain);
    bool by_default = ground != COOKIE_NAMED;
    AUTO_JSON json_t *cookie =
        json_pack("{ss ss ss sb sb sb sb}", "name", name, "value", value, "domain",
                  subdomains ? domain : site->host, "subdomains", subdomains, "secure",
                  site->secure, "http_only", by_default, "harmless",
                  by_default && !cookie_could_be_login(name, value, guest_words));
    if (ground == COOKIE_EARNED)
        json_object_set_new(cookie, "earned", json_true());
    const char *token = keep(jar, cookie);
    if (!token)
        return false;
    AUTO_FREE char *changed = alloc_format("%s=%s%s", name, token, text + end);
    http_field_set(field, changed);
    return true;
}

bool jar_hold(struct cookie_jar *jar, const struct cookie_site *site, const char *guest_words,
              struct http_head *response)
{
    pthread_mutex_lock(&jar->lock);
    uint64_t before = jar->version;
    for (size_t i = response->field_count; i-- > 0;) {
        struct http_field *field = &response->fields[i];
        if (http_field_is(field, "Set-Cookie") && !hold_one(jar, site, guest_words, field))
            http_remove_at(response, i);
    }
    bool changed = jar->version != before;
    pthread_mutex_unlock(&jar->lock);
    return changed;
}

void jar_hold_all(struct cookie_jar *jar)
{
    jar->holds_all = true;
}

bool jar_may_have_earned(struct cookie_jar *jar, const char *host)
{
    pthread_mutex_lock(&jar->lock);
    bool found = jar->holds_all || guard_of(jar, host);
    for (size_t i = 0; !found && i < json_array_size(jar->cookies); i++) {
        const json_t *cookie = json_array_get(jar->cookies, i);
        found = json_true_at(cookie, "earned") && belongs_to(cookie, host);
    }
    pthread_mutex_unlock(&jar->lock);
    return found;
}

static bool may_see(const struct cookie_jar *jar, const struct cookie_site *site,
                    const json_t *cookie)
{
    enum cookie_ground ground = json_true_at(cookie, "earned")      ? COOKIE_EARNED
                                : json_true_at(cookie, "http_only") ? COOKIE_HTTP_ONLY
                                                                    : COOKIE_NAMED;
    return belongs_to(cookie, site->host) && (site->secure || !json_true_at(cookie, "secure")) &&
           (guard_of(jar, site->host) ||
            cookie_may_return(jar->egress, site->host, part(cookie, "name"), ground));
}

/* A quick test, since most of a jar's cookies are old values that no guest has any more. */
static bool names_token(const struct http_head *request, const char *token)
{
    for (size_t i = 0; i < request->field_count; i++) {
        if (strstr(request->fields[i].value, token))
            return true;
    }
    return false;
}

json_t *jar_release(struct cookie_jar *jar, const struct cookie_site *site,
                    struct http_head *request)
{
    json_t *released = json_array();
    if (!http_get(request, "Cookie"))
        return released;
    pthread_mutex_lock(&jar->lock);
    for (size_t i = json_array_size(jar->cookies); i-- > 0;) {
        const json_t *cookie = json_array_get(jar->cookies, i);
        struct swap swap = {part(cookie, "name"), part(cookie, "token"), part(cookie, "value")};
        if (names_token(request, swap.placeholder) && may_see(jar, site, cookie) &&
            swap_cookie(request, &swap)) {
            json_array_append_new(released, json_deep_copy(cookie));
            mark_used(jar->cookies, i);
        }
    }
    pthread_mutex_unlock(&jar->lock);
    return released;
}

void jar_adopt(struct cookie_jar *jar, const json_t *cookie)
{
    const char *domain = part(cookie, "domain");
    if (size_of(cookie) > JAR_MAX_COOKIE || strpbrk(part(cookie, "value"), ";\r\n") || !*domain)
        return;
    pthread_mutex_lock(&jar->lock);
    if (!guard_of(jar, domain))
        json_object_set_new(jar->guards, site_of(domain), json_object());
    if (!json_true_at(cookie, "http_only"))
        json_object_set_new(guard_of(jar, domain), part(cookie, "name"), json_true());
    if (!json_list_has(jar->cookies, cookie))
        json_array_append_new(jar->cookies, json_deep_copy(cookie));
    make_room(jar->cookies);
    jar->version++;
    pthread_mutex_unlock(&jar->lock);
}

json_t *jar_save_guards(struct cookie_jar *jar)
{
    pthread_mutex_lock(&jar->lock);
    json_t *copy = json_deep_copy(jar->guards);
    pthread_mutex_unlock(&jar->lock);
    return copy;
}

void jar_restore_guards(struct cookie_jar *jar, const json_t *saved)
{
    json_object_update_new(jar->guards, json_deep_copy(saved));
}

char *jar_find_token(struct cookie_jar *jar, const char *text)
{
    const char *found = strstr(text, JAR_TOKEN_PREFIX);
    char *name = NULL;
    pthread_mutex_lock(&jar->lock);
    for (size_t i = 0; found && !name && i < json_array_size(jar->cookies); i++) {
        const json_t *cookie = json_array_get(jar->cookies, i);
        if (strncmp(found, part(cookie, "token"), strlen(part(cookie, "token"))) == 0)
            name = alloc_text(part(cookie, "name"));
    }
    pthread_mutex_unlock(&jar->lock);
    return name;
}

/* A server that echoes a cookie has often taken off its quotes, or decoded it. */
static void add_value(const json_t *cookie, struct scrubber *scrubber)
{
    const char *value = part(cookie, "value");
    const char *token = part(cookie, "token");
    size_t length = strlen(value);
    bool quoted = length >= 2 && value[0] == '"' && value[length - 1] == '"';
    length -= quoted ? 2 : 0;
    if (length < MIN_SCRUBBED || json_true_at(cookie, "harmless"))
        return;
    AUTO_FREE char *bare = alloc_format("%.*s", (int)length, value + quoted);
    scrubber_add(scrubber, bare, token);
    size_t decoded = percent_decode(bare, length);
    bare[decoded] = '\0';
    if (decoded < length && strlen(bare) >= MIN_SCRUBBED)
        scrubber_add(scrubber, bare, token);
}

/* A new object with the latest values of each of the host's cookies, by token. Needs the lock. */
static json_t *latest_cookies(const struct cookie_jar *jar, const char *host)
{
    json_t *latest = json_object();
    AUTO_JSON json_t *counts = json_object();
    for (size_t i = json_array_size(jar->cookies); i-- > 0;) {
        json_t *cookie = json_array_get(jar->cookies, i);
        int64_t count = json_integer_at(counts, part(cookie, "name"), 0);
        if (count < JAR_MAX_VALUES_SEARCHED && belongs_to(cookie, host)) {
            json_object_set_new(counts, part(cookie, "name"), json_integer(count + 1));
            json_object_set(latest, part(cookie, "token"), cookie);
        }
    }
    return latest;
}

void jar_add_to_scrubber(struct cookie_jar *jar, const char *host, const json_t *released,
                         struct scrubber *scrubber)
{
    size_t index;
    const char *token;
    json_t *cookie;
    pthread_mutex_lock(&jar->lock);
    json_t *latest = latest_cookies(jar, host);
    json_array_foreach(released, index, cookie) {
        if (!json_equal(cookie, json_object_get(latest, part(cookie, "token"))))
            add_value(cookie, scrubber);
    }
    json_object_foreach(latest, token, cookie)
        add_value(cookie, scrubber);
    json_decref(latest);
    pthread_mutex_unlock(&jar->lock);
}

uint64_t jar_version(const struct cookie_jar *jar)
{
    return jar->version;
}
