/* host/watch/ is carrel-watch, which serves one connection of the operator's browser: a file of the
 * watch page, from page/, or that page's WebSocket.
 *
 * It may include host/websocket/, host/http/ and base/. */
#pragma once

#include "host/websocket/helper.h"

extern const struct web_service watch_service;
