/* Requests that the gateway answers with JSON: GATEWAY_EXPORT and GATEWAY_IMPORT. */
#pragma once

#include "host/gateway/messages.h"
#include "host/supervisor/session.h"

/* `answer` is unchecked, and NULL after a failure. */
typedef void gateway_answered(void *context, json_t *answer, const struct error *failure);

/* Starts the gateway if need be. `answered` is called once: perhaps before this returns, and at the
 * latest when the session loses its guest. */
void gateway_call(struct session *session, enum gateway_message type, const json_t *params,
                  gateway_answered *answered, void *context);
