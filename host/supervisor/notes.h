/* What the supervisor and its helpers have to tell the operator. */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"

struct notes;

struct notes *notes_new(struct loop *loop, struct error *err);
void notes_free(struct notes *notes);

/* Never waits for stderr: what that cannot take yet is held back, up to LOG_LIMIT. */
void notes_add(struct notes *notes, const char *line, size_t length);
/* A guest's console, which goes to stderr a line at a time, escaped. It is not kept as a note. */
void notes_show_console(struct notes *notes, const char *text, size_t length);
/* Each line written to this descriptor becomes a note. */
int notes_input(const struct notes *notes);
const struct buffer *notes_text(const struct notes *notes);

/* How the helper `name` ended, from its waitpid(2) status. If it exited by itself, the last line
 * that it wrote is added. */
void notes_explain_end(struct notes *notes, const char *name, int status, struct error *out);
