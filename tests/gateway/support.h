#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "base/alloc.h"
#include "host/gateway/secrets/encoding.h"
#include "host/spec/egress/egress.h"
#include "tests/spec/quoted.h"

static inline json_t *checked_spec(const char *text)
{
    struct error err;
    json_t *spec = parse_quoted(text);
    cr_assert_eq(spec_check_egress(spec, "/specs", &err), 0, "%s", err.text);
    return spec;
}

static inline void checked_egress_free(struct egress **egress)
{
    egress_free(*egress);
    free(*egress);
}

#define AUTO_CHECKED __attribute__((cleanup(checked_egress_free)))

static inline struct egress *checked_egress(const char *text)
{
    AUTO_JSON json_t *spec = checked_spec(text);
    struct egress *egress = NEW(struct egress);
    *egress = egress_from(spec);
    return egress;
}

static inline struct buffer buffer_of(const char *text)
{
    struct buffer buffer = {0};
    buffer_append(&buffer, text, strlen(text));
    return buffer;
}
