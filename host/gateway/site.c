#include "host/gateway/site.h"

#include <libpsl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "host/spec/egress/names.h"

const char *site_of(const char *host)
{
    const char *domain = psl_registrable_domain(psl_builtin(), host);
    return domain ? domain : host;
}

bool site_is_same(const char *host, const char *other)
{
    return strcmp(site_of(host), site_of(other)) == 0;
}

/* "scheme://host[:port]", "null" if the page hides it, or NULL. Programs put other things than URLs
 * in Referer: npm sends its command. */
static char *origin_of(const struct http_head *request)
{
    const char *origin = http_get(request, "Origin");
    if (origin)
        return alloc_text(origin);
    const char *referer = http_get(request, "Referer");
    const char *authority = referer ? strstr(referer, "://") : NULL;
    if (!authority)
        return NULL;
    const char *end = strchrnul(authority + strlen("://"), '/');
    return alloc_format("%.*s", (int)(end - referer), referer);
}

static bool is_on_site(const char *origin, const char *host)
{
    const char *authority = strstr(origin, "://");
    struct authority parts;
    char name[HOST_NAME_SIZE];
    return authority && authority_split(authority + strlen("://"), &parts) &&
           host_normalise(parts.host, strlen(parts.host), name) && site_is_same(name, host);
}

bool site_is_crossed(const struct http_head *request, const char *host, const char *const *origins)
{
    AUTO_FREE char *origin = origin_of(request);
    if (origin && text_list_has(origins, origin))
        return false;
    /* Sec-Fetch-Site covers every redirect on the way, but browsers send it only over TLS. */
    if (http_get(request, "Sec-Fetch-Site"))
        return http_lists(request, "Sec-Fetch-Site", "cross-site");
    return origin && !is_on_site(origin, host);
}
