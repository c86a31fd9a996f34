/* The gateway's part of a saved login: GATEWAY_EXPORT and GATEWAY_IMPORT. Each takes and returns
 * the object that messages.h describes. */
#pragma once

#include "host/gateway/secrets/cookie_jar.h"

json_t *login_export(struct cookie_jar *jar, const json_t *login);
json_t *login_import(struct cookie_jar *jar, const json_t *login);
