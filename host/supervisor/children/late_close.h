/* Whoever closes a VM last waits for the kernel's RCU grace periods, which take 10 ms or more. That
 * would be its VMM as it exits, and so everyone who waits for a session to end. */
#pragma once

/* Closes `*fd`, and returns a descriptor that keeps its file open. Closing that one never waits: a
 * kernel thread lets go of the file. Where the host forbids io_uring, as containers do, returns -1
 * and keeps nothing. */
int late_close_hold(int *fd);
