/* cdp/ is the module for the methods `cdp` and `cdp.close`, which give a session a TCP address for
 * clients of the DevTools protocol. The address lasts as long as the session, and a fork does not
 * inherit it.
 *
 * It may use the core and page/. Each client has a carrel-cdp: see web/port.h. */
#pragma once

#include "host/supervisor/module.h"

extern const struct module cdp_module;

/* While they are barred, a session has no clients, and new ones are told that a person has control.
 */
void cdp_bar_clients(struct session *session, bool barred);
