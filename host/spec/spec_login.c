#include "host/spec/spec_login.h"

#include <fnmatch.h>

#include "host/spec/egress/within.h"

const char *spec_login(const struct spec *spec)
{
    return json_text_at(spec->document, "login", NULL);
}

int login_check_within(const json_t *ceiling, const struct spec *spec, struct error *err)
{
    const char *name = spec_login(spec);
    size_t index;
    const json_t *pattern;
    if (!name)
        return 0;
    json_array_foreach(json_object_get(ceiling, "logins"), index, pattern) {
        if (fnmatch(json_string_value(pattern), name, 0) == 0)
            return 0;
    }
    error_set(err, "the login '%s'" BEYOND_CEILING "; its 'logins' must list it", name);
    return error_about(err, "login");
}
