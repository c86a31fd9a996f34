#pragma once

#include "base/error.h"

/* Puts the session's id in GUEST_SESSION_FILE. A failure leaves no file, since the old one may name
 * the session that this guest was copied from. */
int name_session(const char *id, size_t length, struct error *err);
