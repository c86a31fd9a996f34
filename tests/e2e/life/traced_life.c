/* Stops the supervisor as a session enters each step, until the test has had its turn.
 * tracer.py is the other side. */
#include <stdio.h>

#include "base/socket.h"
#include "host/supervisor/children/proc_file.h"
#include "host/supervisor/life/operations.h"
#include "tests/base/wrap.h"

WRAPS(life_next);
WRAPS(idle_arm);
WRAPS(proc_file_write);

static const char *last_step = "-", *last_event = "-";
static struct timer *crash_timer;

/* With $LIFE_TABLE, the program only prints the table. */
__attribute__((constructor)) static void print_table(void)
{
    static const char *const states[] = {"starting", "running", "paused", "idle", "ending"};
    static const char *const copies[] = {"current", "outdated", "replaced", "removed"};
    if (!getenv("LIFE_TABLE"))
        return;
    for (const struct life_row *row = life_table + 1; row < life_table + STEP_COUNT; row++) {
        printf("%s %s %s %s", row->name, states[row->state], row->operation ? row->operation : "-",
               copies[row->copy]);
        for (size_t event = 0; event < LIFE_EVENT_COUNT; event++) {
            if (row->moves[event])
                printf(" %s:%s", life_event_names[event], life_table[row->moves[event]].name);
        }
        putchar('\n');
    }
    exit(0);
}

enum life_step WRAP(life_next)(enum life_step from, enum life_event event)
{
    last_step = life_table[from].name;
    last_event = life_event_names[event];
    return REAL(life_next)(from, event);
}

/* The watchdog scores VMMs on a timer of its own. Its writes would shift the count by which a test
 * picks the call that is to fail. */
void WRAP(proc_file_write)(UNUSED const char *path, UNUSED const char *text)
{
}

/* As any module does when it cannot go on. */
static void crash(void *session)
{
    struct error err;
    timer_free(crash_timer);
    error_set(&err, "the test has crashed it");
    session_fail(session, &err);
}

/* life.c calls this on entering a step. */
void WRAP(idle_arm)(struct session *session)
{
    char verdict = 0;
    AUTO_CLOSE int test = socket_connect(getenv("LIFE_TRACE"), &(struct error){0});
    dprintf(test, "%s %s %s %s %d\n", session->id, last_step, last_event, life_row(session)->name,
            getpid());
    last_step = last_event = "-";
    if (read(test, &verdict, 1) != 1)
        abort();
    if (verdict == 'c') {
        crash_timer = timer_new(session->tree->loop, crash, session);
        timer_start(crash_timer, 0);
    }
    REAL(idle_arm)(session);
}
