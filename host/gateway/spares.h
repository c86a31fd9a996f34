/* CAs that are made ahead of time, so that a later tree need not start its gateway for one. */
#pragma once

#include "host/gateway/gateway.h"

/* Sends up to `count` GATEWAY_SPARE. They are made in a copy of this process, which has ended by
 * the time that this returns, so their keys are never in the gateway's memory. A failure only
 * leaves fewer. No thread may have started. */
void spares_send(const struct gateway *gateway, uint32_t count);
