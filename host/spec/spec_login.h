/* The spec's `login`, and a ceiling's `logins`. */
#pragma once

#include "host/spec/spec.h"

/* The name of the saved login that a new session starts with, or NULL. */
const char *spec_login(const struct spec *spec);

/* A login is as good as a credential, so a ceiling allows only those that it lists. */
int login_check_within(const json_t *ceiling, const struct spec *spec, struct error *err);
