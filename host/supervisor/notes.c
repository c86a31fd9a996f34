#include "host/supervisor/notes.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "host/supervisor/children/console.h"
#include "host/supervisor/jobs/terminal.h"

#define LINES_PER_SECOND 100
#define LONGEST_LINE 1024
#define CONSOLE_MARK "console: "
#define STDERR_RETRY_MS 100
#define STDERR_LAST_WAIT_MS 2000

struct notes {
    int pipe[2];
    struct watch *watch;
    struct buffer partial, text;
    struct buffer console_line;
    struct buffer unwritten; /* lines that stderr has yet to take */
    struct timer *retry;
    uint64_t second;
    unsigned lines_this_second;
};

/* A pipe that is ready for writing takes a whole line without blocking. */
static void write_notes(struct notes *notes, int wait_ms)
{
    struct buffer *unwritten = &notes->unwritten;
    struct pollfd room = {.fd = STDERR_FILENO, .events = POLLOUT};
    while (unwritten->length > 0 && poll(&room, 1, wait_ms) > 0) {
        size_t length = (size_t)((uint8_t *)rawmemchr(unwritten->data, '\n') - unwritten->data);
        log_line("%.*s", (int)length, (char *)unwritten->data);
        terminal_end_line();
        buffer_consume(unwritten, length + 1);
    }
    if (unwritten->length > 0)
        timer_start(notes->retry, STDERR_RETRY_MS);
}

static void on_retry(void *notes)
{
    write_notes(notes, 0);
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
    safe[safe_length] = '\n';
    log_append(&notes->text, safe, safe_length + 1);
    log_append(&notes->unwritten, safe, safe_length + 1);
    write_notes(notes, 0);
}

static void end_console_line(struct notes *notes)
{
    struct buffer *line = &notes->console_line;
    if (line->length == 0)
        return;
    char safe[LONGEST_LINE];
    size_t length = text_escape(safe, sizeof(safe), (const char *)line->data, line->length);
    safe[length] = '\n';
    log_append(&notes->unwritten, CONSOLE_MARK, strlen(CONSOLE_MARK));
    log_append(&notes->unwritten, safe, length + 1);
    buffer_consume(line, line->length);
}

void notes_show_console(struct notes *notes, const char *text, size_t length)
{
    for (const char *at = text; at < text + length; at++) {
        bool is_end = *at == '\r' || *at == '\n';
        if (!is_end)
            buffer_append(&notes->console_line, at, 1);
        if (is_end || notes->console_line.length == LONGEST_LINE - 1)
            end_console_line(notes);
    }
    write_notes(notes, 0);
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

void notes_explain_end(struct notes *notes, const char *name, int status, struct error *out)
{
    char how[64];
    process_describe_end(status, how, sizeof(how));
    error_set(out, "%s %s", name, how);
    on_input(notes, 0);
    if (!WIFEXITED(status) || notes->text.length == 0)
        return;
    const char *text = (char *)notes->text.data;
    const char *end = text + notes->text.length - 1;
    const char *line = memrchr(text, '\n', (size_t)(end - text));
    line = line ? line + 1 : text;
    size_t skipped = strlen(name);
    if ((size_t)(end - line) > skipped && memcmp(line, name, skipped) == 0 && line[skipped] == ':')
        error_set(out, "%s %s%.*s", name, how, (int)(end - line - skipped), line + skipped);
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
    notes->retry = timer_new(loop, on_retry, notes);
    return notes;
}

void notes_free(struct notes *notes)
{
    if (!notes)
        return;
    on_input(notes, 0);
    end_console_line(notes);
    write_notes(notes, (int)clock_scaled(STDERR_LAST_WAIT_MS));
    timer_free(notes->retry);
    buffer_free(&notes->unwritten);
    watch_free(notes->watch);
    close(notes->pipe[0]);
    close(notes->pipe[1]);
    buffer_free(&notes->partial);
    buffer_free(&notes->console_line);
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
