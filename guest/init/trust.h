#pragma once

#include "base/error.h"

/* Makes the guest trust the CA in `pem`, in place of any that an earlier call added: in the
 * system's bundle, and in the browser's NSS database if the image has one and certutil. With "", it
 * trusts none. Repeating a call changes nothing, and is quick. */
int trust_replace(const char *pem, struct error *err);
/* Moves the bundles from the image into memory, so that a template's sessions share them and a
 * later change writes only their ends. */
void trust_prepare(void);
