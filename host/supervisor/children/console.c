#include "host/supervisor/children/console.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"

/* From __oom_kill_process(), at a level that a quiet boot still prints. The words before it differ
 * for a cgroup. The line is printed before the process can exit. */
#define KILL_SIGN " of memory: Killed process "
#define SIGN_LENGTH (sizeof(KILL_SIGN) - 1)
#define READ_SIZE (16 * KIB)
#define PIPE_READS 8 /* enough to empty the pipe */

struct console {
    struct buffer *log;
    const struct console_ops *ops;
    void *context;
    int fd;
    struct watch *watch;
    char tail[SIGN_LENGTH - 1]; /* the last bytes read: KILL_SIGN may span two reads */
    uint64_t last_kill_ns;
};

void log_append(struct buffer *log, const void *data, size_t length)
{
    buffer_append(log, data, length);
    if (log->length > LOG_LIMIT)
        buffer_consume(log, log->length - LOG_LIMIT);
}

static void note_kill(struct console *console)
{
    uint64_t now = clock_monotonic_ns();
    bool again = console->last_kill_ns && now - console->last_kill_ns < NS_PER_SECOND;
    console->last_kill_ns = now;
    if (console->ops->out_of_memory)
        console->ops->out_of_memory(console->context, again);
}

static ssize_t read_some(struct console *console)
{
    const size_t kept = sizeof(console->tail);
    char text[sizeof(console->tail) + READ_SIZE];
    ssize_t got = read(console->fd, text + kept, READ_SIZE);
    if (got <= 0)
        return got;
    log_append(console->log, text + kept, (size_t)got);
    if (console->ops->printed)
        console->ops->printed(console->context, text + kept, (size_t)got);
    memcpy(text, console->tail, kept);
    memcpy(console->tail, text + got, kept);
    if (memmem(text, kept + (size_t)got, KILL_SIGN, SIGN_LENGTH))
        note_kill(console);
    return got;
}

static void on_readable(void *context, UNUSED uint32_t events)
{
    struct console *console = context;
    if (read_some(console) == 0)
        watch_set(console->watch, 0);
}

static void drain(struct console *console)
{
    for (int i = 0; i < PIPE_READS && read_some(console) > 0; i++) {
    }
}

struct console *console_new(struct loop *loop, struct buffer *log, const struct console_ops *ops,
                            void *context, int *theirs, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK)) {
        error_errno(err, "cannot make a pipe");
        return NULL;
    }
    struct console *console = NEW(struct console);
    *console = (struct console){.log = log,
                                .ops = ops,
                                .context = context,
                                .fd = ends[0],
                                .watch = watch_new(loop, ends[0], EPOLLIN, on_readable, console)};
    *theirs = ends[1];
    return console;
}

void console_free(struct console *console)
{
    if (!console)
        return;
    watch_free(console->watch);
    close(console->fd);
    free(console);
}

uint64_t console_last_kill_ns(struct console *console)
{
    drain(console);
    return console->last_kill_ns;
}

void console_explain_stop(struct console *console, struct error *why)
{
    static const char *const signs[] = {"Kernel panic", "init: "};
    drain(console);
    const struct buffer *log = console->log;
    size_t recent = MIN(log->length, READ_SIZE);
    const char *line = NULL;
    for (size_t i = 0; i < COUNT_OF(signs) && !line && recent > 0; i++)
        line = memmem(log->data + log->length - recent, recent, signs[i], strlen(signs[i]));
    int length = 0;
    while (line && line + length < (char *)log->data + log->length && !strchr("\r\n", line[length]))
        length++;
    struct error stop = *why;
    if (line)
        error_set(why, "%s: %.*s", stop.text, length, line);
}
