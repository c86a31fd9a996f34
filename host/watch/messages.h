/* Between the supervisor and a carrel-watch, beside host/websocket/messages.h.
 *
 * The stream that it relays is JSON-RPC, one message a line, as on control.sock. The supervisor
 * serves only the methods that the watch page needs there. */
#pragma once

#include "base/common.h"

#define WATCH_MAX_CALL (512 * KIB)  /* 64 KiB of pasted text, however it is escaped */
#define WATCH_MAX_RESULT (32 * MIB) /* a picture, or all that is shown */
