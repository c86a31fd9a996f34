#include "host/supervisor/events.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

static const char *const told_events[] = {
    "start",       "resume",   "ready",    "fork",         "promote", "pause", "idle",
    "wake",        "snapshot", "rollback", "suspend",      "end",     "exit",  "handoff",
    "handoff.end", "show",     "takeover", "takeover.end", NULL};

static void notify_systemd(const char *text)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!path || (path[0] != '/' && path[0] != '@') || strlen(path) >= sizeof(address.sun_path))
        return;
    memcpy(address.sun_path, path, strlen(path));
    if (path[0] == '@')
        address.sun_path[0] = '\0';
    socklen_t length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path));
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || sendto(fd, text, strlen(text), 0, (struct sockaddr *)&address, length) < 0)
        log_line("cannot notify '%s': %s", path, strerror(errno));
}

int events_ready(struct session *session, struct error *err)
{
    const struct tree_plan *plan = session->tree->plan;
    AUTO_FREE char *text =
        alloc_format("READY=1\nMAINPID=%d\nSTATUS=session %s\n", getpid(), session->id);
    notify_systemd(text);
    events_emit(session->tree, session, "ready", NULL);
    return plan->ready ? plan->ready(plan->context, session->id, err) : 0;
}

void events_stopping(void)
{
    notify_systemd("STOPPING=1\n");
}

void events_emit(const struct tree *tree, const struct session *session, const char *event,
                 json_t *details)
{
    int fd = tree->plan->events;
    if (fd < 0 || !text_list_has(told_events, event))
        return;
    AUTO_JSON json_t *record =
        json_pack("{sI ss ss ss?}", "time_ms", (json_int_t)(clock_real_ns() / NS_PER_MS), "event",
                  event, "tenant", tree->spec.tenant, "session", session ? session->id : NULL);
    json_object_update_missing(record, details);
    AUTO_BUFFER struct buffer line = {0};
    json_append(&line, record);
    buffer_append(&line, "\n", 1);
    if (poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, 0) > 0)
        fd_write_all(fd, line.data, line.length);
}
