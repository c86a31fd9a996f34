/* host/cdp/ is carrel-cdp, which serves one client of the DevTools protocol, and relays its
 * messages to and from the guest's browser. See PAGE_DEVTOOLS_VERB.
 *
 * It may include host/websocket/, host/http/, base/ and other programs' messages.h. */
#pragma once

#include "host/websocket/helper.h"

extern const struct web_service cdp_service;
