#include "vmm/session/notes.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define LINES_PER_SECOND 100
#define LONGEST_LINE 1024

struct notes {
    int pipe[2];
    struct watch *watch;
    struct buffer partial, text;
    uint64_t second;
    unsigned lines_this_second;
};

void log_append(struct buffer *log, const void *data, size_t length)
{
    buffer_append(log, data, length);
    if (log->length > LOG_LIMIT)
        buffer_consume(log, log->length - LOG_LIMIT);
}

void notes_add(struct notes *notes, const char *line, size_t length)
{
    uint64_t second = clock_monotonic_ns() / NS_PER_SECOND;
    notes->lines_this_second = second == notes->second ? notes->lines_this_second + 1 : 1;
    notes->second = second;
    if (notes->lines_this_second > LINES_PER_SECOND)
        return;
    char safe[LONGEST_LINE];
    size_t safe_length = text_escape(safe, sizeof(safe), line, length);
    log_line("%s", safe);
    safe[safe_length] = '\n';
    log_append(&notes->text, safe, safe_length + 1);
}

static void on_input(void *context, UNUSED uint32_t events)
{
    struct notes *notes = context;
    struct buffer *partial = &notes->partial;
    buffer_read(partial, notes->pipe[0], 16 * KIB);
    while (partial->length > 0) {
        const uint8_t *end = memchr(partial->data, '\n', partial->length);
        size_t length = end ? (size_t)(end - partial->data) : partial->length;
        if (!end && length < LONGEST_LINE)
            return;
        notes_add(notes, (char *)partial->data, length);
        buffer_consume(partial, length + 1);
    }
}

struct notes *notes_new(struct loop *loop, struct error *err)
{
    struct notes *notes = NEW(struct notes);
    if (pipe2(notes->pipe, O_CLOEXEC | O_NONBLOCK)) {
        error_errno(err, "cannot make a pipe");
        free(notes);
        return NULL;
    }
    notes->watch = watch_new(loop, notes->pipe[0], EPOLLIN, on_input, notes);
    return notes;
}

void notes_free(struct notes *notes)
{
    if (!notes)
        return;
    on_input(notes, 0);
    watch_free(notes->watch);
    close(notes->pipe[0]);
    close(notes->pipe[1]);
    buffer_free(&notes->partial);
    buffer_free(&notes->text);
    free(notes);
}

int notes_input(const struct notes *notes)
{
    return notes->pipe[1];
}

const struct buffer *notes_text(const struct notes *notes)
{
    return &notes->text;
}
