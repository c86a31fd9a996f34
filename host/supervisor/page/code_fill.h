/* `fill` with a `totp` credential. Unlike a placeholder, the code is real. So the guest is first
 * asked whose page the field is in, and the code is made only then. */
#pragma once

#include "host/supervisor/page/link.h"

/* As link_submit(), for an order that fills in `credential`. */
void code_fill_submit(struct session *session, const struct credential *credential,
                      const struct page_order *order);
