/* A guest's serial console. It is appended to a log, and watched for the guest kernel's report that
 * it has run out of memory, which works with any version of carrel-init. All of it is hostile. */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"

#define LOG_LIMIT (256 * KIB)
#define CONSOLE_OUT_OF_MEMORY "the guest ran out of memory, and its kernel killed a process"

/* Appends to a log that keeps only its last LOG_LIMIT bytes. */
void log_append(struct buffer *log, const void *data, size_t length);

struct console;

/* Each is optional. */
struct console_ops {
    /* The guest's kernel has killed a process for lack of memory. `again` says that it also did so
     * in the second before. */
    void (*out_of_memory)(void *context, bool again);
    void (*printed)(void *context, const char *text, size_t length);
};

/* Leaves the VMM's end in *theirs. `log` and `ops` must outlast the console. */
struct console *console_new(struct loop *loop, struct buffer *log, const struct console_ops *ops,
                            void *context, int *theirs, struct error *err);
/* Accepts NULL. */
void console_free(struct console *console);

/* These first read what is waiting. */

/* When the guest last killed a process for lack of memory, by the monotonic clock; or 0. */
uint64_t console_last_kill_ns(struct console *console);
/* Adds the line in which the guest said why it stopped, if there is one. The log is about to be
 * freed, so this is the operator's only chance to see it. */
void console_explain_stop(struct console *console, struct error *why);
