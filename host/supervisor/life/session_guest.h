/* What a session does with its link to carrel-init, and with the guest's vsock connections. */
#pragma once

#include "host/supervisor/session.h"

/* Makes session->guest. Once the guest is awake, this reattaches its jobs, mounts any
 * new volumes, has the modules prepare it, and ends in session_ready(). */
void session_expect_guest(struct session *session);
/* Frees session->guest, if there is one. */
void session_close_guest(struct session *session);

/* The stream for a connection from the guest to this port of the host, or -1 to reset it. */
int session_accept(struct session *session, uint32_t port);
