/* The small text files of /proc and of cgroups, for what the supervisor reads in the background. */
#pragma once

#include "base/buffer.h"

/* For reading; sets errno. Root in a container lacks CAP_SYS_PTRACE, without which only a process's
 * own user may read about its memory. Such a file is opened as that user. */
int proc_file_open(const char *path);
/* Replaces what `text` holds, and returns it as a string: an empty one after any failure. */
const char *proc_file_read(struct buffer *text, const char *format, ...) PRINTF(2, 3);
/* A failure is ignored. */
void proc_file_write(const char *path, const char *text);

/* The number after `key` at the start of a line, or 0. One that is in kB is turned into bytes. */
uint64_t proc_file_number(const char *text, const char *key);
/* A process's anonymous memory, in RAM or in swap, from the text of its /proc/PID/status. */
uint64_t proc_file_anonymous_bytes(const char *status);
