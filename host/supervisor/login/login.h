/* login/ is the module for saved logins: the method `login.save`, and the spec's `login`.
 *
 * It may use the core, the link in page/ and the gateway's calls in network/. The value of a held
 * cookie passes between a gateway and an encrypted file, and goes nowhere else. state.h lists its
 * files. */
#pragma once

#include "host/supervisor/module.h"

extern const struct module login_module;
